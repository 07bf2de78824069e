"""Cross-validation within dev: how a way of learning fares on the images that it did not learn from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from audits.arrays import Float64Array, Indices, Mask
from audits.holdout.dev import DevSet
from audits.improve.tuning.fitting import Setting
from audits.improve.tuning.lesson import Lesson
from descriptor_store.pack import Pack

UNTUNED = "untuned"
_FOLDS, _FOLDS_WHEN_LARGE, _LARGE = 5, 3, 5_000
# Standard errors by which any change must win in the smooth count. A few images may all be unusual.
_SMOOTH_EVIDENCE, _SMOOTH_EVIDENCE_IF_FEW, _FEW = 1.28, 1.5, 100
# What classes and groups lose counts this much again, on top of its part in the smooth count.
_LOSS_SURCHARGE = 0.25
# An image that wins by one logit counts as 88% right.
_SHARPNESS = 2.0


@dataclass(frozen=True)
class Trial:
    """A setting's results on dev images that its fits had not seen. Its figures are shares of 1.

    `balanced` counts images as the fit does. `smooth` also counts a near tie as partly right, which makes it
    steadier on few images. `paid` is the part of that which the losing groups of each class gave up, and
    `error` is the standard error of its difference from the untuned pack's. `evidence` is the gain in
    `accuracy` or in `balanced`, whichever is clearer, in standard errors.
    """

    setting: str
    accuracy: float
    balanced: float
    smooth: float
    paid: float
    error: float
    evidence: float

    @property
    def merit(self) -> float:
        return self.smooth - _LOSS_SURCHARGE * self.paid


class Validation:
    """Named ways of learning, each with every dev image's class by a pack that was made without its fold."""

    def __init__(self, dev: DevSet, lesson: Lesson) -> None:
        self.dev, self.lesson = dev, lesson
        self.folds = deal_folds(dev.families, lesson.labels.classes, lesson.groups)
        start = dev.engine.prototypes(lesson.start)
        self.predictions = {UNTUNED: lesson.predictions(start)}
        self._margins = {UNTUNED: lesson.margins(start)}

    def __iter__(self) -> Iterator[tuple[Mask, Lesson]]:
        """Each fold's images, and the lesson without them."""
        for fold in range(self.folds.max() + 1):
            kept_back = self.folds == fold
            # With one class to learn from, raising it always looks good.
            if len(np.unique(self.lesson.labels.classes[~kept_back])) > 1:
                yield kept_back, self.lesson.take(~kept_back)

    def test(self, name: str, pack: Pack, kept_back: Mask) -> None:
        """Score a fold's images with a pack that was made without them."""
        predictions = self.predictions.setdefault(name, self.predictions[UNTUNED].copy())
        margins = self._margins.setdefault(name, self._margins[UNTUNED].copy())
        images, prototypes = self.lesson.take(kept_back), self.dev.engine.prototypes(pack)
        predictions[kept_back] = images.predictions(prototypes)
        margins[kept_back] = images.margins(prototypes)

    def trial(self, name: str) -> Trial:
        labels, cells = self.lesson.labels, self.lesson.cells
        weights = self.lesson.importance / len(cells)
        tested = name if name in self.predictions else UNTUNED  # No fold may have been fit to learn from.
        right = labels.is_right(self.predictions[tested])
        smooth, before = (weights * expit(_SHARPNESS * self._margins[key]) for key in (tested, UNTUNED))
        gains = right.astype(np.float64) - labels.is_right(self.predictions[UNTUNED])
        return Trial(
            setting=name,
            accuracy=float(right.mean()),
            balanced=float(weights[right].sum()),
            smooth=float(smooth.sum()),
            paid=float(np.maximum(np.bincount(cells, before - smooth), 0).sum()),
            error=self._error(smooth - before),
            evidence=max(float(x.sum()) / (self._error(x) or 1) for x in (gains, gains * weights)),
        )

    def is_proven(self, trial: Trial, setting: Setting | None) -> bool:
        """Whether it beats the untuned pack. A fit, which has a `setting`, must win the plain count too."""
        untuned = self.trial(UNTUNED)
        needed = _SMOOTH_EVIDENCE if len(self.folds) >= _FEW else _SMOOTH_EVIDENCE_IF_FEW
        return (
            trial.smooth - untuned.smooth > needed * trial.error
            and (setting is None or trial.evidence > setting.least_evidence)
            and trial.merit > untuned.merit
            and trial.balanced > untuned.balanced
            and trial.accuracy >= untuned.accuracy
        )

    def _error(self, changes: Float64Array) -> float:
        return float(np.linalg.norm(np.bincount(self.dev.families, changes)))


def deal_folds(families: Indices, labels: Indices, groups: Indices) -> Indices:
    """Each image's fold. A family stays whole, and each cell's families are dealt out like cards."""
    _, first, position = np.unique(families, return_index=True, return_inverse=True)
    order = np.lexsort((groups[first], labels[first]))
    return np.argsort(order)[position] % (_FOLDS if len(labels) < _LARGE else _FOLDS_WHEN_LARGE)
