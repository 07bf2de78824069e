"""Choosing among the settings, and no tuning at all, by cross-validation within dev."""

import threading
from dataclasses import dataclass, replace

import numpy as np

from audits.holdout.dev import DevSet, Figures, Scored
from audits.holdout.split import guiding_mask
from audits.improve.tuning import numbers
from audits.improve.tuning.fitting import SETTINGS, Objective, settings_for
from audits.improve.tuning.lesson import Lesson
from audits.improve.tuning.protection import Protection
from audits.improve.tuning.validation import UNTUNED, Trial, Validation
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.text import counted, listing
from descriptor_store.pack import DevRecord, Pack, merged_records


@dataclass(frozen=True)
class Tuning:
    """A fitted `pack` with its dev record. If nothing helps, `setting` is `UNTUNED` and the pack is the old.

    `fitted` is the rounded pack on the dev images that it was fitted to, which flatters it. `expected` is
    the chosen setting on the images that each fold kept back. The `unseen` classes have no dev images, and
    `unfixed` counts the dev images that are wrong only because those were protected.
    """

    pack: Pack
    record: DevRecord
    setting: str
    trials: list[Trial]
    fitted: Figures
    expected: Figures
    unseen: list[str]
    unfixed: int
    notes: list[str]

    @property
    def changed(self) -> bool:
        return self.setting != UNTUNED


def tune_pack(
    dev: DevSet,
    pack: Pack,
    *,
    unprotected: bool = False,
    progress: Progress = silent,
    cancel: threading.Event | None = None,
) -> Tuning:
    """Fit weights and offsets on dev. Setting `cancel` raises `Cancelled`. Nothing is saved."""
    lesson = lesson_of(dev, pack, unprotected, cancel)
    validation = Validation(dev, lesson)
    fits = len(SETTINGS) * (int(validation.folds.max()) + 1) + 1
    for fold, (kept_back, rest) in enumerate(validation):
        objective, protection = Objective(lesson.start, rest), Protection(rest)
        for done, setting in enumerate(SETTINGS, start=fold * len(SETTINGS)):
            progress("Tuning", done, fits)
            validation.test(setting.name, protection.applied(objective.fit(setting).pack), kept_back)
    untuned, trials = validation.trial(UNTUNED), {s: validation.trial(s.name) for s in SETTINGS}
    proven = [setting for setting in settings_for(lesson) if validation.is_proven(trials[setting], setting)]
    best = max(proven, key=lambda setting: trials[setting].merit, default=None)
    tuned = Protection(lesson).applied(Objective(lesson.start, lesson).fit(best).pack) if best else pack
    progress("Tuning", fits, fits)
    return conclude(validation, pack, tuned, best.name if best else UNTUNED, [untuned, *trials.values()])


def lesson_of(dev: DevSet, pack: Pack, unprotected: bool, cancel: threading.Event | None) -> Lesson:
    """All of dev. What it taught the pack before is taken out, or every fold would leak into every other."""
    labels, held = dev.match(pack)[1], numbers.set_by_a_person(pack)
    groups = dev.groupings[-1].codes if dev.groupings else np.zeros_like(labels.classes)
    earlier = earlier_tunings(dev, pack)
    start = numbers.untuned(pack, earlier, held)
    # Format 1 began without marks, and without protection.
    was_protected = earlier and all(record.fitted and not record.unprotected for record in earlier)
    fit = pack if was_protected else None
    return Lesson(dev.engine, start, dev.vectors, labels, groups, held, not unprotected, cancel, fit)


def earlier_tunings(dev: DevSet, pack: Pack) -> list[DevRecord]:
    """The records of the fits that learnt from any of these images."""
    return [r for r in pack.guided_by if r.tuned and guiding_mask(dev.collection, [r])[dev.rows].any()]


