"""When two descriptors say the same thing."""

import re
from functools import lru_cache

from descriptor_store.common.text import fold

_ARTICLES = frozenset(["a", "an", "the"])
_FILLER = re.compile(
    "a|an|the|and|or|of|with|on|in|its|their|is|are|be|has|have|having|may|can|often|typically|usually|very"
    "|that|which"
)
_SPELLINGS = {
    "gray": "grey",
    "colour": "color",
    "colored": "color",
    "coloured": "color",
    "big": "large",
    "little": "small",
    "pointy": "pointed",
    "rounded": "round",
    "feet": "foot",
    "teeth": "tooth",
    "leave": "leaf",
}
# Marks such as "+" and emoji carry meaning; these do not.
_PUNCTUATION = re.compile(r"[,;:!?()\[\]\"“”/–—。、-]|\.(?!\d)")


def words(text: str) -> list[str]:
    return _PUNCTUATION.sub(" ", fold(text)).split()


@lru_cache(maxsize=2**17)
def wording(text: str) -> str:
    """The text without case, punctuation, articles or a leading "has". Equal wordings are repeats."""
    kept = [word for word in words(text) if word not in _ARTICLES]
    return " ".join(kept[1:] if kept[:1] == ["has"] else kept) or fold(text)


@lru_cache(maxsize=2**17)
def gist(text: str) -> frozenset[str]:
    """The words that carry meaning, in one spelling and no order."""
    stems = (stem(word) for word in words(text) if not _FILLER.fullmatch(word))
    return frozenset(_SPELLINGS.get(word, word) for word in stems) or frozenset([fold(text)])


def stem(word: str) -> str:
    """A rough English singular."""
    if len(word) < 4 or word.endswith(("ss", "us")) or not word.endswith("s"):
        return word
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    return word[:-2] if word.endswith(("sses", "ches", "shes", "xes")) else word[:-1]
