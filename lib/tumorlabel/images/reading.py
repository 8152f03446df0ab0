"""Read any image or mask. Each format's library is imported when a file first needs it."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from tumorlabel.errors import InputError
from tumorlabel.images.formats import Format, format_of
from tumorlabel.images.mask import Mask
from tumorlabel.images.mask_files import read_picture_mask, read_volume_mask
from tumorlabel.images.pictures import read_picture
from tumorlabel.images.scan import Scan


def read_scan(path: Path) -> Scan:
    """Read an image file, or a DICOM series from its folder or any one of its files."""
    with naming(path, "image"):
        match Format.DICOM if path.is_dir() else format_of(path.name):
            case Format.PICTURE:
                return read_picture(path)
            case Format.VOLUME:
                from tumorlabel.images.volumes import read_volume

                return read_volume(path)
            case Format.DICOM:
                from tumorlabel.images.dicom_series import read_dicom

                return read_dicom(path)


def scan_files(path: Path) -> list[Path]:
    """Return every file that `read_scan` decodes for this path."""
    if format_of(path.name) is not Format.DICOM:
        return [path]
    from tumorlabel.images.dicom_index import series_of

    with naming(path, "image"):
        return [entry.path for entry in series_of(path)]


def read_mask(paths: Sequence[Path], scan: Scan, segments: Sequence[str] = ()) -> Mask:
    """Return the union of the files' tumours on the scan's grid. `segments` names a label map's values 1, 2, ..."""
    union, names = Mask.empty(scan.geometry), dict(enumerate(segments, start=1))
    for path in paths:
        with naming(path, "mask"):
            match format_of(path.name):
                case Format.PICTURE:
                    union |= read_picture_mask(path, scan, names)
                case Format.VOLUME:
                    union |= read_volume_mask(path, scan, names)
                case Format.DICOM:
                    from tumorlabel.images.dicom_seg_reading import read_seg

                    union |= read_seg(path, scan)
    return union


@contextlib.contextmanager
def naming(path: Path, role: str) -> Iterator[None]:
    """Report any failure to decode as bad input: on a damaged file, the libraries raise errors of every type."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"Cannot use the {role} {path.name}: {_cause(error)}.") from error


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    detail = str(error).strip().rpartition("\n")[2]
    return f"it is damaged or of an unknown kind ({detail[-200:]})"
