"""The `workbench` command. Command modules import what is slow inside their functions."""

import sys

import typer

from descriptor_store.errors import WorkbenchError
from workbench.cli.output import note

app = typer.Typer(
    help="Curate, audit and export the descriptors of a zero-shot CLIP classifier.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # They print local variables, and a key could be one.
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def root() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="workbench")
    except WorkbenchError as error:
        note(f"error: {error}")
        sys.exit(1)
