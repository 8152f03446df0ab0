"""A CSV case list: the columns image and, optionally, mask, other, fold and group."""

import csv
import io
import os
import re
from dataclasses import replace
from pathlib import Path

from tumorlabel.errors import InputError
from tumorlabel.images.case import Case, Survey, case_ids
from tumorlabel.images.limits import MAX_CASE_LIST_BYTES


def survey_list(path: Path) -> Survey:
    survey, cases = Survey(), dict[Path, Case]()
    folder = path.absolute().parent.resolve()
    for line, row in _rows(path):
        try:
            case = _case(row, folder)
            cases[case.image] = _merge(cases[case.image], case) if case.image in cases else case
        except InputError as error:
            survey.skipped[f"{path.name}, line {line}"] = str(error)
    # Without its leading "../", an id can name a file under another folder.
    names = [re.sub(r"^(\.\./)+", "", Path(os.path.relpath(image, folder)).as_posix()) for image in cases]
    if len(set(names)) < len(names):
        names = [image.relative_to(image.anchor).as_posix() for image in cases]
    survey.cases = [replace(case, id=name) for case, name in zip(cases.values(), case_ids(names), strict=True)]
    return survey


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    if path.stat().st_size > MAX_CASE_LIST_BYTES:
        raise InputError(f"{path.name} is past the limit of {MAX_CASE_LIST_BYTES:,} bytes for a case list.")
    reader = csv.DictReader(io.StringIO(path.read_text("utf-8-sig")))
    return [(reader.line_num, row) for row in reader]


def _case(row: dict[str, str], folder: Path) -> Case:
    image = _file(row.pop("image"), folder)
    masks, others = (
        tuple(_file(name, folder) for name in row.pop(column, "").split("|") if name.strip())
        for column in ("mask", "other")
    )
    group, fold = row.pop("group", ""), row.pop("fold", "")
    if fold and not re.fullmatch(r"\d{1,9}([.,]0+)?", fold):
        raise InputError(f"the fold {fold!r} is not a whole number")
    return Case("", image, masks, others, group or None, int(re.split("[.,]", fold)[0]) if fold else None, row)


def _file(name: str, folder: Path) -> Path:
    path = Path(os.path.normpath(folder / name.strip().replace("\\", "/")))
    if not name or not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
        raise InputError(f"there is no file {name!r}")
    return path


def _merge(first: Case, second: Case) -> Case:
    """Some lists have a row for each lesion."""
    if (first.fold, first.group) != (second.fold, second.group):
        raise InputError(f"{first.image.name} is listed already, with another fold or group")
    return replace(first, masks=first.masks + second.masks, other_masks=first.other_masks + second.other_masks)