def conclude(validation: Validation, given: Pack, learnt: Pack, setting: str, trials: list[Trial]) -> Tuning:
    """The result for the pack that all of dev taught, by the `setting` that cross-validation chose."""
    dev, lesson = validation.dev, validation.lesson
    before = dev.score(given)
    after = dev.score(learnt, before)
    if _earlier_fit_stands(dev, lesson, before, after):
        learnt, after, setting = given, before, UNTUNED
    unseen = [cls.name for cls, is_seen in zip(given.classes, lesson.seen) if not is_seen]
    record, changed = dev.record, setting != UNTUNED
    if changed:
        learnt = replace(learnt, model=dev.engine.model.name)
        is_risked = bool(unseen or lesson.scarce.any()) and not lesson.protects
        marks = numbers.marks(learnt, lesson.held)
        record = replace(record, tuned=True, fitted=marks, unprotected=is_risked)
    would_be_right = lesson.labels.is_right(lesson.predictions(lesson.without_protected(after.prototypes)))
    unfixed = int((would_be_right & lesson.protected[after.winners.classes]).sum())
    predictions = validation.predictions
    return Tuning(
        pack=replace(learnt, guided_by=merged_records([*given.guided_by, record])),
        record=record,
        setting=setting,
        trials=trials,
        fitted=dev.figures(before, after),
        expected=Figures(dev, given, given, predictions[UNTUNED], predictions[setting]),
        unseen=unseen,
        unfixed=unfixed,
        notes=[
            *dev.notes,
            *lesson.labels.notes,
            *_notes(validation, given),
            *_unseen_notes(lesson, unseen, unfixed, changed),
        ],
    )


def _earlier_fit_stands(dev: DevSet, lesson: Lesson, given: Scored, learnt: Scored) -> bool:
    """Whether these images taught the given pack all its numbers, as safely, and the new one does no better.

    The trials start without the earlier fit, so none of them shows that the new one beats it.
    """
    is_as_safe = lesson.protected_fit is not None or not lesson.protects
    if not (is_as_safe and numbers.are_all_fitted(given.pack, earlier_tunings(dev, given.pack), lesson.held)):
        return False
    old, new = (lesson.labels.is_right(scored.winners.classes) for scored in (given, learnt))
    return bool(lesson.importance @ new <= lesson.importance @ old)


def _notes(validation: Validation, given: Pack) -> list[str]:
    lesson, notes = validation.lesson, []
    if lesson.start != given:
        notes.append(
            "These images tuned this pack before, so the trials start without the numbers that they taught "
            "it. Any text or template that they chose stays, and flatters every trial."
        )
    if not lesson.protects and (
        scarce := [repr(given.class_names[c]) for c in np.flatnonzero(lesson.scarce)]
    ):
        notes.append(
            f"Unprotected, a class with hardly a dev image may have lost most of its own: {listing(scarce)}."
        )
    if lesson.held:
        kept = counted(len(lesson.held), "weight or offset", "weights and offsets")
        notes.append(f"Kept as a person set them: {kept}.")
    if len(np.unique(lesson.labels.classes)) < 2:
        notes.append("All dev images have one label, so nothing shows what raising that class would cost.")
    elif not validation.folds.any():
        notes.append("All dev images are of one cluster or picture, so none can check a fit to the others.")
    return notes


def _unseen_notes(lesson: Lesson, unseen: list[str], unfixed: int, changed: bool) -> list[str]:
    if not unseen or not (changed or unfixed):
        return []
    which = (
        f"{counted(len(unseen), 'class has', 'classes have')} no dev images: {listing([*map(repr, unseen)])}."
    )
    if not lesson.protects:
        return [
            f"{which} Unprotected, such a class may have lost most of its images, and no figure shows it."
        ]
    cost = (
        f", which leaves {counted(unfixed, 'error')} on dev unfixed. Give each a few labelled images, or "
        "accept the risk to them with --unprotected"
    )
    return [f"{which} Such a class is held level with the rest{cost if unfixed else ''}."]
