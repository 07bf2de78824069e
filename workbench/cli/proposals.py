"""Showing proposals, and reporting on their acceptance."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from descriptor_store.common.text import counted, printable
from workbench.cli.output import note, store_words

if TYPE_CHECKING:
    from descriptor_store.authoring.lint.linter import LintFinding
    from descriptor_store.authoring.proposal import Proposal
    from descriptor_store.history import Store

Findings = Mapping[int, Sequence["LintFinding"]]
_MOST_HELD_SHOWN = 10


def proposal_document(proposal: "Proposal", findings: Findings | None = None) -> dict[str, Any]:
    descriptors = []
    for part in proposal.parts:
        document: dict[str, Any] = {"id": proposal.part_id(part), "text": part.text}
        document |= {"providers": list(part.providers), "reply": part.origin.reply}
        if findings is not None:
            document["lint"] = [{"rule": f.rule, "message": f.message} for f in findings[part.position]]
        descriptors.append(document)
    return {
        "id": proposal.id,
        "kind": "variant" if proposal.whole_variant else "descriptor",
        "class": proposal.class_name,
        "variant": proposal.variant,
        "provider": proposal.source,
        "agreement": proposal.agreement,
        "effect": asdict(proposal.effect) if proposal.effect else None,
        "descriptors": descriptors,
    }


def heading(proposal: "Proposal") -> str:
    in_variant = proposal.variant and not proposal.whole_variant
    return printable(f"{proposal.class_name} > {proposal.variant}" if in_variant else proposal.class_name)


def proposal_lines(proposal: "Proposal", findings: Findings) -> list[str]:
    lines = []
    if proposal.whole_variant:
        lines.append(f"{proposal.id:>6}  variant {proposal.variant!r}  ({proposal.source})")
    for part in proposal.parts:
        agreed = len(part.providers) > 1
        backers = f"  ({f'{len(part.providers)} agree: ' if agreed else ''}{', '.join(part.providers)})"
        indent = "    " if proposal.whole_variant else ""
        lines.append(
            f"{indent}{proposal.part_id(part):>6}  {part.text}{backers if agreed or not indent else ''}"
        )
        lines += [f"{indent}        ! {f.rule}: {f.message}" for f in findings[part.position]]
    if effect := proposal.effect:
        when = f" at @{effect.version}" if effect.version else ""
        lines.append(f"        on dev{when}: gain {effect.gain:.1f}, harm {effect.harm:.1f}. {effect.reason}")
    return [printable(line.rstrip()) for line in lines]


def note_caveat(caveat: str | None) -> None:
    if caveat:
        note(f"note: {caveat}")


def accept_in_bulk(
    store: "Store", pack: str, proposals: Sequence["Proposal"], as_json: bool
) -> dict[str, Any]:
    from audits.models.tokenizer import tokenizer_for
    from descriptor_store.authoring.review import accept_unread

    version, screened = accept_unread(store, pack, proposals, tokenizer_for)
    if not as_json:
        print(printable(f"{version.ref}  {version.message}") if version else "Nothing to accept")
    note_caveat(screened.caveat)
    if screened.held:
        note(f"{counted(len(screened.held), 'descriptor')} left for review, as lint flags:")
    for number, finding in screened.held[:_MOST_HELD_SHOWN]:
        note(printable(f"{number:>6}  {finding.variant or finding.class_name}: {finding.message}"))
    return {
        "version": version.ref if version else None,
        "accepted": sum(len(proposal.parts) for proposal in screened.clear),
        "held": [{"id": number, "text": f.text, "rule": f.rule} for number, f in screened.held],
    }


def review_command(store: "Store", pack: str) -> str:
    """The command line that reviews this pack's proposals."""
    return printable(shlex.join(["workbench", "review", pack, *store_words(store.path)]))
