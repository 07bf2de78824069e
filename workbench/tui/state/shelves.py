"""Sets of images to browse, with their explanations. This brings in NumPy, so only jobs import it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from audits.arrays import Indices, Mask
from audits.compare.findings import Audit
from audits.holdout.collection import Collection
from audits.images.batches import picture_of
from audits.predict.explain import Explanation, explain_vectors
from audits.predict.search import search_collection
from audits.reports.audit.examples import browsable
from audits.reports.explain import sentences
from audits.statistics.paired import BROKEN, FIXED, RIGHT, WRONG
from audits.statistics.rows import Row, cell_name
from descriptor_store.common.errors import located
from descriptor_store.pack import Pack
from descriptor_store.refs import Resolved
from workbench.tui.state.bench import Bench, Reading

_KINDS = {BROKEN: "broken", FIXED: "fixed", WRONG: "wrong", RIGHT: "right"}
_SEARCH_HITS = 100


@dataclass(frozen=True, slots=True)
class Card:
    """One image. `said` holds the predictions before and after; a search has a `score` instead."""

    row: int
    kind: str
    path: str
    label: str | None
    said: tuple[str, str] | None = None
    score: float | None = None
    is_holdout: bool = False


@dataclass(frozen=True)
class Shelf:
    """`holdout` stays out of sight until the user asks for it. `sides` are the packs that can explain."""

    title: str
    collection: Collection
    sides: tuple[Resolved, ...]
    cards: list[Card]
    holdout: list[Card] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    searched_for: str | None = None
    scope: str = "Dev images"

    def picture(self, card: Card) -> Image.Image:
        with located(card.path):
            return picture_of(
                self.collection.data.sources[card.row], self.collection.images.digests[card.row]
            )

    def groups(self, card: Card) -> list[str]:
        singles = [own for own in self.collection.groupings if len(own.columns) == 1]
        return [name for own in singles if (name := own.names[own.codes[card.row]])]

    def explain(self, card: Card, pack: Pack) -> Explanation:
        """A wrong image is set against its label, and a right one against the other version's mistake."""
        vectors, engine = self.collection.images.vectors[[card.row]], self.collection.engine
        [plain] = explain_vectors(engine, pack, vectors)
        wanted = [self.searched_for, card.label, *(card.said or ())]
        rivals = [name for name in wanted if name in pack.class_names and name != plain.winner.label]
        return explain_vectors(engine, pack, vectors, rivals[:1])[0] if rivals else plain


def of_reading(reading: Reading, row: Row) -> Shelf:
    """The dev images behind one of the live figures, against the reference."""
    dev, figures, sides = reading.dev, reading.total, (reading.reference, reading.now)
    chosen = np.flatnonzero(_members(dev.collection, dev.rows, figures.labels, figures.class_names, row))
    before, after = (
        _names(side.scored.pack.class_names, side.scored.winners.classes[chosen]) for side in sides
    )
    labels = _names(figures.class_names, figures.labels[chosen])
    cards = _cards(dev.collection, dev.rows[chosen], figures.outcome[chosen], labels, before, after)
    return Shelf(_title(row), dev.collection, tuple(side.source for side in sides), cards)


def of_audit(audit: Audit, sides: tuple[Resolved, Resolved], row: Row) -> Shelf:
    images, names = audit.images, audit.images.classes.names
    every = np.arange(len(images.outcome))
    members = _members(images.collection, every, images.labels.classes, names, row)
    dev = browsable(audit, open_holdout=False)

    def cards(mask: Mask, is_holdout: bool) -> list[Card]:
        rows = np.flatnonzero(mask & members)
        named = (_names(names, own[rows]) for own in (images.labels.classes, images.before, images.after))
        return _cards(images.collection, rows, images.outcome[rows], *named, is_holdout=is_holdout)

    return Shelf(_title(row), images.collection, sides, cards(dev, False), cards(images.audited & ~dev, True))


def of_search(bench: Bench, current: Resolved, name: str, descriptors: Sequence[str]) -> Shelf:
    """Labelled data is searched on its dev side only; unlabelled data has no holdout to protect."""
    pack = current.pack
    mask = bench.dev(pack).mask if bench.has_labels(pack) else None
    found = search_collection(bench.collection, pack, name, descriptors, top=_SEARCH_HITS, mask=mask)
    kinds = {True: "match", False: "other", None: "unlabelled"}
    cards = [Card(hit.row, kinds[hit.is_match], hit.path, hit.label, score=hit.score) for hit in found.hits]
    notes = [*sentences.precision_lines(found), *found.notes]
    title = sentences.search_heading(found)
    scope = "Images" if mask is None else "Dev images"
    return Shelf(title, bench.collection, (current,), cards, [], notes, found.name, scope)


def _title(row: Row) -> str:
    if row.by is None:
        return row.label or "Overall"
    return row.title if row.label is None else cell_name(row.label, row.group)


def _members(collection: Collection, rows: Indices, labels: Indices, names: list[str], row: Row) -> Mask:
    members = np.ones(len(rows), bool)
    if row.label is not None:
        members &= labels == names.index(row.label)
    for grouping in collection.groupings:
        if grouping.title == row.by:
            members &= grouping.codes[rows] == grouping.names.index(row.group)
    return members


def _names(names: list[str], indices: Indices) -> list[str]:
    return [names[index] for index in indices.tolist()]


def _cards(
    collection: Collection, rows: Indices, outcomes: Indices, *named: list[str], is_holdout: bool = False
) -> list[Card]:
    """`named` are the labels, and the predictions before and after. Broken images come first."""
    cards = [
        Card(row, _KINDS[outcome], collection.data.paths[row], label, (before, after), None, is_holdout)
        for row, outcome, label, before, after in zip(rows.tolist(), outcomes.tolist(), *named)
    ]
    order = {kind: position for position, kind in enumerate(_KINDS.values())}
    return sorted(cards, key=lambda card: order[card.kind])
