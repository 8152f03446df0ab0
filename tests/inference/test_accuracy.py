"""The shipped weights on real scans that they never saw. The floors lie a little under docs/results.md."""

import pytest

from tumorlabel import Model
from tumorlabel.evaluation.evaluate import evaluate
from tumorlabel.images.cases import find_cases


@pytest.mark.parametrize(
    ("name", "cases", "floors"),
    [
        ("us_deepgrow", "busi-single", [0.86, 0.89, 0.91]),
        ("us_deepgrow", "breast-usg", [0.85, 0.89, 0.91]),
    ],
)
def test_dice_by_click(name, cases, floors, data, tmp_path):
    test = [case for case in find_cases(data / "lists" / f"{cases}.csv") if not case.fold]
    summary = evaluate(Model(name), test, tmp_path, clicks=len(floors))
    assert all(row["value"] > floor for row, floor in zip(summary, floors, strict=False)), summary
