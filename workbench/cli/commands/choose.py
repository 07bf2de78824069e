"""`compare` and `flips`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from audits.options import PAPER_MODELS, DataOptions
from workbench.cli.option_sets import Running, with_option_sets
from workbench.cli.options import (
    AUDIT_PANEL,
    REF_HELP,
    AcrossModels,
    After,
    Before,
    By,
    Cluster,
    Data,
    Everything,
    Force,
    Json,
)
from workbench.cli.output import note, note_skipped, output_width, print_json, print_rich

if TYPE_CHECKING:
    from audits.compare.findings import Audits

commands = typer.Typer()


@commands.command(rich_help_panel=AUDIT_PANEL)
@with_option_sets
def compare(
    refs: Annotated[list[str], typer.Argument(metavar="REF...", help=f"Each is {REF_HELP}")],
    data: Data,
    *,
    models: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help=f"Run each pack on each of these. Default: its own; for one pack, {','.join(PAPER_MODELS)}.",
        ),
    ] = None,
    by: By = None,
    cluster: Cluster = None,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Set several packs or models side by side on the same images, each against the first.

    One pack alone gives the paper's table: class names against descriptors, for several models.
    """
    from audits.reports.choosing import render_compared

    names = [] if models is None else [name.strip() for name in models.split(",")]
    if not (refs[1:] or by or cluster):
        with running.study(data, reading) as study:
            audits = study.compare_models(refs[0], names)
        _show_the_papers_table(audits, as_json)
        return
    with running.study(data, reading, by, cluster) as study:
        result = study.compare(refs, names)
    if as_json:
        print_json(result.to_json())
    else:
        print_rich(render_compared(result, output_width()))


def _show_the_papers_table(audits: "Audits", as_json: bool) -> None:
    from audits.reports.choosing import render_models

    note_skipped(audits[0].skipped)
    if as_json:
        print_json([row.to_json() for row in audits.rows])
    else:
        print_rich(render_models(audits, output_width()))


@commands.command(rich_help_panel=AUDIT_PANEL)
@with_option_sets
def flips(
    data: Data,
    *,
    after: After,
    before: Before = None,
    by: By = None,
    cluster: Cluster = None,
    across_models: AcrossModels = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the flips as a sheet to label."),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The labelled sheet. --join takes it too, if nothing else needs that."
        ),
    ] = None,
    everything: Everything = False,
    force: Force = False,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Count the predictions that an edit changes on unlabelled images. Label only those to see who gained."""
    from audits.compare.flip_sheet import split_join
    from audits.reports.choosing import render_flipped

    reading, labels = split_join(reading, labels)
    with running.study(data, reading, by, cluster) as study:
        result = study.flips(
            after[0],
            before[0] if before else None,
            output=output,
            labels=labels,
            across_models=across_models,
            force=force,
        )
    if as_json:
        print_json(result.to_json())
    else:
        print_rich(render_flipped(result, everything=everything))
    if output:
        note(f"Saved {output}.")
    if result.verdict is None:
        start = "Fill in its column `label`" if output else "Write them with -o to-label.csv, fill in `label`"
        note(f"{start} with a class or none, and run this again with --join in place of -o.")
