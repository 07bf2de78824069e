"""Whether a variant shows people, or an animal or thing whose skin and sex may be described."""

import re
from collections.abc import Iterable
from functools import cached_property

from descriptor_store.authoring.similarity import stem, words


def any_of(text: str) -> str:
    """A pattern for any one of the text's words."""
    return f"(?:{'|'.join(text.split())})"


PERSON_WORDS = any_of(
    "persons? people m[ae]n wom[ae]n boys? girls? lad(?:y|ies) guys? child(?:ren)? kids? humans? brides? "
    "grooms? guests? teenagers? folks?"
)
_HUMAN = re.compile(rf"\b{PERSON_WORDS}\b(?!-)")
# Kinds of people that a class may be named for. An ending proves nothing: see warbler and flicker.
_ROLE = re.compile(
    any_of(
        r"""\w{3,}(?:ist|ician|[^ir]m[ae]n|person) doctor nurse surgeon engineer teacher professor student
        pilot chef cook farmer lawyer judge officer soldier firefighter athlete player dancer singer actor
        manager executive ceo boss leader president secretary assistant cashier clerk waiter cleaner
        housekeeper driver builder carpenter plumber mechanic programmer developer designer architect
        accountant librarian attendant criminal thief patient customer parent couple"""
    )
    + "s?"
)
# How a field guide tells the sexes apart: by colour, marking or size.
_COLOUR = any_of(
    "black white gr[ae]y brown red blue green yellow orange purple pink olive buff tan rufous chestnut "
    "cinnamon golden crimson scarlet rust rusty violet dark pale bright dull drab plain light large small big"
)
_MARKING = re.compile(
    rf"\b(?:{_COLOUR}(?:d?ish|g?e?r|ly)?|colou?r\w*|iridescen\w+|glossy|strip\w+|streak\w*|spot(?:s|ted)?"
    r"|patch(?:es)?|mottled|barred|markings?|dimorph\w+|breeding|courtship|juveniles?|immature)\b"
)
_ANATOMY = re.compile(
    r"\b(?:feather\w*|plumes?|crest(?:s|ed)?|bill(?:ed)?|nape|rump|flanks?|(?:under|upper) ?parts|wing\w*"
    r"|eye-?ring|gorget|talons?|webbed|horns?|dewlap|thorax|abdomen|nest\w*|perch\w+|\w+birds?)\b"
)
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
_OF_PEOPLE = re.compile(
    rf"\b(?:wear\w*|dress\w*|cloth\w*|uniforms?(?! {_COLOUR}| colou?r)|suits?|shirts?|gowns?|hats?|scrubs"
    r"|aprons?|jackets?|ties?|lab coats?|hair(?:ed)?|skin(?:ned)?|glasses|helmets?)\b"
)


class Subject:
    """What a variant shows, as far as its names and descriptors tell. Its methods take lower-case text."""

    def __init__(self, class_name: str, names: str, texts: Iterable[str]) -> None:
        self._noun = class_name.rpartition(" ")[2]
        self._texts = [text.lower() for text in texts]
        self._context = [names, *self._texts]

    def may_be_human(self, text: str) -> bool:
        """Whether the text may be about a person. In doubt it is: a false alarm costs only a glance."""
        if _HUMAN.search(text) or _ROLE.fullmatch(self._noun):
            return True
        if _names_creature(text):
            return False
        if any(_WORN.search(other) or _HUMAN.search(other) for other in self._context):
            return True
        # One mention of a cow does not make a herder an animal.
        needed = 3 if _OCCUPATION.search(self._noun) else 1
        return not _names_creature(self._noun) and sum(map(_names_creature, self._texts)) < needed

    def is_sex_of_animal(self, text: str) -> bool:
        """Whether the text's "male" or "her" is an animal. No list has all species, so wording decides."""
        if not self.may_be_human(text):
            return True
        if _HUMAN.search(text) or _ROLE.fullmatch(self._noun):
            return False
        is_marked = "male" in text and bool(_MARKING.search(text) or _ANATOMY.search(text))
        return self.has_animal_body or (is_marked and not self._signs_of_people)

    @cached_property
    def has_animal_body(self) -> bool:
        """Whether several descriptors name an animal's parts, and few name what people have."""
        parts = [text for text in self._texts if _ANATOMY.search(text) or _names_creature(text)]
        is_clear = len(parts) >= max(2, 3 * self._signs_of_people) and any(map(_ANATOMY.search, parts))
        return is_clear and not _ROLE.fullmatch(self._noun)

    @cached_property
    def _signs_of_people(self) -> int:
        return sum(1 for text in self._context if _HUMAN.search(text) or _OF_PEOPLE.search(text))


def _names_creature(text: str) -> bool:
    return not _NOT_HUMAN.isdisjoint(map(stem, words(text))) and not _WORN.search(text)
