"""Deciding on proposals."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from descriptor_store.authoring.lint.linter import Linter, LintFinding
from descriptor_store.authoring.proposal import Proposal, apply, find_variant
from descriptor_store.authoring.queue import Key, Queue, key_of, offer_key
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted, listing
from descriptor_store.history import Store, Version
from descriptor_store.history import proposals as rows
from descriptor_store.pack import Pack
from descriptor_store.tokens import TokenizerFor

# Text with these findings enters a pack only when a person picks it out.
NEEDS_A_PERSON = ("demographic", "non-visual", "overlong", "unreadable", "sentence")


def select(
    proposals: Sequence[Proposal],
    *,
    ids: Iterable[str] = (),
    classes: Collection[str] = (),
    agreed: int = 1,
) -> list[Proposal]:
    """The proposals, or parts of them, that pass every filter. The id `7.2` is part 2 of proposal 7."""
    by_id = {proposal.id: proposal for proposal in proposals}
    wanted: dict[int, set[int]] = {}
    for text in ids:
        match = re.fullmatch(r"#?([0-9]{1,12})(?:\.([0-9]{1,3}))?", text.strip())
        if not match:
            raise WorkbenchError(f"{text!r} is not the id of a proposal, such as 7 or 7.2")
        number = int(match[1])
        present = {part.position for part in by_id[number].parts} if number in by_id else set()
        if not (chosen := present & {int(match[2])} if match[2] else present):
            raise WorkbenchError(f"no proposal {text} is in the list; it may have been decided already")
        wanted.setdefault(number, set()).update(chosen)
    if wanted:
        proposals = [by_id[number].only(positions) for number, positions in wanted.items()]
    narrowed = (
        proposal.only(part.position for part in proposal.parts if len(part.providers) >= agreed)
        for proposal in proposals
        if not classes or proposal.class_name in classes
    )
    return [proposal for proposal in narrowed if proposal.parts]


class ProposalLinter:
    """Lints proposals as if all that wait were accepted, so that they are also compared with each other.

    A reviewer may not have the pack's model. CLIP's tokenizer then stands in, and `caveat` says so.
    """

    def __init__(self, pack: Pack, waiting: Iterable[Proposal], tokenizer_for: TokenizerFor) -> None:
        classes = {cls.name: cls for cls in pack.classes}
        placed = (p for p in waiting if p.whole_variant or find_variant(classes[p.class_name], p.variant))
        self.caveat: str | None = None
        try:
            tokenizer = tokenizer_for(pack.model)
            if pack.model:
                tokenizer.tokenize("")  # Its files may be missing too.
        except WorkbenchError as error:
            tokenizer = tokenizer_for(None)
            self.caveat = f"tokens are counted as for CLIP, as the pack's model is not here ({error})"
        self._linter = Linter(apply(pack, *placed), tokenizer)
        self._found: dict[str, dict[Key, list[LintFinding]]] = {}

    def findings(self, proposal: Proposal) -> dict[int, list[LintFinding]]:
        """The findings on each part of one of the waiting proposals, by the part's position."""
        name = proposal.class_name
        if name not in self._found:
            self._found[name] = defaultdict(list)
            for finding in self._linter.check_class(name):
                if finding.index is not None:
                    self._found[name][key_of(name, finding.variant, finding.text)].append(finding)
        return {p.position: self._found[name][key_of(name, proposal.variant, p.text)] for p in proposal.parts}


@dataclass(frozen=True)
class Screened:
    """Proposals sorted by lint: `held` has the id of each descriptor that needs a person, and the reason."""

    clear: list[Proposal]
    held: list[tuple[str, LintFinding]]
    caveat: str | None = None


def accept(
    store: Store,
    pack_name: str,
    proposals: Sequence[Proposal],
    message: str | None = None,
    *,
    variant_name: str | None = None,
) -> Version:
    """Add proposals to the pack as one version. `variant_name` gives new variants another name."""
    with store.transaction():
        current = _still_waiting(Queue(store, pack_name), proposals)
        if variant_name is not None:
            if not all(proposal.whole_variant for proposal in current):
                raise WorkbenchError("only a proposed variant can be given another name")
            current = [replace(proposal, variant=variant_name.strip()) for proposal in current]
        records = [rows.dev_record(store, d) for d in dict.fromkeys(p.dev_record for p in current) if d]

        def change(pack: Pack) -> Pack:
            return replace(apply(pack, *current, by=store.author), guided_by=(*pack.guided_by, *records))

        version = store.edit(pack_name, change, message or _message(current))
        rows.set_status(store, pack_name, _parts(current), "accepted")
        for proposal in current:
            if proposal.whole_variant:  # From this version on, its renames can be followed.
                rows.set_place(store, version, proposal.id, proposal.class_name, proposal.variant)
        return version


