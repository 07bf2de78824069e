"""`check`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from audits.options import DataOptions
from descriptor_store.common.text import counted, listing, printable
from workbench.cli.option_sets import Running, with_option_sets
from workbench.cli.options import (
    IMAGES_PANEL,
    By,
    Data,
    Everything,
    Json,
    StorePath,
)
from workbench.cli.output import note, print_json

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
