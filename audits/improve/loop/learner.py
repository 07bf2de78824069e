"""Making a pack from one lesson by a recipe: every choice that cross-validation has to repeat."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from audits.improve.loop.additions import pruned, without_losers
from audits.improve.loop.pool import with_pool
from audits.improve.loop.screening import Wording
from audits.improve.loop.templates import with_best_template, with_captions
from audits.improve.loop.variants import with_slice_variants
from audits.improve.loop.weak import namer_of
from audits.improve.loop.words import WordSource, with_true_words
from audits.improve.tuning.fitting import Objective, Setting
from audits.improve.tuning.lesson import Lesson
from audits.improve.tuning.protection import Protection
from audits.improve.tuning.validation import UNTUNED
from audits.improve.vocabulary import Vocabulary
from descriptor_store.authoring.proposal import Proposal
from descriptor_store.pack import Pack


@dataclass(frozen=True)
class Recipe:
    """The steps to take. Without a `setting`, no weights or offsets are fitted."""

    template: bool = False
    pool: bool = False
    words: bool = False
    slices: bool = False
    setting: Setting | None = None

    @property
    def steps(self) -> list[str]:
        texts = {"template": self.template, "pool": self.pool, "words": self.words, "slices": self.slices}
        return [step for step, is_taken in (texts | {"fit": bool(self.setting)}).items() if is_taken]

    @property
    def name(self) -> str:
        steps = " + ".join(self.steps)
        return f"{steps} ({self.setting.name})" if self.setting else steps or UNTUNED


@dataclass(frozen=True)
class Material:
    """The text that may be added."""

    vocabulary: Vocabulary
    pool: Sequence[Proposal] = ()
    turned_down: Collection[Wording] = ()


class Learner:
    """Sees the images of its lesson and no others. It keeps the text that it chose for each recipe."""

    def __init__(self, lesson: Lesson, material: Material) -> None:
        self._lesson, self._material = lesson, material
        self._protection = Protection(lesson)
        self._drafts: dict[Recipe, Pack] = {}

    def pack(self, recipe: Recipe) -> Pack:
        pack = self.draft(recipe)
        if recipe.setting:
            fitted = Objective(pack, self._lesson).fit(recipe.setting).pack
            pack = without_losers(fitted, self._lesson.start, self._lesson)
        return self._protection.applied(pack)

    def draft(self, recipe: Recipe) -> Pack:
        """The recipe's text, before any number is fitted."""
        recipe = replace(recipe, setting=None)
        if recipe not in self._drafts:
            self._lesson.check()
            self._drafts[recipe] = self._written(recipe)
        return self._drafts[recipe]

    def _written(self, recipe: Recipe) -> Pack:
        lesson, material = self._lesson, self._material
        if recipe.slices:
            earlier = self.draft(replace(recipe, slices=False))
            return with_slice_variants(earlier, lesson, self._source)
        pack = with_pool(lesson.start, lesson, material.pool) if recipe.pool else lesson.start
        if recipe.words:
            pack = with_true_words(pack, lesson, self._source)
        pack = pruned(with_best_template(pack, lesson) if recipe.template else pack, lesson.start, lesson)
        # Words narrow a class that was a bare name, so its caption keeps the images that they do not fit.
        needs_captions = recipe.template or recipe.words
        return with_captions(pack, lesson, material.turned_down) if needs_captions else pack

    @cached_property
    def _source(self) -> WordSource:
        return WordSource(namer_of(self._lesson, self._material.vocabulary), self._material.turned_down)
