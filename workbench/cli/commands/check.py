"""`check` and `compare`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from audits.options import PAPER_MODELS, DataOptions
from descriptor_store.common.local_paths import portable_model
from descriptor_store.common.text import counted, listing, printable
from workbench.cli.option_sets import Running, with_option_sets
from workbench.cli.options import (
    AUDIT_PANEL,
    IMAGES_PANEL,
    By,
    Data,
    Everything,
    Json,
    Ref,
    StorePath,
)
from workbench.cli.output import note, note_skipped, output_width, print_json, print_rich

if TYPE_CHECKING:
    from audits.data.check import Checked

commands = typer.Typer()
_MOST_LINES = 10


@commands.command(rich_help_panel=IMAGES_PANEL)
@with_option_sets
def check(
    data: Data,
    *,
    pack: Annotated[
        str | None, typer.Option(metavar="REF", help="Check the labels against its classes.")
    ] = None,
    by: By = None,
    everything: Everything = False,
    as_json: Json = False,
    store: StorePath = None,
    reading: DataOptions,
) -> None:
    """Find unreadable files, copies, unknown labels and thin groups before a long run.

    Exits with 1 if a file is unreadable, a label unknown or missing, or copies have different labels.
    """
    with Running(store=store).study(data, reading, by) as study:
        found = study.check(pack)
    if as_json:
        print_json(asdict(found))
    else:
        _print_findings(found, None if everything else _MOST_LINES)
    raise typer.Exit(int(found.has_errors))


def _print_findings(found: "Checked", most: int | None) -> None:
    def copies(conflicting: bool) -> list[str]:
        return [
            listing(
                [f"{path} ({label})" for path, label in zip(same.paths, same.labels)]
                if conflicting
                else same.paths
            )
            + ("" if same.exact else ", which look the same")
            for same in found.duplicates
            if same.conflicting == conflicting
        ]

    sections = {
        "Unreadable files": [f"{item['path']}: {item['reason']}" for item in found.unreadable],
        "Unknown labels": [*map(str, found.unknown_labels)],
        "Copies with different labels": copies(True),
        "Copies, which an audit counts as separate images": copies(False),
        "Too thin to conclude from": [
            f"{row.by} = {row.name}: {counted(row.n, 'image')}, ±{100 * row.margin:.0f} points"
            for row in found.thin
        ],
        "Classes with no images, to which no audit can show harm": found.classes_without_images,
    }
    state = (
        "needs mending"
        if found.has_errors
        else "usable, with the limits below"
        if any(sections.values())
        else "no problem found"
    )
    print(f"{counted(found.images, 'image')}, {counted(found.labels, 'label')}: {state}.")
    for title, lines in sections.items():
        if lines:
            rest = [f"{len(lines) - most:,} more; --all lists them."] if most and len(lines) > most else []
            print(f"\n{title} ({len(lines):,})", *map(printable, [*lines[:most], *rest]), sep="\n  ")
    for line in found.notes:
        note(line)


@commands.command(rich_help_panel=AUDIT_PANEL)
@with_option_sets
def compare(
    ref: Ref,
    data: Data,
    *,
    models: Annotated[str, typer.Option(metavar="A,B", help="The models to compare.")] = ",".join(
        PAPER_MODELS
    ),
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Reproduce the paper's table on your data: class names against descriptors, for several models."""
    from audits.reports.audit.terminal import Chart, paragraphs

    names = [running.model] if running.model else [name.strip() for name in models.split(",")]
    with running.study(data, reading) as study:
        audits = study.compare_models(ref, names)
    note_skipped(audits[0].skipped)
    rows = [replace(audit.overall, name=portable_model(audit.model.name)) for audit in audits]
    if as_json:
        print_json([row.to_json() for row in rows])
        return
    print_rich(
        Chart(rows, output_width(), headers=("class names", "descriptors"), digits=1).table("Model", rows)
    )
    for line in paragraphs(audits[0].notes):
        print_rich(line)
