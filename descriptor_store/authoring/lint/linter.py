"""Finding bad descriptor text, in a pack or before it enters one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from descriptor_store import prompts
from descriptor_store.authoring.lint.demographic import DemographicRule
from descriptor_store.authoring.lint.non_visual import non_visual_claim
from descriptor_store.authoring.similarity import gist, stem, wording, words
from descriptor_store.common.sentences import is_sentence
from descriptor_store.common.text import listing
from descriptor_store.pack import Pack, PackClass
from descriptor_store.tokens import Tokenizer, indistinct_classes, overlong_count, unreadable_characters

RULES = (
    "indistinct",
    "demographic",
    "overlong",
    "unreadable",
    "sentence",
    "non-visual",
    "repeat",
    "near-repeat",
    "shared",
)
# In a pack this small, every class is a rival of every other.
_SMALL_PACK = 20
# More classes than this with one descriptor make it commonplace, and no sign that two of them are alike.
_COMMONPLACE = 60
_PREPOSITION = re.compile(" (?:on|in|of|with|for) ")
_NEGATIONS = frozenset(["no", "not", "non", "without", "never", "lack"])

_non_visual_claim = lru_cache(maxsize=2**17)(non_visual_claim)


@dataclass(frozen=True)
class LintFinding:
    """A fault of a descriptor, at `index` in its variant, or else of the variant's name or the template."""

    rule: str
    class_name: str
    variant: str | None
    index: int | None
    text: str
    message: str

    @property
    def is_error(self) -> bool:
        """Whether no command will score a pack with this fault."""
        return self.rule == "indistinct"


class Linter:
    """Checks the classes of one pack."""

    def __init__(self, pack: Pack, tokenizer: Tokenizer) -> None:
        self._pack = pack
        self._tokenizer = tokenizer
        self._classes = {cls.name: cls for cls in pack.classes}
        self._rivalry: dict[tuple[str, str], bool] = {}

    def check_pack(self) -> list[LintFinding]:
        return [finding for cls in self._pack.classes for finding in self.check_class(cls.name)]

    def check_class(self, name: str) -> list[LintFinding]:
        cls = self._class(name)
        findings = []
        if twins := [repr(twin) for twin in self._twins.get(cls.name, ()) if twin != cls.name]:
            message = f"the model reads it just as {listing(twins, 3)}, and cannot tell them apart"
            findings.append(LintFinding("indistinct", cls.name, None, None, cls.name, message))
        if cls is self._pack.classes[0] and (unread := self._unreadable(self._pack.template)):
            findings.append(LintFinding("unreadable", cls.name, None, None, self._pack.template, unread))
        for variant in cls.variants:
            findings += self._check(cls, variant.name, [d.text for d in variant.descriptors])
        return findings

    def _class(self, name: str) -> PackClass:
        return self._classes.get(name) or self._pack.classes[self._pack.class_index(name)]

    def _check(self, cls: PackClass, variant: str | None, texts: Sequence[str]) -> list[LintFinding]:
        name, template = variant or cls.name, self._pack.template
        demographic = DemographicRule(cls.name, variant, texts)
        earlier = _Earlier()
        findings = []
        if ("{name}" in template or not texts) and (unread := self._unreadable(name)):
            findings.append(LintFinding("unreadable", cls.name, variant, None, name, unread))
        for index, text in enumerate(texts):
            messages = {"demographic": demographic.tie(text)}
            if count := overlong_count(prompts.render(template, name, text), self._tokenizer):
                context = self._tokenizer.context
                messages["overlong"] = f"the prompt has {count} tokens, and the model reads only {context}"
            messages["unreadable"] = self._unreadable(text)
            if "{clause}" in template and is_sentence(text, name):
                messages["sentence"] = (
                    "the template puts 'which has' or 'which is' before this sentence; reword it"
                )
            messages["non-visual"] = _non_visual_claim(text)
            messages.update(earlier.echo(text))
            if rivals := [repr(name) for name in self._rivals_with(cls.name, text)]:
                messages["shared"] = f"also describes {listing(rivals, 3)}, so it does not tell them apart"
            findings += [
                LintFinding(rule, cls.name, variant, index, text, m) for rule, m in messages.items() if m
            ]
            earlier.add(text)
        return findings

    def _unreadable(self, text: str) -> str | None:
        unknown = unreadable_characters(text, self._tokenizer)
        return (
            f"the model's tokenizer does not know {unknown!r}; reword it or change the model"
            if unknown
            else None
        )

    @cached_property
    def _twins(self) -> dict[str, list[str]]:
        return {name: group for group in indistinct_classes(self._pack, self._tokenizer) for name in group}

    @cached_property
    def _wordings(self) -> dict[str, set[str]]:
        classes = self._pack.classes
        return {c.name: {wording(d.text) for v in c.variants for d in v.descriptors} for c in classes}

    @cached_property
    def _holders(self) -> dict[str, list[str]]:
        holders = defaultdict(list)
        for name, wordings in self._wordings.items():
            for key in wordings:
                holders[key].append(name)
        return holders

    def _rivals_with(self, name: str, text: str) -> list[str]:
        holders = self._holders.get(wording(text), [])[:_COMMONPLACE]
        return [other for other in holders if other != name and self._are_alike(name, other)]

    def _are_alike(self, name: str, other: str) -> bool:
        """Their names end in one noun (Toy Poodle, Giant Poodle), or they share half their descriptors."""
        if len(self._classes) <= _SMALL_PACK or _last_noun(name) == _last_noun(other):
            return True
        if (name, other) not in self._rivalry:
            ours, theirs = self._wordings[name], self._wordings[other]
            self._rivalry[name, other] = len(ours & theirs) >= max(2, max(len(ours), len(theirs)) / 2)
        return self._rivalry[name, other]


@lru_cache(maxsize=2**17)
def _last_noun(name: str) -> str:
    return stem([name, *words(name.partition("(")[0])][-1])


class _Earlier:
    """The texts above one in its variant, indexed so that a long variant needs no pairwise comparison."""

    def __init__(self) -> None:
        self._by_wording: dict[str, str] = {}
        self._by_gist: dict[frozenset[str], str] = {}
        self._by_shortened_gist: dict[frozenset[str], str] = {}

    def add(self, text: str) -> None:
        self._by_wording.setdefault(wording(text), text)
        self._by_gist.setdefault(gist(text), text)
        for shortened in _less_one_word(text):
            self._by_shortened_gist.setdefault(shortened, text)

    def echo(self, text: str) -> dict[str, str]:
        if twin := self._by_wording.get(wording(text)):
            return {"repeat": f"repeats {twin!r}, which doubles its weight"}
        meaning = gist(text)
        near = [self._by_gist.get(meaning), self._by_shortened_gist.get(meaning)]
        near += map(self._by_gist.get, _less_one_word(text))
        twin = next(filter(None, near), None)
        return {"near-repeat": f"says nearly the same as {twin!r}"} if twin else {}


def _less_one_word(text: str) -> Iterator[frozenset[str]]:
    """The text's gist without each word but its main noun: "a garden gate" is no repeat of "a garden"."""
    meaning = gist(text)
    if 3 <= len(meaning) <= 30:
        main_noun = gist(_last_noun(_PREPOSITION.split(text)[0]))
        yield from (meaning - {word} for word in sorted(meaning - _NEGATIONS - main_noun))
