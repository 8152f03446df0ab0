"""Which models suit a scan whose file may not say what it is."""

from tumorlabel.clicks.stack import Stacking
from tumorlabel.images.scan import Modality, Scan


def likely_modality(scan: Scan) -> Modality:
    """Go by the file where it says; else a volume is MR, a picture in pink and purple is H&E, the rest ultrasound."""
    if scan.modality:
        return scan.modality
    if Stacking.of(scan).is_volume:
        return "MR"
    if scan.colour is not None:
        red, green, blue = scan.colour[::4, ::4, 0].reshape(-1, 3).T.astype(int)
        if ((red > green + 10) & (blue > green + 5)).mean() > 0.3:
            return "SM"
    return "US"


def default_model(scan: Scan, is_prompted: bool) -> str:
    family = {"US": "us", "MR": "mri", "SM": "he"}[likely_modality(scan)]
    return f"{family}_deepgrow" if is_prompted and family != "he" else f"{family}_segmentation"
