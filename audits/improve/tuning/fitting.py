"""One fit: a smooth count of dev mistakes and of what cells lose, plus a pull toward the pack as it was."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from audits.arrays import Float64Array
from audits.improve.tuning.lesson import COUNT_SHARPNESS, Lesson
from audits.improve.tuning.problem import Problem, Runs
from descriptor_store.pack import Pack

# How closely the smooth maximum over a class's variants follows the true one.
_VARIANT_SHARPNESS = 4.0
# Each image that a cell falls short of its start costs this much more.
_PRICE_OF_A_LOSS, _HINGE_WIDTH = 4.0, 0.5
_DESCENT = {"maxiter": 120, "ftol": 1e-5}


@dataclass(frozen=True)
class Setting:
    """The constants of one fit's loss.

    An image's loss is (1 - p**`cap`) / `cap`, so one that cannot be won stops pulling.
    p is its class's softmax share at `sharpness`, after giving the rivals a start of `margin` logits.
    The pulls are on the descriptors' weights, on each variant's level and on each class's.
    A bold fit has many ways to be lucky, so it needs the `least_evidence` of five images won, and not of two.
    """

    name: str
    sharpness: float
    margin: float
    cap: float
    weight_pull: float
    variant_pull: float
    class_pull: float
    least_evidence: float = 2.1


GENTLE = Setting("gentle", 1.0, 0.5, 0.3, 0.1, 1.0, 1.0, least_evidence=1.4)
MODERATE = Setting("moderate", 1.0, 0.5, 0.3, 0.1, 0.3, 0.1)
CLOSE = Setting("close", 1.5, 0.5, 0.2, 0.1, 0.05, 0.02)
SETTINGS = (GENTLE, MODERATE, CLOSE)
_FEW_A_CLASS = 12


def settings_for(lesson: Lesson) -> tuple[Setting, ...]:
    """The settings that may be chosen. On few images, cross-validation cannot tell a bold fit from luck."""
    return SETTINGS if len(lesson.vectors) >= _FEW_A_CLASS * lesson.seen.sum() else (GENTLE,)


@dataclass(frozen=True, eq=False)
class Fit:
    """A pack with fitted numbers, the loss that it reached, pulls included, and the point where it did."""

    pack: Pack
    setting: Setting
    loss: float
    point: Float64Array


class Objective:
    """A pack's loss on a lesson, over log weights, variants' levels and classes' levels, all from 0."""

    def __init__(self, pack: Pack, lesson: Lesson) -> None:
        self.problem = problem = Problem(pack, lesson)
        self._lesson, self._row_classes = lesson, problem.prototypes.classes
        pairs, prompts = problem.pairs, problem.prompts
        self._sides = Runs.by(pairs.images * (len(pack.classes) + 1) + pairs.sides + 1)
        self._images = Runs.by(pairs.images[self._sides.starts])
        self._is_right = pairs.sides[self._sides.starts] < 0
        self._prompt_counts = np.bincount(prompts.of)[prompts.of]
        self._free_shares = np.where(problem.held_weights, 0, problem.shares)
        # The part of each variant's weight that its free descriptors share among themselves.
        self._free_part = np.maximum(prompts.sum(self._free_shares), 1e-300)[prompts.of]
        self.start = np.zeros(len(problem.shares) + len(self._row_classes) + len(pack.classes))

    def fit(self, setting: Setting) -> Fit:
        """A local minimum of the loss."""
        from scipy.optimize import minimize

        # Each step would wake BLAS's threads for a tiny product, which is slow on a busy machine.
        with threadpool_limits(1, "blas"):
            best = minimize(self.loss, self.start, (setting,), jac=True, method="L-BFGS-B", options=_DESCENT)
        return Fit(self.problem.written(*self.numbers(best.x)), setting, float(best.fun), best.x)

    def idle_rows(self, fit: Fit, prices: Mapping[int, float]) -> set[int]:
        """The rows that save less of the loss than their price. Of two that are alike, the cheaper stays."""
        problem, pairs = self.problem, self.problem.pairs
        shares, levels = self.numbers(fit.point)
        scores = problem.scores(pairs, problem.effective(shares)[0], levels)

        def loss_without(gone: set[int]) -> float:
            self._lesson.check()
            left = np.where(np.isin(pairs.rows, list(gone)), scores - 100, scores)
            return self._mistakes(self._sides.soft_max(left, _VARIANT_SHARPNESS)[0], fit.setting)[0]

        idle: set[int] = set()
        loss = loss_without(idle)
        for row in sorted(prices, key=lambda row: loss_without({row}) - prices[row]):
            if (higher := loss_without({*idle, row})) - loss < prices[row]:
                idle, loss = {*idle, row}, higher
        return idle

    def numbers(self, point: Float64Array) -> tuple[Float64Array, Float64Array]:
        """The prompts' shares and the rows' levels."""
        problem = self.problem
        logs, of_variants, of_classes = self._parts(point)
        logs = np.where(problem.held_weights, -1e9, np.log(problem.shares) + logs)
        shares = self._free_part * problem.prompts.soft_max(logs)[1]
        shares = np.where(problem.held_weights, problem.shares, shares)
        levels = problem.levels + of_variants + of_classes[self._row_classes]
        at_held_offset = problem.mean_scores(shares) + problem.logit_scale * problem.prototypes.offsets
        return shares, np.where(problem.held_offsets, at_held_offset, levels)

    def loss(self, point: Float64Array, setting: Setting) -> tuple[float, Float64Array]:
        """The loss and its gradient."""
        self._lesson.check()
        problem, prompts, pairs = self.problem, self.problem.prompts, self.problem.pairs
        shares, levels = self.numbers(point)
        effective, alignments = problem.effective(shares)
        scores = problem.scores(pairs, effective, levels)
        side_scores, within_side = self._sides.soft_max(scores, _VARIANT_SHARPNESS)
        loss, by_side = self._mistakes(side_scores, setting)

        by_pair = by_side[self._sides.of] * within_side
        by_row = np.bincount(pairs.rows, by_pair, len(levels))
        # Where the offset is held, the level moves with the weights.
        by_level = np.where(problem.held_offsets, 0, by_row)
        by_share = (
            by_pair.astype(np.float32) @ pairs.cosines + (by_row - by_level)[prompts.of] * problem.means
        )
        if alignments is not None:
            by_share = by_share - prompts.sum(effective * by_share)[prompts.of] * alignments
        # From here on, gradients for shares are multiplied by the shares, as the softmax needs them.
        moved = np.log(np.maximum(shares / problem.shares, 1e-300))
        divergence = setting.weight_pull * self._prompt_counts * shares * moved
        by_share = np.where(problem.held_weights, 0, effective * by_share + divergence)
        of_free_part = np.where(problem.held_weights, 0, shares) / self._free_part
        _, of_variants, of_classes = self._parts(point)
        pulls = setting.variant_pull * of_variants, setting.class_pull * of_classes
        gradient = (
            by_share - of_free_part * prompts.sum(by_share)[prompts.of],
            by_level + pulls[0],
            np.bincount(self._row_classes, by_level) + pulls[1],
        )
        loss += divergence.sum() + ((pulls[0] * of_variants).sum() + (pulls[1] * of_classes).sum()) / 2
        return loss, np.concatenate(gradient)

    def _mistakes(self, scores: Float64Array, setting: Setting) -> tuple[float, Float64Array]:
        """The loss for these scores of the sides, and its gradient."""
        logits, importance = scores - setting.margin * self._is_right, self._lesson.importance
        totals, chances = self._images.soft_max(logits, setting.sharpness)
        capped = np.exp(setting.cap * setting.sharpness * (logits[self._images.starts] - totals))
        gradient = setting.sharpness * (chances - self._is_right) * (importance * capped)[self._images.of]
        price, by_price = self._losses(scores)
        return float((importance * (1 - capped)).sum() / setting.cap) + price, gradient + by_price

    def _losses(self, scores: Float64Array) -> tuple[float, Float64Array]:
        """The price of the cells that get fewer images right than at the start, and its gradient."""
        chances, cells = self._images.soft_max(scores, COUNT_SHARPNESS)[1], self._lesson.cells
        right = self._lesson.importance * chances[self._images.starts]
        shortfalls = (self._lesson.right_at_start - np.bincount(cells, right)) / _HINGE_WIDTH
        pulls = _PRICE_OF_A_LOSS * COUNT_SHARPNESS * expit(shortfalls)[cells] * right
        price = _PRICE_OF_A_LOSS * _HINGE_WIDTH * np.logaddexp(0, shortfalls).sum()
        return float(price), (chances - self._is_right) * pulls[self._images.of]

    def _parts(self, point: Float64Array) -> list[Float64Array]:
        return np.split(point, np.cumsum([len(self.problem.shares), len(self._row_classes)]))
