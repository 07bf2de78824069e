"""One fit: a smooth count of dev mistakes, plus a pull toward the pack as it was."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from audits.arrays import Float64Array, Indices, Mask
from audits.data.labels import Labels
from audits.improve.tuning.problem import Problem, Runs
from descriptor_store.pack import Pack

# How closely the smooth maxima follow the true ones: over a class's variants, and over an image's rivals.
_VARIANT_SHARPNESS, _RIVAL_SHARPNESS = 4.0, 2.0
# A class without dev images has nothing to speak for it, so only a clear win of its counts as a mistake.
_UNSEEN_ALLOWANCE = 0.5
# A class with k groups counts as k to this power classes. At 1, the classes without groups pay for it.
_GROUPS_POWER = 0.75
_SMALLEST_CELL = 5
_DESCENT = {"maxiter": 120, "ftol": 1e-5}


@dataclass(frozen=True)
class Setting:
    """The constants of one fit's loss.

    An image's loss is (1 - p**`cap`) / `cap`, so one that cannot be won stops pulling.
    p is its class's softmax share at `sharpness`, after giving the rivals a start of `margin` logits.
    The pulls are on the descriptors' weights, on each variant's level and on each class's.
    """

    name: str
    sharpness: float
    margin: float
    cap: float
    weight_pull: float
    variant_pull: float
    class_pull: float


SETTINGS = (
    Setting("gentle", 1.0, 0.5, 0.3, 0.1, 1.0, 1.0),
    Setting("moderate", 1.0, 0.5, 0.3, 0.1, 0.3, 0.1),
    Setting("close", 2.0, 0.0, 0.5, 0.1, 0.3, 0.03),
)


def importance(labels: Indices, groups: Indices) -> Float64Array:
    """How much each image counts, with a mean of 1. A class's groups count alike, whatever their size."""
    cells, position, sizes = np.unique(
        np.stack([labels, groups], axis=1), axis=0, return_inverse=True, return_counts=True
    )
    groups_in_class = np.bincount(cells[:, 0])[labels]
    weights = groups_in_class ** (_GROUPS_POWER - 1) / np.maximum(sizes[position.ravel()], _SMALLEST_CELL)
    return np.asarray(weights / weights.mean())


