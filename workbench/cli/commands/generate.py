"""`generate` and `expand`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from descriptor_store.common.text import counted, listing
from workbench.cli import asking
from workbench.cli.option_sets import LLMOptions, with_option_sets
from workbench.cli.options import LLM_PANEL, Json, PackName, StorePath
from workbench.cli.output import note, print_json, progress_bars
from workbench.cli.proposals import accept_in_bulk, proposal_document, review_command

if TYPE_CHECKING:
    from descriptor_store.authoring.generate import Authored
    from descriptor_store.history import Store

commands = typer.Typer()

Accept = Annotated[
    bool, typer.Option("--accept", help="Accept the proposals unread, but for those that lint holds back.")
]


@commands.command(rich_help_panel=LLM_PANEL)
@with_option_sets
def generate(
    pack: PackName,
    classes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A class list, or imagenet. Default: the pack's classes."),
    ] = None,
    named: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="One class. Repeat it for more.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(help="Your own question, with {category}. Default: the paper's.")
    ] = None,
    accept: Accept = False,
    *,
    llms: LLMOptions,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Ask LLMs for descriptors. Makes the pack and its classes if they are new."""
    from descriptor_store.authoring.generate import generate
    from descriptor_store.authoring.questions import PAPER_QUESTION
    from descriptor_store.formats.class_lists import read_class_names
    from descriptor_store.history import Store

    chosen = llms.providers()
    names = [*(read_class_names(classes) if classes else ()), *(named or ())] or None
    with Store(store_path) as store:
        if names is None and not store.find(pack):
            raise typer.BadParameter(f"there is no pack {pack!r} yet; give --classes FILE or --class NAME")
        with progress_bars() as progress:
            question = PAPER_QUESTION if prompt is None else prompt
            result = generate(
                store,
                pack,
                chosen,
                names,
                question=question,
                hint=llms.hint,
                fresh=llms.fresh,
                progress=progress,
            )
        _finish(store, result, accept, as_json)


@commands.command(rich_help_panel=LLM_PANEL)
@with_option_sets
def expand(
    pack: PackName,
    classes: Annotated[list[str] | None, typer.Argument(metavar="[CLASS]...", show_default=False)] = None,
    groups: Annotated[
        list[str] | None,
        typer.Option("--for", metavar="GROUP,...", help="Default: the groups that the LLMs find missing."),
    ] = None,
    every_class: Annotated[bool, typer.Option("--all", help="Expand every class.")] = False,
    accept: Accept = False,
    *,
    llms: LLMOptions,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Ask LLMs for variants of a class, such as "Japanese wedding", for the groups that it misses."""
    from descriptor_store.authoring.expand import expand
    from descriptor_store.history import Store

    if bool(classes) == every_class:
        raise typer.BadParameter("name the classes to expand, or give --all")
    chosen = llms.providers()
    named = [group for listed in groups or () for group in listed.split(",")]
    with Store(store_path) as store:
        with progress_bars() as progress:
            result = expand(
                store,
                pack,
                chosen,
                classes or None,
                named,
                hint=llms.hint,
                fresh=llms.fresh,
                progress=progress,
            )
        _finish(store, result, accept, as_json)


def _finish(store: "Store", result: "Authored", accept: bool, as_json: bool) -> None:
    from descriptor_store.authoring.queue import pending

    name, queued = result.version.pack, result.queued
    if result.added_classes:
        note(f"{result.version.ref}  {result.version.message} ({listing(result.added_classes)})")
    for old, new in result.renamed_classes.items():
        note(f"{old!r} is taken as {new!r}, to which it was renamed")
    asking.note_run(result.run)
    (note if as_json else print)(queued.summary)
    accepted: dict[str, Any] = {"version": None, "accepted": 0, "held": []}
    if accept and not result.run.cancelled:
        accepted = accept_in_bulk(store, name, queued.proposals, as_json)
    if waiting := len(pending(store, name)):
        note(f"{counted(waiting, 'proposal')} to review: {review_command(store, name)}")
    if as_json:
        counts = {"pack": name, "new": queued.new, "left_out": queued.settled, "waiting": waiting}
        proposals = [proposal_document(proposal) for proposal in queued.proposals]
        print_json({**counts, **accepted, **asking.run_document(result.run), "proposals": proposals})
    asking.exit_unless_complete(result.run)
