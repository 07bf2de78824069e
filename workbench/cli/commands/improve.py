"""The commands that work on dev images."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from audits.options import DataOptions
from descriptor_store.common.text import counted, printable
from workbench.cli import asking
from workbench.cli.option_sets import LLMOptions, OptionalLLMs, Running, with_option_sets
from workbench.cli.options import (
    By,
    Cluster,
    Data,
    Everything,
    Force,
    Json,
    Message,
    PackName,
    Ref,
)
from workbench.cli.output import note, output_width, print_json, print_rich
from workbench.cli.proposals import heading, proposal_document, proposal_lines, review_command

commands = typer.Typer()
_PANEL = "Improve on dev images"
_MOST_PROPOSALS = 10

Only = Annotated[str | None, typer.Option("--class", metavar="CLASS", help="Only this class.")]
Salt = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="Picks another third as dev. Default: the split that the pack records."
    ),
]
SaveAs = Annotated[str, typer.Option("--as", metavar="PACK", help="A new pack, or REF's own.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Become PACK's next version, whatever PACK holds now.")
]
Unprotected = Annotated[
    bool, typer.Option("--unprotected", help="Let classes that have no dev images lose theirs.")
]


@commands.command(rich_help_panel=_PANEL)
@with_option_sets
def improve(
    ref: Ref,
    data: Data,
    *,
    save_as: SaveAs,
    by: By = None,
    llms: OptionalLLMs,
    send_images: Annotated[
        bool, typer.Option("--send-images", help="Let the providers see a few dev images of each weak slice.")
    ] = False,
    vocabulary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More words to describe slices with, one a line.")
    ] = None,
    unprotected: Unprotected = False,
    cluster: Cluster = None,
    salt: Salt = None,
    overwrite: Overwrite = False,
    message: Message = None,
    everything: Everything = False,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Choose a template, text and numbers on dev, save the pack, and audit it once on the holdout."""
    from audits.improve.loop.improving import ImproveOptions
    from audits.improve.vocabulary import read_entries
    from audits.reports.improvement import render_improved

    options = ImproveOptions(
        providers=llms.providers(),
        send_images=send_images,
        hint=llms.hint,
        fresh=llms.fresh,
        words=read_entries(vocabulary) if vocabulary else (),
        unprotected=unprotected,
    )
    with running.study(data, reading, by, cluster) as study:
        result = study.improve(ref, save_as, options, salt=salt, message=message, overwrite=overwrite)
    run = result.improvement.run
    if as_json:
        waiting = {"waiting": [*map(proposal_document, result.waiting)]}
        print_json(result.to_json() | waiting | asking.run_document(run))
    else:
        print_rich(render_improved(result, output_width(), everything=everything))
    _notes(result.notes)
    asking.note_run(run)
    if result.waiting:
        waiting_count = counted(len(result.waiting), "proposal")
        note(f"Lint holds back {waiting_count} for you: {review_command(study.store, save_as)}")
    asking.exit_unless_complete(run)


@commands.command(rich_help_panel=_PANEL)
@with_option_sets
def slices(
    ref: Ref,
    data: Data,
    *,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a contact sheet (.png or .jpg).")
    ] = None,
    vocabulary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More words to name slices with, one a line.")
    ] = None,
    cluster: Cluster = None,
    salt: Salt = None,
    everything: Everything = False,
    force: Force = False,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Find which kinds of image a pack fails, with no group labels and no LLM."""
    from audits.improve.weak_slices import CAVEAT
    from audits.reports.slices import render_slices

    with running.study(data, reading, cluster=cluster) as study:
        result = study.slices(
            ref, vocabulary=vocabulary, sheet=sheet, everything=everything, salt=salt, force=force
        )
    if as_json:
        print_json(result.to_json())
        note(CAVEAT)
    else:
        print_rich(render_slices(result, everything=everything))
    _notes(result.notes)
    if sheet:
        note(f"Saved {sheet}.")


@commands.command(rich_help_panel=_PANEL)
@with_option_sets
def worth(
    ref: Ref,
    data: Data,
    *,
    by: By = None,
    only: Only = None,
    cluster: Cluster = None,
    salt: Salt = None,
    everything: Everything = False,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Show which variants take whose dev images, and what each descriptor wins and costs."""
    from audits.reports.improve import render_worth, worth_document

    with running.study(data, reading, by, cluster) as study:
        result = study.worth(ref, only=only, salt=salt)
    if as_json:
        print_json(worth_document(result))
    else:
        print_rich(render_worth(result, everything=everything))
    _notes(result.notes)


