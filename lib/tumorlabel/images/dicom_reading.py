"""Decode a DICOM picture, cine, series or dynamic study."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.pixel_data_handlers.util import apply_color_lut, convert_color_space

from tumorlabel.errors import InputError
from tumorlabel.images.dicom_headers import Header, frame_value, read_dataset
from tumorlabel.images.dicom_series import series_of
from tumorlabel.images.dicom_stack import arrange, has_spacing
from tumorlabel.images.pixels import scan_from_phases
from tumorlabel.images.scan import Scan, Vector

_TWO_DIMENSIONAL, _CENTIMETRES = 1, 3
"""Ultrasound region codes, PS3.3 C.8.5.5."""


def read_dicom(path: Path) -> Scan:
    paths, headers = zip(*series_of(path).items(), strict=True)
    stack = arrange(headers)
    decoded: dict[int, list[np.ndarray]] = defaultdict(list)
    for instance in sorted({frame.instance for phase in stack.phases for frame in phase}):
        dataset = read_dataset(paths[instance])
        if "PixelData" not in dataset:
            raise InputError(f"{paths[instance].name} has no pixels; it may have been cut short")
        decoded[instance] = _decode(dataset, headers[instance])
    phases = np.array([[decoded[frame.instance][frame.number] for frame in phase] for phase in stack.phases])
    first: Header = headers[0]
    modality: Any = first.modality if first.modality in ("US", "MR", "SM") else None
    spacing = stack.geometry.spacing if has_spacing(first) else None
    return scan_from_phases(
        phases,
        stack.geometry,
        modality=modality,
        is_cine=not first.positions and first.size[2] > 1,
        millimetres=_region_calibration(dataset) if dataset.get("SequenceOfUltrasoundRegions") else spacing,
        dicom_uids=frozenset({first.frame_of_reference, *(header.uid for header in headers)} - {""}),
    )


def _decode(dataset: Dataset, header: Header) -> list[np.ndarray]:
    """Return each frame as [j, i] with white highest, or as [j, i, RGB]."""
    width, height, count, samples = header.size
    frames = dataset.pixel_array.reshape(count, height, width, *([samples] if samples > 1 else []))
    interpretation = dataset.PhotometricInterpretation
    if interpretation == "PALETTE COLOR":
        palette = apply_color_lut(np.arange(int(frames.max()) + 1, dtype=frames.dtype), dataset)[:, :3]
        return list(_eight_bit(palette, 16 if palette.max() > 255 else 8)[frames])
    if interpretation in ("YBR_FULL", "YBR_FULL_422"):  # JPEG 2000's decoder undoes its own YBR forms.
        return [convert_color_space(frame, "YBR_FULL", "RGB") for frame in frames]
    if samples > 1:
        return list(_eight_bit(frames, dataset.BitsStored))
    if interpretation == "MONOCHROME1":
        frames = ~frames if dataset.PixelRepresentation else (2**dataset.BitsStored - 1 - frames).astype(frames.dtype)
    return [_rescale(frame, dataset, number) for number, frame in enumerate(frames)]


def _eight_bit(colours: np.ndarray, bits: int) -> np.ndarray:
    return (colours >> max(bits - 8, 0)).astype(np.uint8)


def _rescale(frame: np.ndarray, dataset: Dataset, number: int) -> np.ndarray:
    slope, intercept = (
        frame_value(dataset, number, "PixelValueTransformationSequence", keyword)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    slope, intercept = float(slope or 1), float(intercept or 0)
    return frame if (slope, intercept) == (1, 0) else frame.astype(np.float32) * slope + intercept


def _region_calibration(dataset: Dataset) -> Vector | None:
    """The pixel size that all the two-dimensional regions agree on."""
    regions = [
        region
        for region in dataset.SequenceOfUltrasoundRegions
        if region.get("RegionSpatialFormat") == _TWO_DIMENSIONAL
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    ]
    sizes = np.abs([[region.get(f"PhysicalDelta{axis}") or 0 for axis in "XY"] for region in regions]) * 10
    if not regions or sizes.min() == 0 or not np.allclose(sizes, sizes[0], rtol=0.01):
        return None
    right, bottom = (max(region.get(f"RegionLocationMax{edge}") or 0 for region in regions) for edge in ("X1", "Y1"))
    # Regions that overflow were left behind when the picture was shrunk, unless only its bottom was cut off.
    was_shrunk = right > dataset.Columns + 1 or (bottom > dataset.Rows + 1 and right < 0.9 * dataset.Columns)
    return None if was_shrunk else (float(sizes[0, 0]), float(sizes[0, 1]), 1.0)
