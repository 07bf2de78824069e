"""`audit` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import workbench
from audits.options import DataOptions
from workbench.cli.options import Json
from workbench.cli.output import note, output_width, print_json, print_rich
from workbench.cli.shared import REF_HELP, By, Cluster, Data, Running, with_option_sets

if TYPE_CHECKING:
    from audits.findings import Audit

commands = typer.Typer()
_PANEL = "Audit and understand"

Everything = Annotated[bool, typer.Option("--all", help="List every row, not only the notable ones.")]


@commands.command(rich_help_panel=_PANEL)
@with_option_sets
def demo(
    *,
    folder: Annotated[Path | None, typer.Option(help="Where to put its files. Default: the cache.")] = None,
    as_json: Json = False,
    running: Running,
) -> None:
    """Run a real audit on emoji. It needs no key and no data of yours."""
    from workbench.demo import INTRODUCTION, prepare

    files = prepare(folder)
    note(f"{INTRODUCTION}\n")
    with running.settings() as settings:
        result = workbench.audit(
            files.manifest, files.inclusive, files.narrow, by=files.by, cluster=files.cluster, **settings
        )
    _show(result, as_json, everything=False)
    note(f"\nThe same audit as a command, to adapt to your own files:\n  {files.command}")


@commands.command(rich_help_panel=_PANEL)
@with_option_sets
def audit(
    data: Data,
    *,
    after: Annotated[str, typer.Option(metavar="REF", help=f"The edited pack: {REF_HELP}")],
    before: Annotated[
        str | None, typer.Option(metavar="REF", help="The pack before. Default: the bare class names.")
    ] = None,
    by: By = None,
    cluster: Cluster = None,
    controls: Annotated[int, typer.Option(min=0, metavar="N", help="Random-text controls to run.")] = 3,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the controls and the bootstrap.")] = 0,
    everything: Everything = False,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Say who gained from an edit, who lost, and whether it is more than chance."""
    with running.settings() as settings:
        result = workbench.audit(
            data,
            after,
            before,
            by=by or (),
            cluster=cluster,
            controls=controls,
            seed=seed,
            reading=reading,
            **settings,
        )
    _show(result, as_json, everything)


def _show(result: "Audit", as_json: bool, everything: bool) -> None:
    if as_json:
        print_json(result.to_json())
        return
    from audits.reports import terminal

    print_rich(terminal.render(result, output_width(), everything=everything))
