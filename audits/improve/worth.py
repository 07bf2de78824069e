"""What each descriptor and variant is worth on dev: the images that are right only because it is there."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from audits.arrays import Float32Array, Indices
from audits.holdout.dev import DevSet, Figures, Mistake, Scored
from audits.scoring.prototypes import Prototypes, weighted_means
from audits.statistics.grouping import NO_GROUP
from descriptor_store.common.results import Result
from descriptor_store.pack import Pack
from descriptor_store.prompts import spoken

_CANDIDATES_AT_ONCE = 4096


@dataclass
class Worth:
    """Right answers with a descriptor less those without it, so a negative number is harm that it does.

    `position` and `descriptor` are None for a whole variant. The counters hold no zeros.
    """

    label: str
    variant: str | None
    position: int | None
    descriptor: str | None
    own: int = 0
    classes: Counter[str] = field(default_factory=Counter)
    groups: Counter[str] = field(default_factory=Counter)

    @property
    def others(self) -> int:
        return sum(self.classes.values())

    @property
    def net(self) -> int:
        return self.own + self.others


@dataclass(frozen=True)
class Appraisal(Result):
    """A pack on dev. With `only`, the worths and mistakes are those that concern that class."""

    only: str | None
    figures: Figures
    mistakes: list[Mistake]
    worths: list[Worth]
    notes: list[str]

    @property
    def lost(self) -> list[Mistake]:
        """The images of the class `only` that others take."""
        return [mistake for mistake in self.mistakes if mistake.label == self.only]

    @property
    def taken(self) -> list[Mistake]:
        """The images that it takes from others."""
        return [mistake for mistake in self.mistakes if mistake.taken_by == self.only]


def appraise(dev: DevSet, scored: Scored, only: str | None = None, *, with_rivals: bool = True) -> Appraisal:
    """Measure a pack, or one class. `with_rivals` adds others' descriptors that win or lose its images."""
    pack = scored.pack
    only = None if only is None else pack.classes[pack.class_index(only)].name
    mistakes = [m for m in dev.mistakes(scored) if only in (None, m.label, m.taken_by)]
    measured = measure_worth(dev, scored, None if with_rivals else only)
    worths = [worth for worth in measured if only in (None, worth.label, *worth.classes)]
    notes = [*dev.notes, *dev.match(pack)[1].notes]
    return Appraisal(only, dev.figures(scored, scored), mistakes, worths, notes)


def measure_worth(dev: DevSet, scored: Scored, only: str | None = None) -> list[Worth]:
    """The worth of every descriptor and added variant, or of those in the class `only`, in pack order."""
    pack, prototypes = scored.pack, scored.prototypes
    chosen = range(len(pack.classes)) if only is None else [pack.class_index(only)]
    worths, rows, without = _candidates(dev, scored, chosen)
    if len(prototypes) < 2 or not worths:
        return worths
    classes, labels = dev.match(pack)
    best_two = dev.matrix.topk(replace(prototypes, classes=np.arange(len(prototypes))), 2)
    was_right = labels.is_right(prototypes.classes[best_two.rows[:, 0]])

    # A row that stays the same could be rounded differently here, and so seem to win or lose a tie.
    changed = np.flatnonzero(
        [key != prototypes.identities[row] for key, row in zip(without.identities, rows)]
    )
    for first in range(0, len(changed), _CANDIDATES_AT_ONCE):
        part = changed[first : first + _CANDIDATES_AT_ONCE]
        images, columns, winners = dev.matrix.upsets(best_two, without.take(part), rows[part])
        gains = was_right[images].astype(np.int64) - labels.take(images).is_right(prototypes.classes[winners])
        for index in np.flatnonzero(gains).tolist():
            label = classes.names[labels.classes[images[index]]]
            _credit(worths[part[columns[index]]], int(gains[index]), label, dev, images[index])
    for worth in worths:
        worth.classes, worth.groups = (
            Counter({k: n for k, n in c.items() if n}) for c in (worth.classes, worth.groups)
        )
    return worths


def _credit(worth: Worth, gain: int, label: str, dev: DevSet, image: int) -> None:
    if label == worth.label:
        worth.own += gain
    else:
        worth.classes[label] += gain
    for grouping in dev.groupings:
        column = f"{grouping.title}: " if len(dev.groupings) > 1 else ""
        worth.groups[column + (grouping.names[grouping.codes[image]] or NO_GROUP)] += gain


def _candidates(
    dev: DevSet, scored: Scored, chosen: range | list[int]
) -> tuple[list[Worth], Indices, Prototypes]:
    """Each thing to leave out, the row that it belongs to, and that row without it."""
    pack, prototypes = scored.pack, scored.prototypes
    part = replace(pack, classes=tuple(pack.classes[index] for index in chosen))
    texts = dev.engine.pack_texts(part)
    bare = _bare_names(dev, part)
    worths, rows, vectors, offsets = [], [], [], []
    for part_row in part.rows():
        cls, variant, row = (
            part_row.cls,
            part_row.variant,
            prototypes.class_starts[chosen[0]] + part_row.index,
        )
        if variant.name is not None:
            worths.append(Worth(cls.name, variant.name, None, None))
            rows.append(row)
            vectors.append(prototypes.vectors[row])
            offsets.append(-np.inf)
        for position, descriptor in enumerate(variant.descriptors):
            rest = part_row.weights
            rest[position] = 0.0
            prompts, weights = (texts[part_row.prompts], rest) if any(rest) else (bare[part_row.name], [1.0])
            worths.append(Worth(cls.name, variant.name, position, descriptor.text))
            rows.append(row)
            vectors.append(weighted_means(prompts, [weights], pack.normalize)[0])
            offsets.append(variant.offset)
    row_array = np.array(rows, np.int64)
    return (
        worths,
        row_array,
        Prototypes(np.array(vectors), np.array(offsets, np.float32), prototypes.classes[row_array]),
    )


def _bare_names(dev: DevSet, pack: Pack) -> dict[str, Float32Array]:
    """The embedded names of the variants that have one descriptor: without it, the name is scored."""
    wanted = [row.name for row in pack.rows() if sum(d.weight > 0 for d in row.variant.descriptors) == 1]
    return dict(zip(wanted, dev.engine.embed_prompts([*map(spoken, wanted)])[:, None]))
