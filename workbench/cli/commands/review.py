"""`review` and `reply`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from descriptor_store.common.text import counted, printable
from workbench.cli.options import LLM_PANEL, Json, PackName, StorePath
from workbench.cli.output import note, print_json
from workbench.cli.proposals import (
    accept_in_bulk,
    heading,
    note_caveat,
    proposal_document,
    proposal_lines,
)

if TYPE_CHECKING:
    from descriptor_store.authoring.proposal import Proposal
    from descriptor_store.history import Store

commands = typer.Typer()


@commands.command(rich_help_panel=LLM_PANEL)
def review(
    pack: PackName,
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Proposals such as 7, or one descriptor of a variant: 7.2."),
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="Only this class.")
    ] = None,
    agreed: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only what at least N providers proposed.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Decide on every proposal.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Add them to the pack.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Drop them; they are not offered again.")] = False,
    edit: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Accept one descriptor in these words.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="With --accept: another name for a proposed variant.")
    ] = None,
    restore: Annotated[bool, typer.Option("--restore", help="Put decided ones back in the queue.")] = False,
    listed: Annotated[bool, typer.Option("--list", help="List what waits. The default in a script.")] = False,
    decided: Annotated[
        bool, typer.Option("--decided", help="List what was rejected, or accepted and since removed.")
    ] = False,
    interactive: Annotated[
        bool, typer.Option("--interactive", "-i", help="Ask about each. The default in a terminal.")
    ] = False,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Accept, edit or reject what the LLMs proposed."""
    from descriptor_store.authoring import review
    from descriptor_store.authoring.queue import pending
    from descriptor_store.history import Store
    from workbench.cli.review_dialogue import Dialogue

    numbers = [number for text in ids or () for number in text.split(",") if number]
    accept = accept or edit is not None
    if sum([accept, reject, restore, listed or decided, interactive]) > 1:
        raise typer.BadParameter("give only one of --accept, --reject, --restore, --list and --interactive")
    if (accept or reject or restore) and not (numbers or classes or agreed or everything):
        raise typer.BadParameter("say which proposals: give their ids, --class, --agreed or --all")
    if name is not None and not (accept and numbers):
        raise typer.BadParameter("--name goes with --accept and the id of a proposed variant")
    with Store(store_path) as store:
        latest = store.load(store.head(pack))
        chosen = review.select(
            review.decided(store, pack) if decided or restore else pending(store, pack),
            ids=numbers,
            classes={latest.classes[latest.class_index(wanted)].name for wanted in classes or ()},
            agreed=agreed or 1,
        )
        count = sum(len(proposal.parts) for proposal in chosen)
        if edit is not None:
            if count != 1 or not numbers:
                raise typer.BadParameter("--edit takes the id of one descriptor, such as 7 or 7.2")
            chosen = [chosen[0].reworded(chosen[0].parts[0].position, edit)]
        in_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        if accept:
            _accept(store, pack, chosen, bool(numbers), name, as_json)
        elif reject or restore:
            (review.reject if reject else review.restore)(store, pack, chosen)
            done = "rejected" if reject else "restored"
            print_json({done: count}) if as_json else print(f"{counted(count, 'descriptor')} {done}")
        elif chosen and (interactive or (in_terminal and not (listed or decided or as_json))):
            Dialogue(store, pack).run(chosen)
        else:
            _list(store, pack, chosen, as_json)


def _accept(
    store: "Store", pack: str, chosen: list["Proposal"], by_id: bool, name: str | None, as_json: bool
) -> None:
    from descriptor_store.authoring.review import accept

    if by_id and chosen:
        version = accept(store, pack, chosen, variant_name=name)
        document = {"version": version.ref, "accepted": sum(len(p.parts) for p in chosen), "held": []}
        if not as_json:
            print(printable(f"{version.ref}  {version.message}"))
    else:
        document = accept_in_bulk(store, pack, chosen, as_json)
    if as_json:
        print_json(document)


def _list(store: "Store", pack: str, proposals: list["Proposal"], as_json: bool) -> None:
    from audits.models.tokenizer import tokenizer_for
    from descriptor_store.authoring.queue import pending
    from descriptor_store.authoring.review import ProposalLinter

    linter = ProposalLinter(store.load(store.head(pack)), [*pending(store, pack), *proposals], tokenizer_for)
    if as_json:
        print_json([proposal_document(proposal, linter.findings(proposal)) for proposal in proposals])
    else:
        above = None
        for proposal in proposals:
            if above != (above := heading(proposal)):
                print(above)
            print(*proposal_lines(proposal, linter.findings(proposal)), sep="\n")
        note(counted(len(proposals), "proposal"))
    note_caveat(linter.caveat)


@commands.command(rich_help_panel=LLM_PANEL)
def reply(
    digest: Annotated[
        str,
        typer.Argument(
            metavar="HASH", help="The start of a reply's hash, from the --json of blame or review."
        ),
    ],
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Show the prompt and the LLM's reply behind a descriptor."""
    from descriptor_store.history import Store, replies

    with Store(store_path) as store:
        found = replies.find(store, digest)
    if as_json:
        tokens = {"input_tokens": found.input_tokens, "output_tokens": found.output_tokens}
        texts = {"prompt": found.prompt, "reply": found.text}
        print_json({"hash": found.hash, "provider": found.provider, **tokens, **texts})
    else:
        print(*found.exchange_lines(), sep="\n")
