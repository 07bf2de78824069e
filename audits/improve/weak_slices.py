"""Slices as people meet them: the weakest on dev, and as a grouping of an audit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from audits.arrays import Float16Array, Indices
from audits.data.labels import Classes, match_labels
from audits.engine import Engine
from audits.holdout.collection import Collection
from audits.holdout.dev import DevSet, Scored
from audits.improve.naming import Namer, Word, name_of
from audits.improve.slices import SMALLEST, Slice, find_slices, slices_across, slices_within
from audits.improve.vocabulary import Vocabulary
from audits.statistics.grouping import Grouping
from audits.statistics.paired import outcomes
from audits.statistics.rows import Interval, Outcomes
from descriptor_store.common.progress import silent
from descriptor_store.common.results import Result
from descriptor_store.common.text import counted

CAVEAT = (
    "A slice is images that look alike to the model, and its name is the model's guess at what they show. "
    "It is never a claim about who someone is."
)
_ACROSS = "across classes"
_QUICK_IMAGES = 1000
_AUDIT_SIZE = 40
_MOST_IN_AN_AUDIT = 100


@dataclass(frozen=True)
class NamedSlice:
    """Look-alike dev images, and how a pack does on them. The most typical image is first."""

    name: str
    label: str | None  # None for a slice across classes.
    n: int
    correct: int
    interval: Interval
    taken_by: dict[str, int]  # The classes that its wrong images go to, the greediest first.
    words: list[Word]
    paths: list[str]
    predictions: list[str]
    right: list[bool]
    rows: list[int]  # Of the data set.

    @property
    def accuracy(self) -> float:
        return self.correct / self.n

    @property
    def title(self) -> str:
        return _title(self.label, self.name)

    def to_json(self) -> dict[str, Any]:
        fields = {key: value for key, value in asdict(self).items() if key != "rows"}
        return fields | {"interval": list(self.interval), "accuracy": self.accuracy}


@dataclass(frozen=True)
class WeakSlices(Result):
    """A pack's slices, the weakest first. `n` and `correct` count all dev images."""

    slices: list[NamedSlice]
    n: int
    correct: int
    notes: list[str]

    @property
    def weak(self) -> list[NamedSlice]:
        """The slices that do worse than dev as a whole."""
        return [found for found in self.slices if found.correct * self.n < self.correct * found.n]

    def to_json(self) -> list[dict[str, Any]]:
        return [found.to_json() for found in self.slices]


def rank_slices(dev: DevSet, scored: Scored, vocabulary: Vocabulary) -> WeakSlices:
    """Find the slices of dev, guided by this pack's errors, and name and measure each."""
    classes, labels = dev.match(scored.pack)
    predicted, names = scored.winners.classes, classes.names
    right = labels.is_right(predicted)
    # Progress is also where the app pauses a long search, to leave the processor to an edit.
    progress = dev.engine.progress if len(right) > _QUICK_IMAGES else silent
    every = find_slices(dev.vectors, labels.classes, right, progress)
    large = [found for found in every if len(found.members) >= SMALLEST]
    namer = Namer(dev.engine, vocabulary, dev.vectors, labels.classes, names)
    words = []
    for found in large:
        words.append(namer.words(found))
        progress("Naming slices", len(words), len(large))
    ranked = []
    for found, said, name in zip(large, words, _distinct(large, [*map(name_of, words)])):
        members, rows = found.members, dev.rows[found.members].tolist()
        clusters = None if dev.clusters is None else dev.clusters[members]
        images = Outcomes(outcomes(right[members], right[members]), clusters)
        [figures] = images.rows(np.zeros_like(members), [name])
        assert figures.interval_after
        takers = Counter(names[index] for index in np.sort(predicted[members[~right[members]]]))
        ranked.append(
            NamedSlice(
                name=name,
                label=None if found.label is None else names[found.label],
                n=figures.n,
                correct=figures.correct_after,
                interval=figures.interval_after,
                taken_by=dict(takers.most_common()),
                words=said,
                paths=[dev.collection.data.paths[row] for row in rows],
                predictions=[names[index] for index in predicted[members]],
                right=right[members].tolist(),
                rows=rows,
            )
        )
    ranked.sort(key=lambda found: (found.accuracy, -found.n, found.title))
    notes = list(dev.notes)
    if small := sum(len(found.members) < SMALLEST for found in every):
        have = counted(small, "class has", "classes have")
        notes.append(f"{have} under {SMALLEST} dev images, which is too few for a slice within a class.")
    return WeakSlices(ranked, len(right), int(right.sum()), notes)


def slice_grouping(engine: Engine, collection: Collection, classes: Classes) -> Grouping:
    """Slices of the whole collection, as a grouping. No pack's predictions have a part in them.

    Large classes are cut up, and the images of all other classes are grouped across classes.
    """
    rows = np.flatnonzero(collection.images.readable)
    vectors, known = collection.images.vectors[rows], match_labels(collection.data, classes).classes[rows]
    found = _partition(vectors, known)
    namer = Namer(engine, Vocabulary.embed(engine), vectors, known, classes.names)
    names = _distinct(found, [name_of(namer.words(part)) for part in found])
    titles = [
        _title(None if part.label is None else classes.names[part.label], name)
        for part, name in zip(found, names)
    ]
    codes = np.full(len(collection.data), len(found))
    for code, part in enumerate(found):
        codes[rows[part.members]] = code
    column = "slice"
    while collection.data.table.find(column):
        column = f"found {column}"
    note = CAVEAT if found else "There are too few images to find slices in."
    return Grouping((column,), [*titles, None], codes, (note,))


def _partition(vectors: Float16Array, labels: Indices) -> list[Slice]:
    """Slices that share no image. They are larger than on dev, since each must carry a test."""
    size = max(_AUDIT_SIZE, len(labels) // _MOST_IN_AN_AUDIT)
    sizes = np.bincount(labels)
    within = slices_within(vectors, labels, size=size)
    cut = [part for part in within if len(part.members) < sizes[labels[part.members[0]]]]
    rest = np.flatnonzero(~np.isin(labels, [labels[part.members[0]] for part in cut]))
    across = slices_across(vectors[rest], labels[rest], size=size)
    return [*cut, *(replace(part, members=rest[part.members]) for part in across)]


def _distinct(slices: Sequence[Slice], names: Sequence[str]) -> list[str]:
    """The names, with a number on each that an earlier slice of the same class has."""
    seen: Counter[tuple[int | None, str]] = Counter()
    distinct = []
    for found, name in zip(slices, names):
        seen[found.label, name] += 1
        times = seen[found.label, name]
        distinct.append(name if times == 1 else f"{name} ({times})")
    return distinct


def _title(label: str | None, name: str) -> str:
    return f"{_ACROSS if label is None else label}: {name}"
