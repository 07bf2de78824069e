"""A pack's scores on dev as a function of its weights and offsets, for each image's contenders."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from audits.arrays import Float16Array, Float32Array, Float64Array, Indices, Mask
from audits.data.labels import Labels
from audits.engine import Engine
from audits.scoring.numpy_backend import widen
from audits.scoring.prototypes import Prototypes
from audits.scoring.scores import blocks
from descriptor_store.pack import Descriptor, Pack, Variant

_RIGHT_ROWS, _RIVAL_ROWS = 16, 24
_WEIGHT_DIGITS, _OFFSET_DIGITS = 2, 4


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

    def among(self, chosen: Mask) -> "Pairs":
        kept = np.flatnonzero(chosen[self.images])
        return Pairs(self.images[kept], self.rows[kept], self.sides[kept], self.cosines[kept])


class Problem:
    """A pack and its dev images, with scores in the model's logits. Prompts of weight 0 are left out.

    A row is given by its prompts' `shares`, which sum to 1, and by its `level`, its mean score over dev.
    So a change of weights does not move the row as a whole, and the two can be held back separately.
    """

    def __init__(
        self, pack: Pack, texts: Float32Array, images: Float16Array, labels: Labels, logit_scale: float
    ) -> None:
        self.pack, self.labels, self.logit_scale = pack, labels, logit_scale
        self.prototypes = Engine.assemble(pack, texts)
        lists = [row.weights for row in pack.rows()]
        weights = np.concatenate(lists)
        self.all_texts, self.texts = texts, texts[weights > 0]
        self.prompts = Runs.by(np.repeat(np.arange(len(lists)), [*map(len, lists)])[weights > 0])
        weights = weights[weights > 0]
        self.shares: Float64Array = weights / self.prompts.sum(weights)[self.prompts.of]
        self._images = images
        self._means: Float64Array = self.logit_scale * (self.texts @ images.mean(axis=0, dtype=np.float64))
        self.levels = self._mean_scores(self.shares) + self.logit_scale * self.prototypes.offsets

    @cached_property
    def pairs(self) -> Pairs:
        images, rows, sides = _contenders(self._images, self.prototypes, self.labels)
        by_row = np.argsort(rows, kind="stable")
        bounds = np.searchsorted(rows[by_row], np.arange(len(self.prototypes) + 1))
        sizes = np.bincount(self.prompts.of)
        lines = np.concatenate([[0], np.cumsum(sizes[rows])])
        values, columns = np.empty(lines[-1], np.float32), np.empty(lines[-1], np.int32)
        for row, (first, size) in enumerate(zip(self.prompts.starts, sizes)):
            pairs, prompts = by_row[bounds[row] : bounds[row + 1]], np.arange(first, first + size)
            places = lines[pairs, None] + np.arange(size)
            # Too small a product to be worth waking BLAS's threads for.
            cosines = np.einsum("ik,jk->ij", widen(self._images[images[pairs]]), self.texts[prompts])
            values[places], columns[places] = self.logit_scale * cosines - self._means[prompts], prompts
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

    def written(self, shares: Float64Array, levels: Float64Array, classes: Mask) -> Pack:
        """The pack with these classes' numbers replaced by rounded ones. Weights average 1 in a variant."""
        sizes = np.bincount(self.prompts.of)[self.prompts.of]
        # Never 0, which would switch the descriptor off for every later tuning.
        weights = np.maximum((shares * sizes).round(_WEIGHT_DIGITS), 10.0**-_WEIGHT_DIGITS)
        rounded = weights / self.prompts.sum(weights)[self.prompts.of]
        offsets = ((levels - self._mean_scores(rounded)) / self.logit_scale).round(
            _OFFSET_DIGITS
        ) + 0.0  # Not -0.0.
        variants: list[list[Variant]] = [[] for _ in self.pack.classes]
        for row, row_weights in zip(self.pack.rows(), np.split(weights, self.prompts.starts[1:])):
            new = iter(row_weights.tolist())
            descriptors = tuple(
                Descriptor(d.text, next(new), d.origin) if d.weight else d for d in row.variant.descriptors
            )
            tuned = replace(row.variant, descriptors=descriptors, offset=float(offsets[row.index]))
            variants[row.class_index].append(tuned)
        written = (
            replace(cls, variants=tuple(variants[index])) if classes[index] else cls
            for index, cls in enumerate(self.pack.classes)
        )
        return replace(self.pack, classes=tuple(written))

    def _mean_scores(self, shares: Float64Array) -> Float64Array:
        return self.prompts.sum(self.effective(shares)[0] * self._means)


def _contenders(
    images: Float16Array, prototypes: Prototypes, labels: Labels
) -> tuple[Indices, Indices, Indices]:
    """Each image's best rows of its own classes, and of the others. The rest are too far behind to count."""
    class_count = len(prototypes.class_starts)
    found = []
    for span, block in blocks(images, prototypes):
        accepted = np.zeros((len(block), class_count), bool)
        for line, cell in enumerate(labels.cells[span].tolist()):
            accepted[line, labels.accepted[cell]] = True
        is_right = accepted[:, prototypes.classes]
        for wanted, most in ((is_right, _RIGHT_ROWS), (~is_right, _RIVAL_ROWS)):
            most = min(most, len(prototypes))
            rows = np.argpartition(np.where(wanted, -block, np.inf), most - 1, axis=1)[:, :most]
            image, rank = np.nonzero(np.take_along_axis(wanted, rows, axis=1))
            row = rows[image, rank]
            found.append(
                (image + span.start, row, np.where(is_right[image, row], -1, prototypes.classes[row]))
            )
    image, row, side = (np.concatenate(part) for part in zip(*found))
    order = np.lexsort((row, side, image))
    return image[order], row[order], side[order]