@commands.command(rich_help_panel=_PANEL)
@with_option_sets
def suggest(
    pack: PackName,
    data: Data,
    *,
    llms: LLMOptions,
    by: By = None,
    only: Only = None,
    cells: Annotated[int, typer.Option(min=1, metavar="N", help="How many weak cells to ask about.")] = 5,
    cluster: Cluster = None,
    salt: Salt = None,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Ask LLMs to mend the worst cells on dev, and queue their proposals by effect. No image is sent."""
    from audits.reports.improve import cell_line

    providers = llms.providers()
    with running.study(data, reading, by, cluster) as study:
        result = study.suggest(
            pack, providers, only=only, cells=cells, salt=salt, hint=llms.hint, fresh=llms.fresh
        )
    queued = result.queued
    if as_json:
        print_json(
            {"pack": pack, "version": result.version.ref, "cells": [*map(asdict, result.cells)]}
            | {"new": queued.new, "left_out": queued.settled, **asking.run_document(result.run)}
            | {"proposals": [*map(proposal_document, queued.proposals)], "notes": result.notes}
        )
    elif not result.cells:
        print("No dev image is missed, so there is nothing to ask about.")
    else:
        print("Weakest on dev", *(printable(f"  {cell_line(cell)}") for cell in result.cells), sep="\n")
        print("\nBest proposals, each measured alone" if queued.proposals else "\nNo new proposals")
        for proposal in queued.proposals[:_MOST_PROPOSALS]:
            print(f"  {heading(proposal)}", *proposal_lines(proposal, defaultdict(list)), sep="\n")
    _notes(result.notes)
    asking.note_run(result.run)
    note(queued.summary)
    if queued.proposals:
        waiting = counted(len(queued.proposals), "proposal")
        note(f"{waiting} to review: {review_command(study.store, pack)}")
    asking.exit_unless_complete(result.run)


@commands.command(rich_help_panel=_PANEL)
@with_option_sets
def tune(
    ref: Ref,
    data: Data,
    *,
    save_as: SaveAs,
    by: By = None,
    cluster: Cluster = None,
    salt: Salt = None,
    overwrite: Overwrite = False,
    unprotected: Unprotected = False,
    message: Message = None,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Fit descriptor weights and variant offsets on dev, and save them as an ordinary version."""
    from audits.reports.tuning import render_tuning, tuning_document

    with running.study(data, reading, by, cluster) as study:
        result = study.tune(
            ref, save_as, salt=salt, message=message, overwrite=overwrite, unprotected=unprotected
        )
    assert result.version
    saved = result.version.ref
    if as_json:
        print_json({"ref": saved, "source": result.source, **tuning_document(result.tuning)})
    else:
        print_rich(render_tuning(result.tuning))
        if saved != result.source:
            print("", printable(f"{saved}  {result.version.message}"), sep="\n")
    _notes(result.tuning.notes)
    if result.tuning.changed:
        before = result.source if result.base else ref
        audit = study.invocation.command(
            "Check it on the holdout:", "audit", str(data), "--before", before, "--after", saved
        )
        note(f"{audit.purpose}\n  {audit.line}")


def _notes(notes: list[str]) -> None:
    for line in notes:
        note(printable(line))
