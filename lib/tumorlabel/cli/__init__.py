"""The `tumorlabel` command. Each command imports its work when it runs, so that `--help` answers at once."""

import sys

import typer

from tumorlabel.cli.check import check
from tumorlabel.cli.export import export
from tumorlabel.errors import InputError

app = typer.Typer(
    help="Outline breast tumours with one click.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(check)
app.command()(export)


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
