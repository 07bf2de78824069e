"""From the worst cells on dev to measured proposals. Providers see only names and descriptors."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from audits.arrays import Indices, Mask
from audits.embedding.prompts import OverlongPrompts
from audits.engine import IndistinctClasses
from audits.holdout.dev import DevSet, Scored
from audits.improve.effects import measure_flips
from audits.statistics.grouping import CROSS, Grouping
from audits.statistics.paired import wilson
from descriptor_store.authoring import questions
from descriptor_store.authoring.proposal import Proposal, apply
from descriptor_store.authoring.queue import Queued, enqueue, pending, record_effect
from descriptor_store.authoring.requests import Described, descriptors_request, drafts, variants_request
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.results import Result
from descriptor_store.history import Store, Version
from descriptor_store.pack import Pack, PackClass, Variant
from descriptor_store.prompts import spoken
from descriptor_store.providers import Provider, Request, Run, ask_all

_MOST_RIVALS = 3
_MOST_DESCRIPTORS_SHOWN = 12


@dataclass(frozen=True)
class Rival:
    """A variant of another class, and how many of a cell's images it takes."""

    label: str
    variant: str | None
    taken: int


@dataclass(frozen=True)
class WeakCell:
    """A class's dev images in one group. `nearest` is its own variant that comes closest to the misses."""

    label: str
    by: str | None
    group: str | None
    n: int
    right: int
    nearest: str | None
    rivals: list[Rival]

    @property
    def title(self) -> str:
        return f"{self.label}{CROSS}{self.group}" if self.group else self.label


@dataclass(frozen=True)
class Suggested(Result):
    """`version` is the one that was examined. `queued.proposals` are all that were measured, best first."""

    version: Version
    cells: list[WeakCell]
    run: Run[Described]
    queued: Queued
    notes: list[str]


def suggest_edits(
    store: Store,
    pack_name: str,
    dev: DevSet,
    providers: Sequence[Provider],
    *,
    cells: int = 5,
    only: str | None = None,
    hint: str | None = None,
    fresh: bool = False,
    progress: Progress = silent,
    cancel: threading.Event | None = None,
) -> Suggested:
    """Queue proposals for the worst cells, or for those of the class `only`, each with its effect on dev."""
    if cells < 1:
        raise WorkbenchError("the number of cells must be 1 or more")
    head = store.head(pack_name)
    pack = store.load(head)
    weak = weak_cells(dev, dev.score(pack), cells, only)
    requests = {request.prompt: request for cell in weak for request in _requests(pack, cell, hint)}
    run = ask_all(store, providers, [*requests.values()], fresh=fresh, progress=progress, cancel=cancel)
    # Queued first: paid replies survive a cancel, and what is measured is exactly what waits.
    queued = enqueue(store, head, drafts(pack, run.answers), guided_by=dev.record)
    if not run.cancelled:
        stale = [p for p in pending(store, pack_name) if p.effect and p.effect.version != head.number]
        waiting = [*queued.proposals, *stale]
        ranked = measure_proposals(store, pack_name, dev, waiting, progress=progress, cancel=cancel)
        queued = replace(queued, proposals=ranked)
        run.cancelled = bool(cancel and cancel.is_set())
    return Suggested(head, weak, run, queued, [*dev.notes, *dev.match(pack)[1].notes])


