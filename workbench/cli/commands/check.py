"""`check` and `compare`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

import workbench
from audits.options import PAPER_MODELS, DataOptions
from descriptor_store.common.local_paths import portable_model
from descriptor_store.common.text import counted, listing, printable
from workbench.cli.options import Everything, Json, Ref, StorePath
from workbench.cli.output import note, output_width, print_json, print_rich, progress_bars
from workbench.cli.shared import By, Data, Running, with_option_sets

if TYPE_CHECKING:
    from audits.data.check import Checked

commands = typer.Typer()
_MOST_LINES = 10


@commands.command(rich_help_panel="Images")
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

    Exits with 1 if a file is unreadable, a label unknown, or copies have different labels.
    """
    with progress_bars() as progress:
        found = workbench.check(data, pack, by=by or (), reading=reading, store=store, progress=progress)
    if as_json:
        print_json(asdict(found))
    else:
        _print_findings(found, None if everything else _MOST_LINES)
    raise typer.Exit(int(found.has_errors))


def _print_findings(found: "Checked", most: int | None) -> None:
    def copies(conflicting: bool) -> list[str]:
        return [
            listing(
                [f"{path} ({label})" for path, label in zip(own.paths, own.labels)]
                if conflicting
                else own.paths
            )
            + ("" if own.exact else ", which look the same")
            for own in found.duplicates
            if own.conflicting == conflicting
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


@commands.command(rich_help_panel="Audit and understand")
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
    with running.settings() as settings:
        audits = workbench.compare_models(data, ref, names, reading=reading, **settings)
    for item in audits[0].skipped:
        note(f"skipped {item['path']}: {item['reason']}")
    rows = [replace(own.overall, name=portable_model(own.model.name)) for own in audits]
    if as_json:
        print_json([own.to_json()["overall"] | {"name": row.name} for own, row in zip(audits, rows)])
        return
    print_rich(
        Chart(rows, output_width(), headers=("class names", "descriptors"), digits=1).table("Model", rows)
    )
    for line in paragraphs(audits[0].notes):
        print_rich(line)
