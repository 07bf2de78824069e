"""The `workbench` command. Command modules import what is slow inside their functions."""

import io
import sys
from typing import Annotated

import typer

from descriptor_store.common.errors import WorkbenchError
from workbench.cli.commands import audit as auditing
from workbench.cli.commands import check as checking
from workbench.cli.commands import classify as images
from workbench.cli.commands import doctor as upkeep
from workbench.cli.commands import edit as editing
from workbench.cli.commands import explain, history, lint, review, transfer, tui
from workbench.cli.commands import generate as authoring
from workbench.cli.commands import improve as improving
from workbench.cli.output import note

app = typer.Typer(
    cls=tui.OpensTheApp,
    help="Curate, audit and export the descriptors of a zero-shot CLIP classifier.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # They print local variables, and a key could be one.
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(tui.commands)
app.add_typer(auditing.commands)
app.add_typer(explain.commands)
app.add_typer(images.commands)
app.add_typer(improving.commands)
app.add_typer(checking.commands)
app.add_typer(transfer.commands)
app.add_typer(history.commands)
app.add_typer(editing.commands)
app.add_typer(authoring.commands)
app.add_typer(review.commands)
app.add_typer(lint.commands)
app.add_typer(upkeep.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"descriptor-workbench {version('descriptor-workbench')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show every name.
    try:
        app(prog_name="workbench")
    except WorkbenchError as error:
        note(f"error: {error}")
        sys.exit(1)
