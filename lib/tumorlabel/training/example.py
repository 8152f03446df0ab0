"""A labelled case in memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tumorlabel.clicks.stack import Stacking
from tumorlabel.images.cases import Case
from tumorlabel.images.mask import Mask
from tumorlabel.images.reading import read_mask, read_scan
from tumorlabel.images.scan import Scan


@dataclass(frozen=True)
class Example:
    """A labelled case, read. `others` are further lesions: no target for a click, yet not background."""

    id: str
    scan: Scan
    mask: Mask
    others: Mask

    @classmethod
    def read(cls, case: Case) -> "Example":
        scan = read_scan(case.image)
        return cls(case.id, scan, read_mask(case.masks, scan), read_mask(case.other_masks, scan))

    def labelled_planes(self) -> Iterator[int]:
        """Yield the planes whose label is known. In a cine with a tumour these are only the outlined frames."""
        outlined = Stacking.of(self.scan).stack(self.mask.array).any(axis=(1, 2))
        yield from np.flatnonzero(outlined | (not (self.scan.is_cine and outlined.any()))).tolist()
