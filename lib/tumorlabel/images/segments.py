"""Decide which of a mask's labels are the tumour."""

import os
import re
from collections.abc import Hashable, Mapping
from typing import TypeVar

from tumorlabel.errors import InputError

Key = TypeVar("Key", bound=Hashable)

SETTING = "TUMORLABEL_SEGMENTS"
_TUMOUR = re.compile(
    r"\b(tumou?rs?|mass(es)?|lesions?|nodules?|neoplasm|cancer|\w*(carcinoma|sarcoma|adenoma)|gtvp?|benign|malignant"
    r"|nucleus|nuclei)\b"
)
_BESIDE_TUMOUR = re.compile(r"\b(no|non|not|without|peri|bed|margin|ring|normal|background|node|box)\b")
_UNNAMED = re.compile(r"(segment|segmentation|label|mask|foreground|roi)?")


def tumour_segments(names: Mapping[Key, str]) -> list[Key]:
    """Return the keys of the segments that count. A segment with no telling name counts only if it is alone."""
    mapped = {name.strip().casefold() for name in os.environ.get(SETTING, "").split(",")} - {""}
    words = {key: _words(name) for key, name in names.items()}
    chosen = [key for key, name in names.items() if name.casefold() in mapped or _names_tumour(words[key])]
    if not chosen and len(names) == 1:
        chosen = [key for key in names if _UNNAMED.fullmatch(words[key])]
    if names and not chosen:
        listed = ", ".join(map(repr, list(names.values())[:12]))
        raise InputError(
            f"none of its labels ({listed}) is named as a tumour. Rename one, or list those that count in {SETTING}"
        )
    return chosen


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def _names_tumour(words: str) -> bool:
    return bool(_TUMOUR.search(words)) and not _BESIDE_TUMOUR.search(words)
