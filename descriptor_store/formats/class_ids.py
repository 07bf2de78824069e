"""Telling the ids in a list of classes from the names."""

import re
from typing import NamedTuple

from descriptor_store.common.errors import WorkbenchError

VERBATIM = "if these are the names, put a first line 'class' above them"
# A number, or an id of WordNet or Open Images.
_ID = re.compile(r"\d+|n\d{8}|/[mg]/\w+")
# The `001.` of `001.Barn_Owl`, or all of `c2`.
LEADING_CODE = re.compile(r"^[a-zA-Z]?\d+(?:[\W_]+|$)")
_NUMBER_FIRST = re.compile(r'"?(?P<id>\d{1,9})"?(?: ?[):,;|]\s*| ?[.-](?!\d+\b)\s*|\s+)(?P<name>.+)')
_NUMBER_LAST = re.compile(r"(?P<name>.*[^\s:,;|])[\s:,;|]{1,20}(?P<id>\d{1,9})")
_PLURAL = re.compile(r"[^\Wsu]s\b|\b(people|children|(wo)?men|feet)\b", re.IGNORECASE)
_CODED = (
    # ImageNet: `n01440764 tench, Tinca tinca`, where the first synonym is the name.
    re.compile(r'(?P<id>n\d{8})[\s:,;|-]+(?:\d+ )?"?(?P<name>[^,"]+).*'),
    # Open Images: `/m/011k07,Tortoise`.
    re.compile(r"(?P<id>/[mg]/\w+)[\s,;]+(?P<name>.+)"),
    # CUB and Caltech: `001.Black_footed_Albatross`.
    re.compile(r"(?P<id>\d+)\.(?!\d+\b)(?P<name>\S.*)"),
    # Places and SUN: `/a/apartment_building/outdoor 8`, whose folder is `apartment_building-outdoor`.
    re.compile(r"/[a-z]/(?P<path>\S+)(?:\s+(?P<id>\d+))?"),
)


class ListedClass(NamedTuple):
    """An entry of a class list. `codes` are the ids and folder names that stand for it."""

    name: str
    place: str
    codes: tuple[str, ...] = ()


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def has_code(text: str) -> bool:
    return is_id(text) or bool(LEADING_CODE.match(text))


def without_ids(entries: list[ListedClass]) -> list[ListedClass]:
    """The entries with a public data set's ids moved from their names to their codes."""
    named = [entry for entry in entries if entry.name]
    for pattern in _CODED:
        if _mostly_match(pattern, named):
            return _split(pattern, named)
    return entries


def without_numbers(lines: list[ListedClass]) -> list[ListedClass]:
    """The lines without their numbering. A number that repeats, or tells two names apart, is no id."""
    named = [line for line in lines if line.name]
    for pattern in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = _mostly_match(pattern, named)
        numbers, names = {int(match["id"]) for match in matches}, {match["name"] for match in matches}
        if len(numbers) == len(matches) > 1 and len(names) > 0.9 * len(matches):
            if min(numbers) <= 1 and not _are_counts(matches):
                return _split(pattern, named)
            if pattern is _NUMBER_FIRST:
                raise WorkbenchError(
                    f"is the number in {matches[0][0]!r} an id? If so, remove the numbers; {VERBATIM}"
                )
    return lines


def _are_counts(matches: list[re.Match[str]]) -> bool:
    """Whether the numbers count things, as in `1 dog` and `2 cats`: all but the 1 have a plural."""
    return all(
        match[0] == f"{match['id']} {match['name']}"
        and bool(_PLURAL.search(match["name"])) == (match["id"] != "1")
        for match in matches
    )


def _mostly_match(pattern: re.Pattern[str], entries: list[ListedClass]) -> list[re.Match[str]]:
    """The matches, if more than half of the entries match."""
    matches = [match for entry in entries if (match := pattern.fullmatch(entry.name))]
    return matches if 2 * len(matches) > len(entries) else []


def _split(pattern: re.Pattern[str], entries: list[ListedClass]) -> list[ListedClass]:
    split = []
    for text, place, codes in entries:
        match = pattern.fullmatch(text)
        if not match:
            raise WorkbenchError(f"{place}: {text!r} has no id, unlike the others; give it one or remove it")
        parts = match.groupdict()
        name = parts.get("name") or parts["path"].replace("/", "-")
        split.append(ListedClass(name.strip(), place, (*codes, text, *filter(None, [parts["id"]]))))
    return split
