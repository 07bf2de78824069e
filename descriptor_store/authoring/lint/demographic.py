"""Wording that ties a class to skin colour, gender or ethnicity.

Dress, food and ritual of a named culture are what variants are for, and are never flagged. Nor is a group
that the class or variant is named for, nor the skin or sex of an animal, a plant or a dish.
"""

import re
from collections.abc import Iterable

from descriptor_store.authoring.similarity import stem, words


def _any_of(text: str) -> str:
    return f"(?:{'|'.join(text.split())})"


_FEMALE = _any_of("wom[ae]n girls? lad(?:y|ies) females? feminine she her (?:business|police|sales)wom[ae]n")
_MALE = _any_of(
    "m[ae]n boys? guys? gentlem[ae]n males? masculine manly he his (?:business|police|sales)m[ae]n"
)
_PERSON = _any_of(
    "persons? people m[ae]n wom[ae]n boys? girls? lad(?:y|ies) guys? child(?:ren)? kids? humans? brides? "
    "grooms? couples? guests? workers? individuals? adults? teenagers? folks?"
)
_TONE = _any_of(
    "white black brown dark(?:er)? light(?:er)? fair(?:er)? pale olive tan(?:ned)? yellow ebony porcelain"
)
_RACE = _any_of(
    r"caucasians? asians? africans? african\Wamericans? europeans? hispanics? latin[oax]s? arabs? oriental "
    r"middle\Weastern native\Wamerican indigenous aboriginal jewish nordic slavic western ethnic"
)
_NATION = _any_of(
    "american british english french german italian spanish russian irish greek turkish chinese japanese "
    "korean indian pakistani filipin[oa] thai vietnamese mexican brazilian nigerian kenyan egyptian iranian "
    "muslim hindu roma"
)
_AGE = r"(?:(?:young|old|older|elderly|middle-aged|adult),? )?"

_SKIN = re.compile(
    rf"\b(?:{_TONE}(?:[- ](?:colou?red|toned))?(?:, \w+)?[- ](?:skin(?:ned)?|complexion(?:ed)?)"
    rf"|skin (?:tone |colou?r )?(?:that |which )?is (?:\w+ )?{_TONE}|{_TONE} (?:flesh )?tones? of skin"
    rf"|(?:people|persons?|wom[ae]n|m[ae]n) of colou?r)\b"
)
_COLOURED_PERSON = re.compile(rf"\b(?:white|black|brown),? {_AGE}(?:{_PERSON}|(?:fe)?males?)\b(?!['’])")
_ETHNIC_BODY = re.compile(
    rf"\b(?:caucasians?|(?:{_RACE}|{_NATION})[- ](?:(?:facial )?features|faces?|eyes|descent|ancestry"
    r"|ethnicity|race|appearance|looking)|slant(?:ed|y) eyes|monolids?)\b"
)
_ETHNIC_PERSON = re.compile(
    rf"\b({_RACE}|{_NATION}) {_AGE}(?:{_PERSON}|(?:fe)?males?)\b"
    rf"|(?:^|\b(?:is|are|be|usually|typically|often|mostly) )({_RACE})$"
)
_GENDERS = [re.compile(rf"(?<![\w-]){gender}\b(?![- ](?:made|o['’f]\W*war))") for gender in (_FEMALE, _MALE)]
_GENDERED_ROLES = re.compile(
    r"\b(?:bride|(?:bride)?groom|mother|father|king|queen|prince|princess|nun|monk|actress|waitress"
    r"|\w+wom[ae]n)s?\b"
)
_SEX = re.compile(r"(?:fe)?males?|he|she|his|her")
_HUMAN = re.compile(rf"\b{_PERSON}\b(?!-)")
_OCCUPATION = re.compile(r"(?:er|or|ist|ian|m[ae]n)s?$")
_NOT_HUMAN = frozenset(
    words(
        """
    animal mammal primate monkey ape bird fish reptile amphibian insect spider snake lizard frog
    toad turtle salamander whale dolphin shark elephant rhino rhinoceros hippo hippopotamus pig hog
    dog cat horse cow cattle sheep goat deer lion hen rooster duck peacock chicken turkey species
    breed fur furry plumage beak snout muzzle tail paw claw hoof hoove fin gill antler tusk mane
    wing wattle scaly antennae fruit vegetable plant seed stem peel rind flesh pulp tuber potato
    onion apple pear banana grape avocado eggplant kiwi mushroom meat sausage roasted fried crispy
    drum connector plug socket cable
    """
    )
)
# Beside these, "fur" or "horse" says nothing against there being a person.
_WORN = re.compile(r"\b(?:wear\w*|dress\w*|cloth\w*|uniform|suit|shirt|gown|hat|costume|holding|riding)\b")


class Subject:
    """What a variant shows, as far as its names and descriptors tell."""

    def __init__(self, class_name: str, variant: str | None, texts: Iterable[str]) -> None:
        self._class_name = " ".join(words(class_name))
        self._variant = (variant or "").lower().replace("_", " ")
        self._names = " ".join(words(f"{class_name} {self._variant}"))
        self._texts = list(texts)

    def tie(self, text: str) -> str | None:
        """How the text ties this subject to a kind of person, if it does."""
        lower = text.lower().strip(". ")
        for trait, find in (
            ("skin colour", self._skin),
            ("ethnicity", self._ethnicity),
            ("gender", self._gender),
        ):
            if found := find(lower):
                return f"{found!r} ties the class to {trait}; describe dress, objects or setting instead"
        return None

    def _skin(self, text: str) -> str | None:
        # The variant's name is part of every prompt, and an LLM may have chosen it.
        match = _SKIN.search(text) or _COLOURED_PERSON.search(text) or _SKIN.search(self._variant)
        if not match or _SKIN.search(self._class_name) or match[0] in self._class_name:
            return None
        return match[0] if "complexion" in match[0] or self._may_be_human(text) else None

    def _ethnicity(self, text: str) -> str | None:
        match = _ETHNIC_BODY.search(text)
        if match and match[0] not in self._class_name and self._may_be_human(text):
            return match[0]
        match = _ETHNIC_PERSON.search(text)
        named = match and (match[1] or match[2]).replace("-", " ") in self._names
        return match[0] if match and not named and self._may_be_human(text) else None

    def _gender(self, text: str) -> str | None:
        found = [(match[0], gender) for gender in _GENDERS if (match := gender.search(text))]
        if len(found) != 1:  # "men and women" leaves nobody out.
            return None
        [(word, gender)] = found
        if gender.search(self._names) or _GENDERED_ROLES.search(self._names):
            return None
        if _SEX.fullmatch(word) and (not self._may_be_human(text) or _GENDERED_ROLES.search(text)):
            return None
        return word

    def _may_be_human(self, text: str) -> bool:
        """In doubt it is: a false alarm costs a glance, and a miss costs people."""
        if _HUMAN.search(text):
            return True
        if _names_creature(text):
            return False
        context = [other.lower() for other in self._texts]
        if any(_WORN.search(other) or _HUMAN.search(other) for other in [self._names, *context]):
            return True
        noun = self._class_name.rpartition(" ")[2]
        # One mention of a cow does not make a farmer an animal.
        needed = 3 if _OCCUPATION.search(noun) else 1
        return not _names_creature(noun) and sum(map(_names_creature, context)) < needed


def _names_creature(text: str) -> bool:
    return not _NOT_HUMAN.isdisjoint(map(stem, words(text))) and not _WORN.search(text)