class Objective:
    """The loss on some dev images, over log weights, variants' levels and classes' levels, all from 0.

    Classes that none of the images has keep their numbers. The rest, as a whole, may not rise or fall
    against those: the mean score of an image's best wrong class stays put, since that is what an image
    of a class without dev images has to beat.
    """

    def __init__(self, problem: Problem, chosen: Mask, groups: Indices) -> None:
        self._problem = problem
        self._row_classes = problem.prototypes.classes
        labels = problem.labels.classes[chosen]
        self.seen = seen_classes(problem.labels.take(np.flatnonzero(chosen)), len(problem.pack.classes))
        self._pairs = pairs = problem.pairs.among(chosen)
        self._sides = Runs.by(pairs.images * (len(self.seen) + 1) + pairs.sides + 1)
        self._images = Runs.by(pairs.images[self._sides.starts])
        side = pairs.sides[self._sides.starts]
        self._is_right, self._is_unseen = side < 0, (side >= 0) & ~self.seen[side]
        self._importance = importance(labels, groups[chosen])
        self._per_class = 1 / np.bincount(labels)[labels] / len(np.unique(labels))
        rows = self.seen[self._row_classes]
        self._free = np.concatenate([rows[problem.prompts.of], rows, self.seen])
        self._prompt_counts = np.bincount(problem.prompts.of)[problem.prompts.of]
        self.start = np.zeros(len(self._free))
        self._rivalry_before = self._rivalry(self._side_scores(problem.shares, problem.levels))[0]

    def fit(self, setting: Setting, check: Callable[[], object] = lambda: None) -> Pack:
        """The pack at a local minimum of the loss. `check` is called at every step, and may raise."""
        from scipy.optimize import minimize

        def loss(point: Float64Array) -> tuple[float, Float64Array]:
            check()
            return self.loss(point, setting)

        # Each step would wake BLAS's threads for a tiny product, which is slow on a busy machine.
        with threadpool_limits(1, "blas"):
            best = minimize(loss, self.start, jac=True, method="L-BFGS-B", options=_DESCENT).x
        shares, levels = self.numbers(best)
        if not self.seen.all():
            levels -= self._rivalry(self._side_scores(shares, levels))[0] - self._rivalry_before
        return self._problem.written(shares, levels, self.seen)

    def numbers(self, point: Float64Array) -> tuple[Float64Array, Float64Array]:
        """The prompts' shares and the rows' levels."""
        logs, of_variants, of_classes = self._parts(point)
        shares = self._problem.prompts.soft_max(np.log(self._problem.shares) + logs)[1]
        return shares, self._problem.levels + of_variants + of_classes[self._row_classes]

    def loss(self, point: Float64Array, setting: Setting) -> tuple[float, Float64Array]:
        """The loss and its gradient."""
        problem, prompts = self._problem, self._problem.prompts
        shares, levels = self.numbers(point)
        effective, alignments = problem.effective(shares)
        scores = problem.scores(self._pairs, effective, levels)
        side_scores, within_side = self._sides.soft_max(scores, _VARIANT_SHARPNESS)
        loss, by_side = self._mistakes(side_scores, setting)

        by_pair = by_side[self._sides.of] * within_side
        by_level = np.bincount(self._pairs.rows, by_pair, len(levels))
        by_share = by_pair.astype(np.float32) @ self._pairs.cosines
        if alignments is not None:
            by_share = by_share - prompts.sum(effective * by_share)[prompts.of] * alignments
        # From here on, gradients for shares are multiplied by the shares, as the softmax needs them.
        moved = np.log(np.maximum(shares / problem.shares, 1e-300))
        divergence = setting.weight_pull * self._prompt_counts * shares * moved
        by_share = effective * by_share + divergence
        _, of_variants, of_classes = self._parts(point)
        pulls = setting.variant_pull * of_variants, setting.class_pull * of_classes
        gradient = (
            by_share - shares * prompts.sum(by_share)[prompts.of],
            by_level + pulls[0],
            np.bincount(self._row_classes, by_level) + pulls[1],
        )
        loss += divergence.sum() + ((pulls[0] * of_variants).sum() + (pulls[1] * of_classes).sum()) / 2
        return loss, np.concatenate(gradient) * self._free

    def _mistakes(self, scores: Float64Array, setting: Setting) -> tuple[float, Float64Array]:
        """The loss for these scores of the sides, and its gradient."""
        logits = scores - setting.margin * self._is_right
        has_unseen = not self.seen.all()
        if has_unseen:
            rivalry, by_rival = self._rivalry(scores)
            logits += self._is_unseen * (rivalry - self._rivalry_before - _UNSEEN_ALLOWANCE)
        totals, chances = self._images.soft_max(logits, setting.sharpness)
        capped = np.exp(setting.cap * setting.sharpness * (logits[self._images.starts] - totals))
        gradient = (
            setting.sharpness * (chances - self._is_right) * (self._importance * capped)[self._images.of]
        )
        if has_unseen:
            gradient += gradient[self._is_unseen].sum() * by_rival
        return float((self._importance * (1 - capped)).sum() / setting.cap), gradient

    def _rivalry(self, scores: Float64Array) -> tuple[float, Float64Array]:
        """The mean score of the best wrong class that is fitted, and its gradient.

        An image with no such class among its contenders gives its own class's score.
        """
        last_resort = 1e3 * self._is_right + 1e6 * self._is_unseen
        best, shares = self._images.soft_max(scores - last_resort, _RIVAL_SHARPNESS)
        return float((self._per_class * best).sum()), shares * self._per_class[self._images.of]

    def _side_scores(self, shares: Float64Array, levels: Float64Array) -> Float64Array:
        scores = self._problem.scores(self._pairs, self._problem.effective(shares)[0], levels)
        return self._sides.soft_max(scores, _VARIANT_SHARPNESS)[0]

    def _parts(self, point: Float64Array) -> list[Float64Array]:
        return np.split(point * self._free, np.cumsum([len(self._problem.shares), len(self._row_classes)]))


def seen_classes(labels: Labels, class_count: int) -> Mask:
    """The classes that some image's label accepts."""
    seen = np.zeros(class_count, bool)
    for cell in np.unique(labels.cells).tolist():
        seen[labels.accepted[cell]] = True
    return seen
