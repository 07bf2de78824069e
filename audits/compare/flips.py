"""The images whose prediction an edit changes. Only they can be fixed or broken, and need labels."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from audits.arrays import Indices, Mask, distinct
from audits.compare.notes import guidance_notes
from audits.compare.predictions import Named, Side, paired_classes
from audits.data.labels import Labels
from audits.holdout.split import guiding_mask
from audits.images.copies import digest_words
from audits.statistics.grouping import NO_GROUP
from audits.statistics.paired import BROKEN, FIXED, WRONG, outcomes
from audits.statistics.rows import Finding, Interval, Outcomes, Row, judge
from audits.statistics.verdict import MOST_SKIPPED, Word
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.results import Result
from descriptor_store.common.text import counted, listing
from descriptor_store.pack_json import pack_hash

CANNOT_GIVE = (
    "Without the other images' labels there are no accuracies, no rows for classes and no worst group. "
    "So a class may have paid for a gain unseen, and the verdict is never `improved`: `audit` gives that."
)


@dataclass(frozen=True)
class FlipRow:
    """All images, or a group's. The fields from `fixed` on are an audit's, and are None without labels."""

    name: str | None
    by: str | None
    n: int
    skipped: int
    changed: int
    fixed: int | None = None
    broken: int | None = None
    change: float | None = None
    change_interval: Interval | None = None
    p: float | None = None
    p_holm: float | None = None
    finding: Finding | None = None

    @property
    def title(self) -> str:
        return self.name or NO_GROUP


@dataclass(frozen=True)
class Move:
    """How many images went from one class to another: in one group, or in all if `by` is None."""

    before: str
    after: str
    by: str | None
    group: str | None
    n: int


@dataclass(frozen=True)
class Flipped(Result):
    """What an edit changed. It has a `verdict` once every flip has a label, and it names no flipped image."""

    verdict: Word | None
    overall: FlipRow
    groups: list[FlipRow]
    moves: list[Move]
    left_out: int
    skipped: list[dict[str, str]]
    notes: list[str]
    before: Named
    after: Named

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Changes:
    """What two packs predict for each image of a collection that needs no labels."""

    def __init__(self, before: Side, after: Side) -> None:
        self.sides, self.collection = (before, after), after.collection
        packs = before.source.pack, after.source.pack
        self.classes, notes = paired_classes(*packs)
        self.before, self.after = self.classes.of_before[before.winners().classes], after.winners().classes
        self.readable: Mask = before.collection.images.readable & after.collection.images.readable
        records = [record for pack in packs for record in pack.guided_by]
        self.guided: Mask = guiding_mask(self.collection, records) & self.readable
        self.notes = [*self.collection.notes, *notes, *guidance_notes(packs, self.guided)]
        if not (self.readable & ~self.guided).any():
            raise WorkbenchError(f"{self.collection.data.origin}: every image guided one of these packs")

    @cached_property
    def flipped(self) -> Mask:
        return np.asarray((self.before != self.after) & self.readable & ~self.guided)


def count_flips(changes: Changes) -> Flipped:
    """The counts that need no labels."""
    rows = _rows(changes, ~changes.guided, None)
    before, after = (Named(side.source.label, pack_hash(side.source.pack)) for side in changes.sides)
    notes = list(changes.notes)
    files = digest_words(changes.collection.images.digests[changes.flipped])
    if repeats := len(files) - len(distinct(files)):
        notes.append(f"{counted(repeats, 'flip repeats', 'flips repeat')} a file; each counts as an image.")
    if changes.collection.data.label_columns:
        notes.append("The data's own labels are not used here. If every image has one, `audit` says more.")
    thinned = [row.title for row in rows if row.skipped > MOST_SKIPPED * (row.n + row.skipped)]
    if thinned:
        notes.append(f"Over {MOST_SKIPPED:.0%} of the images were skipped in: {listing(thinned, 10)}.")
    without_flips: Word = "inconclusive" if thinned else "unchanged"
    return Flipped(
        verdict=None if changes.flipped.any() else without_flips,
        overall=rows[0],
        groups=rows[1:],
        moves=_moves(changes),
        left_out=int(changes.guided.sum()),
        skipped=changes.collection.skipped,
        notes=notes,
        before=before,
        after=after,
    )


def conclude(changes: Changes, labels: Labels) -> Flipped:
    """The counts with an audit's figures. `labels` are the flips', with -1 for a label that is no class."""
    classes, counts = changes.classes, count_flips(changes)
    # Right both times and wrong both times enter no change and no test, so either stands for the rest.
    outcome = np.full(len(changes.flipped), WRONG)
    outcome[changes.flipped] = outcomes(
        labels.is_right(changes.before[changes.flipped]), labels.is_right(changes.after[changes.flipped])
    )
    apart = np.zeros_like(changes.flipped)
    apart[changes.flipped] = (labels.classes >= 0) & ~classes.in_both[labels.classes]
    rows = _rows(changes, ~changes.guided & ~apart, outcome)
    notes = [*counts.notes, *labels.notes]
    if not classes.in_both.all():
        names = listing([repr(classes.names[index]) for index in np.flatnonzero(~classes.in_both)])
        gains, losses = (int((apart & (outcome == kind)).sum()) for kind in (FIXED, BROKEN))
        notes.append(
            f"Only one pack has {names}. As in an audit, flips with such a label count for neither pack: "
            f"{int(apart.sum()):,}, of which {gains:,} became right and {losses:,} wrong. An audit also "
            "leaves out such images that did not flip, so its n may be smaller and its change larger."
        )
    is_harmed = any(row.finding == "lost" for row in rows)
    verdict = counts.verdict or ("harmed" if is_harmed else "inconclusive")
    return replace(counts, verdict=verdict, overall=rows[0], groups=rows[1:], notes=notes)


def _rows(changes: Changes, chosen: Mask, outcome: Indices | None) -> list[FlipRow]:
    """The whole, then the groups. Without outcomes, the rows have only counts."""
    collection, kept = changes.collection, np.flatnonzero(chosen)

    def tallied(outcomes: Indices, clusters: Indices | None) -> list[Row]:
        marked = np.where(changes.readable, outcomes, -1)
        images = Outcomes(marked[kept], None if clusters is None else clusters[kept])
        overall = images.rows(np.zeros_like(kept), ["all"])
        judge(overall)
        return overall + judge([row for by in collection.groupings for row in images.groups(by.take(kept))])

    as_if_fixed = tallied(np.where(changes.flipped, FIXED, WRONG), None)
    counts = [FlipRow(row.name, row.by, row.n, row.skipped, changed=row.fixed) for row in as_if_fixed]
    if outcome is None:
        return counts
    return [
        replace(
            count,
            fixed=row.fixed,
            broken=row.broken,
            change=row.change,
            change_interval=row.change_interval,
            p=row.p,
            p_holm=row.p_holm,
            finding=row.finding,
        )
        for count, row in zip(counts, tallied(outcome, collection.clusters))
    ]


def _moves(changes: Changes) -> list[Move]:
    """The moves of all images, then those of each grouping; in each, the largest first."""
    names, rows = changes.classes.names, np.flatnonzero(changes.flipped)
    pairs = [(names[old], names[new]) for old, new in zip(changes.before[rows], changes.after[rows])]
    moves = [Move(old, new, None, None, n) for (old, new), n in Counter(pairs).most_common()]
    for by in changes.collection.groupings:
        found = Counter(zip(pairs, by.codes[rows].tolist())).most_common()
        moves += [Move(old, new, by.title, by.names[code], n) for ((old, new), code), n in found]
    return moves
