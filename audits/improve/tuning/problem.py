"""A pack's scores on dev as a function of its weights and offsets, for each image's contenders."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from audits.arrays import Float64Array, Indices
from audits.engine import Engine
from audits.improve.tuning.lesson import Lesson
from audits.improve.tuning.numbers import offset_key, rounded_offset, weight_keys
from audits.scoring.numpy_backend import widen
from audits.scoring.prototypes import Prototypes
from descriptor_store.pack import Descriptor, Pack, PackRow, Variant

_RIGHT_ROWS, _RIVAL_ROWS = 16, 24
_WEIGHT_DIGITS = 2


@dataclass(frozen=True)
class Runs:
    """Consecutive runs of an array. `of` gives each element's run."""

    starts: Indices
    of: Indices

    @classmethod
    def by(cls, keys: Indices) -> "Runs":
        is_first = np.concatenate([[True], keys[1:] != keys[:-1]])
        return cls(np.flatnonzero(is_first), np.cumsum(is_first) - 1)

    def sum(self, values: Float64Array) -> Float64Array:
        return np.bincount(self.of, values).astype(np.float64, copy=False)

    def soft_max(self, values: Float64Array, sharpness: float = 1.0) -> tuple[Float64Array, Float64Array]:
        """Each run's smooth maximum, and each element's share in it, which is also the gradient."""
        top = np.maximum.reduceat(values, self.starts)
        powers = np.exp(sharpness * (values - top[self.of]))
        totals = self.sum(powers)
        return top + np.log(totals) / sharpness, powers / totals[self.of]


@dataclass(frozen=True)
class Pairs:
    """Images with the prototype rows that could win them, by image and then by side.

    A side is a rival class, or all the classes that the image's label accepts, which come first.
    `cosines` has a line for each pair and a column for each prompt, less the prompt's mean over dev.
    """

    images: Indices
    rows: Indices
    sides: Indices
    cosines: sparse.csr_array


