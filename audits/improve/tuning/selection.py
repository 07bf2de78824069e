"""Choosing among the settings, and no tuning at all, by cross-validation within dev."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from audits.arrays import Float64Array, Indices, Mask
from audits.holdout.dev import DevSet, Figures
from audits.holdout.split import guiding_mask
from audits.improve.tuning.fitting import SETTINGS, Objective, Setting, importance, seen_classes
from audits.improve.tuning.problem import Problem
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.text import counted, listing
from descriptor_store.pack import DevRecord, Pack, Variant

UNTUNED = "untuned"
_FOLDS, _FOLDS_WHEN_LARGE, _LARGE = 5, 3, 5_000
# A setting must beat the untuned pack by this many standard errors: more than two images' worth.
_EVIDENCE = 1.5
# What classes lose counts this much again, on top of its part in the balanced accuracy.
_LOSS_SURCHARGE = 0.25


class Cancelled(WorkbenchError):
    """The caller asked for the work to stop."""


@dataclass(frozen=True)
class Trial:
    """A setting's results on dev images that its fits had not seen. All but `setting` are shares of 1.

    `balanced` counts images as the fit does. `paid` is the part of it that losing classes gave up, and
    `error` is the standard error of its difference from the untuned pack's.
    """

    setting: str
    accuracy: float
    balanced: float
    paid: float
    error: float


@dataclass(frozen=True)
class Tuning:
    """`pack` carries its dev record. If no setting helps, `setting` is `UNTUNED` and its numbers are the old.

    `fitted` is the rounded pack on the dev images that it was fitted to, which flatters it. `expected` is
    the chosen setting on the images that each fold kept back.
    """

    pack: Pack
    record: DevRecord
    setting: str
    trials: list[Trial]
    fitted: Figures
    expected: Figures
    unseen: list[str]
    notes: list[str]

    @property
    def changed(self) -> bool:
        return self.setting != UNTUNED


def tune_pack(
    dev: DevSet, pack: Pack, *, progress: Progress = silent, cancel: threading.Event | None = None
) -> Tuning:
    """Fit weights and offsets on dev. Setting `cancel` raises `Cancelled`. Nothing is saved."""

    def check() -> None:
        if cancel and cancel.is_set():
            raise Cancelled("tuning was cancelled; nothing was saved")

    _, labels = dev.match(pack)
    seen = seen_classes(labels, len(pack.classes))
    is_again = guiding_mask(dev.collection, [r for r in pack.guided_by if r.tuned])[dev.rows].any()
    plain = _plain(pack, seen) if is_again else pack
    given = dev.score(pack)
    start = dev.score(plain, given)
    problem = Problem(plain, dev.engine.pack_texts(plain), dev.vectors, labels, dev.engine.model.logit_scale)
    groups = dev.groupings[-1].codes if dev.groupings else np.zeros_like(labels.classes)
    folds = deal_folds(dev.families, labels.classes, groups)
    fits = len(SETTINGS) * (int(folds.max()) + 1) + 1

    predictions = {UNTUNED: start.winners.classes}
    predictions |= _cross_validate(
        dev, problem, groups, folds, start.winners.classes, check, lambda n: progress("Tuning", n, fits)
    )
    weights = importance(labels.classes, groups) / len(groups)
    before = labels.is_right(start.winners.classes)
    trials = [
        _trial(name, labels.is_right(own), before, weights, labels.classes, dev.families)
        for name, own in predictions.items()
    ]
    setting = _best(trials)
    record, tuned = replace(dev.record, tuned=setting is not None), pack
    if setting:
        tuned = Objective(problem, np.ones(len(groups), bool), groups).fit(setting, check)
        tuned = replace(tuned, model=dev.engine.model.name)
    progress("Tuning", fits, fits)
    name = setting.name if setting else UNTUNED
    unseen = [cls.name for cls, is_seen in zip(pack.classes, seen) if not is_seen]
    return Tuning(
        replace(tuned, guided_by=tuple(dict.fromkeys([*pack.guided_by, record]))),
        record,
        name,
        trials,
        dev.figures(given, dev.score(tuned, given)),
        Figures(dev, plain, plain, start.winners.classes, predictions[name]),
        unseen,
        [
            *dev.notes,
            *labels.notes,
            *_notes(setting is not None, plain != pack, labels.classes, folds, unseen),
        ],
    )


def deal_folds(families: Indices, labels: Indices, groups: Indices) -> Indices:
    """Each image's fold. A family stays whole, and each cell's families are dealt out like cards."""
    _, first, position = np.unique(families, return_index=True, return_inverse=True)
    order = np.lexsort((groups[first], labels[first]))
    return np.argsort(order)[position] % (_FOLDS if len(labels) < _LARGE else _FOLDS_WHEN_LARGE)


def _cross_validate(
    dev: DevSet,
    problem: Problem,
    groups: Indices,
    folds: Indices,
    untuned: Indices,
    check: Callable[[], None],
    report: Callable[[int], None],
) -> dict[str, Indices]:
    """For each setting, every image's class by a rounded pack that was fitted without the image's fold."""
    predictions = {setting.name: untuned.copy() for setting in SETTINGS}
    for fold in range(folds.max() + 1):
        kept_back = folds == fold
        # With one class to learn from, raising it always looks good.
        if len(np.unique(problem.labels.classes[~kept_back])) < 2:
            continue
        objective = Objective(problem, ~kept_back, groups)
        for done, setting in enumerate(SETTINGS, start=fold * len(SETTINGS)):
            report(done)
            prototypes = dev.engine.assemble(objective.fit(setting, check), problem.all_texts)
            predictions[setting.name][kept_back] = dev.engine.top1(dev.vectors[kept_back], prototypes).classes
    return predictions


def _trial(
    name: str, right: Mask, before: Mask, weights: Float64Array, labels: Indices, families: Indices
) -> Trial:
    change = weights * right - weights * before
    paid = np.maximum(-np.bincount(labels, change), 0).sum()
    error = np.linalg.norm(np.bincount(families, change))
    return Trial(name, float(right.mean()), float(weights[right].sum()), float(paid), float(error))


def _best(trials: list[Trial]) -> Setting | None:
    untuned, *others = trials
    proven = [
        (trial.balanced - _LOSS_SURCHARGE * trial.paid, setting)
        for trial, setting in zip(others, SETTINGS)
        if trial.balanced - untuned.balanced > _EVIDENCE * trial.error
    ]
    return max([(untuned.balanced, None), *proven], key=lambda scored: scored[0])[1]


def _plain(pack: Pack, classes: Mask) -> Pack:
    """Without what an earlier tuning learnt, which would leak every fold into every other."""

    def reset(variant: Variant) -> Variant:
        return Variant(
            variant.name, tuple(replace(d, weight=float(d.weight > 0)) for d in variant.descriptors)
        )

    plain = (
        replace(cls, variants=tuple(map(reset, cls.variants))) if is_reset else cls
        for cls, is_reset in zip(pack.classes, classes)
    )
    return replace(pack, classes=tuple(plain))


def _notes(changed: bool, was_reset: bool, labels: Indices, folds: Indices, unseen: list[str]) -> list[str]:
    notes = []
    if was_reset:
        notes.append(
            "These images tuned this pack before, so the trials start from equal weights and no offsets."
        )
    if len(np.unique(labels)) < 2:
        notes.append("All dev images have one label, so nothing shows what raising that class would cost.")
    elif not folds.any():
        notes.append("All dev images are of one cluster or picture, so none can check a fit to the others.")
    if changed and unseen:
        notes.append(
            f"{counted(len(unseen), 'class has', 'classes have')} no dev images: "
            f"{listing([*map(repr, unseen)])}. Their numbers are unchanged, but nothing here shows "
            "whether the tuned classes now take images of theirs."
        )
    return notes
