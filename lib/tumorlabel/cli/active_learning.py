"""`tumorlabel reproduce active-learning`."""

from pathlib import Path
from typing import Annotated

import typer

from tumorlabel.cli.options import labelled_cases, print_table


def active_learning(
    cases: Annotated[Path, typer.Option(help="A CSV case list with folds: fold 0 tests, the others are the pool.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="For report and runs.")] = Path("active-learning"),
    strategies: Annotated[str, typer.Option(help="Of default, random, doubt and diversity.")] = "default,random",
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    steps: Annotated[int, typer.Option(min=1, help="Training steps in each of the four rounds.")] = 150,
    within_pool: Annotated[bool, typer.Option("--within-pool", help="Leave fold 0 out, and test on fold 3.")] = False,
) -> None:
    """Plot Dice against the number of labels, for each way of choosing them. Run it again to resume."""
    from tumorlabel.evaluation.active_learning import ActiveLearning

    experiment = ActiveLearning.of(labelled_cases([cases], None), output, steps, within_pool=within_pool)
    print_table(experiment.run(strategies.split(","), seeds))
    print(f"Wrote {output / 'report.html'}")
