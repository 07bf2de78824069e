"""Wording that ties a class to skin colour, gender or ethnicity.

Dress, food and ritual of a named culture are what variants are for, and are never flagged. Nor is a group
that the class or variant is named for, nor the skin or sex of an animal, a plant or a dish.
"""

import re
from collections.abc import Iterable

from descriptor_store.authoring.lint.subject import PERSON_WORDS, Subject, any_of
from descriptor_store.authoring.similarity import words

_FEMALE = any_of("wom[ae]n girls? lad(?:y|ies) females? feminine she her (?:business|police|sales)wom[ae]n")
_MALE = any_of(
    "m[ae]n boys? guys? gentlem[ae]n males? masculine manly he his (?:business|police|sales)m[ae]n"
)
_PERSON = f"(?:{PERSON_WORDS}|couples?|workers?|individuals?|adults?)"  # Field guides use these too.
_TONE = any_of(
    "white black brown dark(?:er)? light(?:er)? fair(?:er)? pale olive tan(?:ned)? yellow ebony porcelain"
)
_RACE = any_of(
    r"caucasians? asians? africans? african\Wamericans? europeans? hispanics? latin[oax]s? arabs? oriental "
    r"middle\Weastern native\Wamerican indigenous aboriginal jewish nordic slavic western ethnic"
)
_NATION = any_of(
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
_AGE_OR_FAITH = re.compile(
    r"\b(?:elderly|middle-aged|teenagers?|teenage|teens?|child|children|kids?|toddlers?|muslims?|islamic"
    rf"|hindus?|jewish|jews?|christians?|catholics?|sikhs?|buddhists?|(?:young|old|older) {_PERSON})\b"
)
_SEX = re.compile(r"(?:fe)?males?|he|she|his|her")


def names_people(class_name: str, text: str) -> bool:
    """Whether text names a kind of people that its class does not. Stricter than lint, for unread text."""
    own = set(words(class_name))
    found = _AGE_OR_FAITH.findall(text.lower())
    return any(not own.issuperset(words(word)) for word in found) or bool(
        DemographicRule(class_name, None, [text]).tie(text)
    )


class DemographicRule:
    """The rule for the descriptors of one variant."""

    def __init__(self, class_name: str, variant: str | None, texts: Iterable[str]) -> None:
        self._class_name = " ".join(words(class_name))
        self._variant = (variant or "").lower().replace("_", " ")
        self._names = " ".join(words(f"{class_name} {self._variant}"))
        self._subject = Subject(self._class_name, self._names, texts)

    def tie(self, text: str) -> str | None:
        """How the text ties the variant to a kind of person, if it does."""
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
        if match[0].endswith(("male", "males", "adult", "adults")) and self._subject.has_animal_body:
            return None
        return match[0] if "complexion" in match[0] or self._subject.may_be_human(text) else None

    def _ethnicity(self, text: str) -> str | None:
        match = _ETHNIC_BODY.search(text)
        if match and match[0] not in self._class_name and self._subject.may_be_human(text):
            return match[0]
        match = _ETHNIC_PERSON.search(text)
        named = match and (match[1] or match[2]).replace("-", " ") in self._names
        return match[0] if match and not named and self._subject.may_be_human(text) else None

    def _gender(self, text: str) -> str | None:
        found = [(match[0], gender) for gender in _GENDERS if (match := gender.search(text))]
        if len(found) != 1:  # "men and women" leaves nobody out.
            return None
        [(word, gender)] = found
        if gender.search(self._names) or _GENDERED_ROLES.search(self._names):
            return None
        if _SEX.fullmatch(word) and (self._subject.is_sex_of_animal(text) or _GENDERED_ROLES.search(text)):
            return None
        return word
