"""Choosing a recipe by cross-validation, which repeats all of a recipe's choices in every fold."""

from dataclasses import replace

from audits.holdout.dev import DevSet
from audits.improve.loop.learner import Learner, Material, Recipe
from audits.improve.loop.templates import has_choice
from audits.improve.tuning.fitting import GENTLE, MODERATE, settings_for
from audits.improve.tuning.lesson import Lesson
from audits.improve.tuning.selection import Tuning, conclude
from audits.improve.tuning.validation import UNTUNED, Trial, Validation
from descriptor_store.common.progress import Progress
from descriptor_store.pack import Pack

# A step must add this much merit, and an image's worth, since a plainer pack is easier to read and to trust.
_PRICE_OF_A_STEP = 0.002
_MOST_OF_A_GAIN_LOST, _IMAGES_SHORT_BY_CHANCE = 0.25, 2


def choose(
    dev: DevSet, given: Pack, lesson: Lesson, material: Material, progress: Progress
) -> tuple[Recipe, Tuning]:
    """Try the template and the pool, then the vocabulary, then each setting of the fit."""
    validation = Validation(dev, lesson)
    learners = [(kept_back, Learner(rest, material)) for kept_back, rest in validation]
    plain = Recipe()
    trials: dict[Recipe, Trial] = {plain: validation.trial(plain.name)}

    def try_out(task: str, recipes: list[Recipe]) -> None:
        untried = [recipe for recipe in dict.fromkeys(recipes) if recipe not in trials]
        for done, (kept_back, learner) in enumerate(learners):
            progress(task, done, len(learners))
            for recipe in untried:
                validation.test(recipe.name, learner.pack(recipe), kept_back)
        progress(task, len(learners), len(learners))
        trials.update({recipe: validation.trial(recipe.name) for recipe in untried})

    def merit(recipe: Recipe) -> float:
        return trials[recipe].merit - max(_PRICE_OF_A_STEP, 1 / len(lesson.vectors)) * len(recipe.steps)

    settings = settings_for(lesson)
    fit = Recipe(setting=MODERATE if MODERATE in settings else GENTLE)
    recipes = [fit, replace(fit, pool=True)] if material.pool else [fit]
    if has_choice(lesson.start):
        recipes += [replace(recipe, template=True) for recipe in (*recipes, plain)]
    try_out("Trying the wording", recipes)
    worded = max((recipe for recipe in trials if recipe.setting), key=merit)
    with_words = replace(worded, words=True)
    # A template that helps a pack as it is may not suit its new variants.
    bases = replace(worded, template=False), worded, with_words
    try_out("Trying the vocabulary", [with_words, *(replace(base, slices=True) for base in bases)])
    best = max((recipe for recipe in trials if recipe.setting), key=merit)
    try_out("Trying the settings", [replace(r, setting=s) for r in (worded, best) for s in settings])

    proven = [recipe for recipe, trial in trials.items() if validation.is_proven(trial, recipe.setting)]
    progress("Learning from all of dev", 0, 1)
    learner = Learner(lesson, material)
    ranked = sorted(proven, key=merit, reverse=True)
    packs = ((recipe, learner.pack(recipe)) for recipe in ranked)
    steady = ((recipe, pack) for recipe, pack in packs if _keeps_its_promise(validation, recipe, pack))
    chosen, learnt = next(steady, (plain, given))
    progress("Learning from all of dev", 1, 1)
    tuning = conclude(validation, given, learnt, chosen.name, list(trials.values()))
    return chosen if tuning.changed else plain, tuning  # An earlier fit may have stood.


def _keeps_its_promise(validation: Validation, recipe: Recipe, pack: Pack) -> bool:
    """Whether a pack gains nearly as much on the images that taught it as the folds' did on unseen ones."""
    is_right = validation.lesson.labels.is_right
    start, expected = (is_right(validation.predictions[name]).sum() for name in (UNTUNED, recipe.name))
    shortfall = expected - is_right(validation.dev.score(pack).winners.classes).sum()
    return bool(shortfall <= max(_IMAGES_SHORT_BY_CHANCE, _MOST_OF_A_GAIN_LOST * (expected - start)))
