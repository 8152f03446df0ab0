"""Find the cases in a folder or a case list. No pixels are read."""

import logging
from pathlib import Path

from tumorlabel.errors import InputError
from tumorlabel.images.case import Case, Survey
from tumorlabel.images.case_list import survey_list

__all__ = ["Case", "Survey", "find_cases", "survey"]

logger = logging.getLogger(__name__)


def find_cases(source: Path) -> list[Case]:
    found = survey(source)
    if found.skipped:
        logger.warning("%d files or rows were left out; `tumorlabel check` says why.", len(found.skipped))
    return found.cases


def survey(source: Path) -> Survey:
    if not source.is_file():
        raise InputError(f"There is no folder or case list {source}.")
    return survey_list(source)