def weak_cells(dev: DevSet, scored: Scored, most: int, only: str | None = None) -> list[WeakCell]:
    """The cells with misses, by the top of their accuracy's interval, so 3 of 20 comes before 0 of 1."""
    pack = scored.pack
    _, labels = dev.match(pack)
    right = labels.is_right(scored.winners.classes)
    wanted = np.ones(len(right), bool) if only is None else labels.classes == pack.class_index(only)
    ranked = []
    singles: list[Grouping | None] = [by for by in dev.groupings if len(by.columns) == 1]
    for grouping in singles or [None]:
        names = grouping.names if grouping else [None]
        codes = labels.classes * len(names) + (grouping.codes if grouping else 0)
        n, hits = np.bincount(codes), np.bincount(codes, right)
        for cell in np.unique(codes[wanted & ~right]).tolist():
            group = names[cell % len(names)]
            by = grouping.title if grouping and group else None
            ranked.append((wilson(hits[cell], n[cell])[1], cell // len(names), by, group, codes, cell))
    found: dict[bytes, WeakCell] = {}
    for _, label, by, group, codes, cell in sorted(ranked, key=lambda item: item[0]):
        if len(found) == most:
            break
        members = np.flatnonzero(codes == cell)  # Two columns can pick out the same images.
        found.setdefault(members.tobytes(), _weak_cell(dev, scored, label, by, group, members, right))
    return list(found.values())


def _weak_cell(
    dev: DevSet, scored: Scored, label: int, by: str | None, group: str | None, members: Indices, right: Mask
) -> WeakCell:
    cls, rows = scored.pack.classes[label], scored.pack.rows()
    missed = members[~right[members]]
    variants = scored.prototypes.take(np.flatnonzero(scored.prototypes.classes == label))
    nearest = cls.variants[np.bincount(dev.matrix.take(missed).top1(variants).rows).argmax()]
    takers = Counter(np.sort(scored.winners.rows[missed]).tolist()).most_common(_MOST_RIVALS)
    rivals = [Rival(rows[row].cls.name, rows[row].variant.name, taken) for row, taken in takers]
    return WeakCell(cls.name, by, group, len(members), len(members) - len(missed), nearest.name, rivals)


def measure_proposals(
    store: Store,
    pack_name: str,
    dev: DevSet,
    proposals: Sequence[Proposal],
    *,
    progress: Progress = silent,
    cancel: threading.Event | None = None,
) -> list[Proposal]:
    """Score waiting proposals on the latest version, keep their effects, and return them ranked.

    One that is too long for the model stays unmeasured, as do those that `cancel` comes before.
    """
    ids = {proposal.id for proposal in proposals}
    with store.read():
        head = store.head(pack_name)
        current = [proposal for proposal in pending(store, pack_name) if proposal.id in ids]
    scored = dev.score(store.load(head))
    with suppress(OverlongPrompts):  # One batch is far quicker than a call for each proposal.
        dev.engine.pack_texts(apply(scored.pack, *current))
    for done, proposal in enumerate(current, start=1):
        if cancel and cancel.is_set():
            break
        with suppress(OverlongPrompts, IndistinctClasses):
            effect = measure_flips(dev, scored, apply(scored.pack, proposal)).effect(head.number)
            record_effect(store, pack_name, proposal, effect, dev.record)
        progress("Scoring proposals on dev", done, len(current))
    return [proposal for proposal in pending(store, pack_name) if proposal.id in ids]


def _requests(pack: Pack, cell: WeakCell, hint: str | None) -> Iterator[Request[Described]]:
    """New variants for the cell, and descriptors that tell its class and its main rival apart, both ways."""

    def find(label: str, variant: str | None) -> tuple[PackClass, Variant]:
        cls = pack.classes[pack.class_index(label)]
        found = cls.variants[cls.variant_index(variant)]
        return cls, cls.variants[0] if cls.is_caption(found) else found  # A caption is no kind of thing.

    own = find(cell.label, cell.nearest)
    rivals = [find(rival.label, rival.variant) for rival in cell.rivals]
    cls, name = own[0], spoken(cell.label)
    domain = questions.domain_line(hint)
    whose = f" for this group ({cell.by}: {cell.group})" if cell.group else ""
    others = "; ".join(
        spoken(variant.name or "") for variant in cls.variants[1:] if not cls.is_caption(variant)
    )
    prompt = questions.joined(
        f"An image classifier recognises {described(*own)}.",
        f"It has these variants of the category: {others}." if others else "",
        f'It misses photos of "{name}"{whose}, and takes them for '
        f"{', or for '.join(described(*rival) for rival in rivals)}.",
        domain,
        f'Give up to 3 new variants: ways that "{name}" looks{whose} which those features miss. '
        f'Name each by its kind and the category, as in "KIND {name}", and give it 3 to 6 descriptors '
        f"that set it apart from what it is taken for. Avoid caricature. {questions.style(pack)}",
        questions.VARIANTS_FORM,
    )
    yield variants_request(cell.title, prompt, cls, rivals=[variant for _, variant in rivals])

    for (cls, variant), (other_class, other) in ((own, rivals[0]), (rivals[0], own)):
        subject, unlike = spoken(variant.name or cls.name), spoken(other.name or other_class.name)
        prompt = questions.joined(
            f"An image classifier confuses {described(cls, variant)} with {described(other_class, other)}.",
            domain,
            f'List 3 to 6 new descriptors of "{subject}" that a photo of "{unlike}" would not show. '
            f"Say what is there, never what is absent. {questions.style(pack)}",
            questions.DESCRIPTORS_FORM,
        )
        yield descriptors_request(subject, prompt, cls, variant.name, rivals=[other])


def described(cls: PackClass, variant: Variant) -> str:
    heaviest = sorted(variant.descriptors, key=lambda d: -d.weight)[:_MOST_DESCRIPTORS_SHOWN]
    features = "; ".join(descriptor.text for descriptor in heaviest if descriptor.weight)
    return f'"{spoken(variant.name or cls.name)}" (known by {features or "its name alone"})'