def accept_unread(
    store: Store, pack_name: str, proposals: Sequence[Proposal], tokenizer_for: TokenizerFor
) -> tuple[Version | None, Screened]:
    """Accept in bulk, and leave waiting what lint says that a person must read."""
    queue = Queue(store, pack_name)
    current = _still_waiting(queue, proposals)
    linter = ProposalLinter(queue.pack, [*current, *queue.proposals()], tokenizer_for)
    screened = Screened([], [])
    for proposal in current:
        found = linter.findings(proposal)
        clear = []
        for part in proposal.parts:
            if grave := [finding for finding in found[part.position] if finding.rule in NEEDS_A_PERSON]:
                screened.held.append((proposal.part_id(part), grave[0]))
            else:
                clear.append(part.position)
        if clear:
            screened.clear.append(proposal.only(clear))
    version = accept(store, pack_name, screened.clear) if screened.clear else None
    return version, replace(screened, caveat=linter.caveat)


def reject(store: Store, pack_name: str, proposals: Sequence[Proposal]) -> None:
    """Take proposals out of the queue for good. Only `restore` brings them back."""
    with store.transaction():
        queue = Queue(store, pack_name)
        whole = {proposal.id: len(proposal.parts) for proposal in queue.proposals() if proposal.whole_variant}
        current = _still_waiting(queue, proposals)
        # To turn down one provider's variant is no verdict on the descriptors that another's shares with it.
        singled_out = [p for p in current if len(p.parts) != whole.get(p.id)]
        keys = {key_of(p.class_name, p.variant, text) for p in singled_out for text in p.texts}
        twins = [
            (o.proposal, o.position) for o in queue.offers if o.status == "pending" and offer_key(o) in keys
        ]
        rows.set_status(store, pack_name, [*_parts(current), *twins], "rejected")


def decided(store: Store, pack_name: str) -> list[Proposal]:
    """What was rejected, and what was accepted but is no longer in the pack in those words."""
    queue = Queue(store, pack_name)
    merged: dict[int, Proposal] = {}
    for proposal in (*queue.proposals("rejected"), *queue.proposals("accepted")):
        others = merged[proposal.id].parts if proposal.id in merged else ()
        parts = sorted((*others, *proposal.parts), key=lambda part: part.position)
        merged[proposal.id] = replace(proposal, parts=tuple(parts))
    return list(merged.values())


def restore(store: Store, pack_name: str, proposals: Sequence[Proposal]) -> None:
    """Put decided proposals back in the queue."""
    rows.set_status(store, pack_name, _parts(proposals), "pending")


def _still_waiting(queue: Queue, proposals: Sequence[Proposal]) -> list[Proposal]:
    """The proposals under today's names, unless someone else has decided on them since they were listed."""
    waiting = {proposal.id: proposal for proposal in queue.proposals()}
    current = []
    for proposal in proposals:
        now = waiting.get(proposal.id)
        if now is None or not {p.position for p in proposal.parts} <= {p.position for p in now.parts}:
            raise WorkbenchError(f"proposal {proposal.id} no longer waits for review; nothing was changed")
        current.append(replace(now, parts=proposal.parts))
    return current


def _parts(proposals: Iterable[Proposal]) -> list[tuple[int, int]]:
    return [(proposal.id, part.position) for proposal in proposals for part in proposal.parts]


def _message(proposals: Sequence[Proposal]) -> str:
    texts = [text for proposal in proposals for text in proposal.texts]
    places = [*dict.fromkeys(repr(proposal.variant or proposal.class_name) for proposal in proposals)]
    sources = [*dict.fromkeys(proposal.source for proposal in proposals)]
    what = repr(texts[0]) if len(texts) == 1 else counted(len(texts), "descriptor")
    return f"Accept {what} for {listing(places, 2)} from {listing(sources)}"