class Problem:
    """A pack and its dev images, with scores in the model's logits. Prompts of weight 0 are left out.

    A row is given by its prompts' `shares`, which sum to 1, and by its `level`, its mean score over dev.
    So a change of weights does not move the row as a whole, and the two can be held back separately.
    """

    def __init__(self, pack: Pack, lesson: Lesson) -> None:
        self.pack, self.lesson, self.logit_scale = pack, lesson, lesson.engine.model.logit_scale
        texts, images, rows = lesson.engine.pack_texts(pack), lesson.vectors, pack.rows()
        self.prototypes = Engine.assemble(pack, texts)
        lists = [row.weights for row in rows]
        weights = np.concatenate(lists)
        self.texts = texts[weights > 0]
        is_unseen = ~lesson.seen[self.prototypes.classes]
        self.held_offsets = is_unseen | [offset_key(row) in lesson.held for row in rows]
        held = [key in lesson.held for row in rows for key in weight_keys(row) or [offset_key(row)]]
        self.prompts = Runs.by(np.repeat(np.arange(len(lists)), [*map(len, lists)])[weights > 0])
        self.held_weights = np.array(held)[weights > 0] | is_unseen[self.prompts.of]
        weights = weights[weights > 0]
        self._totals = self.prompts.sum(weights)[self.prompts.of]
        self.shares: Float64Array = weights / self._totals
        self.means: Float64Array = self.logit_scale * (self.texts @ images.mean(axis=0, dtype=np.float64))
        self.levels = self.mean_scores(self.shares) + self.logit_scale * self.prototypes.offsets

    @cached_property
    def pairs(self) -> Pairs:
        images, rows, sides = _contenders(self.lesson, self.prototypes)
        by_row = np.argsort(rows, kind="stable")
        bounds = np.searchsorted(rows[by_row], np.arange(len(self.prototypes) + 1))
        sizes = np.bincount(self.prompts.of)
        lines = np.concatenate([[0], np.cumsum(sizes[rows])])
        values, columns = np.empty(lines[-1], np.float32), np.empty(lines[-1], np.int32)
        for row, (first, size) in enumerate(zip(self.prompts.starts, sizes)):
            pairs, prompts = by_row[bounds[row] : bounds[row + 1]], np.arange(first, first + size)
            places = lines[pairs, None] + np.arange(size)
            # Too small a product to be worth waking BLAS's threads for.
            cosines = np.einsum("ik,jk->ij", widen(self.lesson.vectors[images[pairs]]), self.texts[prompts])
            values[places], columns[places] = self.logit_scale * cosines - self.means[prompts], prompts
        matrix = sparse.csr_array((values, columns, lines), shape=(len(rows), len(self.texts)))
        return Pairs(images, rows, sides, matrix)

    def effective(self, shares: Float64Array) -> tuple[Float64Array, Float64Array | None]:
        """Each prompt's factor in its prototype and, if the pack normalises, its cosine with it."""
        if not self.pack.normalize:
            return shares, None
        lines = np.append(self.prompts.starts, len(shares))
        means = sparse.csr_array((shares.astype(np.float32), np.arange(len(shares)), lines)) @ self.texts
        lengths = np.linalg.norm(means, axis=1)[self.prompts.of]
        return shares / lengths, np.einsum("ij,ij->i", self.texts, means[self.prompts.of]) / lengths

    def scores(self, pairs: Pairs, effective: Float64Array, levels: Float64Array) -> Float64Array:
        return np.asarray(pairs.cosines @ effective.astype(np.float32) + levels[pairs.rows])

    def written(self, shares: Float64Array, levels: Float64Array) -> Pack:
        """The pack with these numbers, rounded. A variant's weights keep their sum, and held numbers stay."""
        # Never 0, which would switch the descriptor off for every later tuning.
        weights = np.maximum((shares * self._totals).round(_WEIGHT_DIGITS), 10.0**-_WEIGHT_DIGITS)
        rounded = weights / self.prompts.sum(weights)[self.prompts.of]
        offsets = (levels - self.mean_scores(rounded)) / self.logit_scale
        numbers = zip(weights.tolist(), self.held_weights.tolist())

        def weighted(descriptor: Descriptor) -> Descriptor:
            weight, is_held = next(numbers) if descriptor.weight else (0.0, True)
            return descriptor if is_held else Descriptor(descriptor.text, weight, descriptor.origin)

        def fitted(row: PackRow) -> Variant:
            if not row.variant.descriptors:
                next(numbers)  # Its bare name is a prompt without a weight.
            is_held = self.held_offsets[row.index]
            offset = row.variant.offset if is_held else rounded_offset(offsets[row.index])
            return Variant(row.variant.name, tuple(map(weighted, row.variant.descriptors)), offset)

        return self.pack.map_rows(fitted)

    def mean_scores(self, shares: Float64Array) -> Float64Array:
        return self.prompts.sum(self.effective(shares)[0] * self.means)


def _contenders(lesson: Lesson, prototypes: Prototypes) -> tuple[Indices, Indices, Indices]:
    """Each image's best rows of its own classes, and of the others. The rest are too far behind to count.

    A protected class is no rival: it will rise with any fit that beats it.
    """
    found, competes = [], ~lesson.protected[prototypes.classes]
    for span, block, is_right in lesson.blocks(prototypes):
        for wanted, most in ((is_right, _RIGHT_ROWS), (~is_right & competes, _RIVAL_ROWS)):
            most = min(most, len(prototypes))
            rows = np.argpartition(np.where(wanted, -block, np.inf), most - 1, axis=1)[:, :most]
            image, rank = np.nonzero(np.take_along_axis(wanted, rows, axis=1))
            row = rows[image, rank]
            side = np.where(is_right[image, row], -1, prototypes.classes[row])
            found.append((image + span.start, row, side))
    image, row, side = (np.concatenate(part) for part in zip(*found))
    order = np.lexsort((row, side, image))
    return image[order], row[order], side[order]
