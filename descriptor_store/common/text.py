"""Comparing, suggesting and showing text that came from users or LLMs."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

# Control characters, the marks that reorder a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def fold(name: str) -> str:
    """A name without what people do not mean as a difference: case, spacing, underscores, typography."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(plain.replace("_", " ").replace("’", "'").split())


def natural_key(name: str) -> list[str]:
    """A key that sorts `3-9` before `10-19`."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())]


def near_matches(name: str, known: Iterable[str], count: int = 3) -> list[str]:
    by_folded = {fold(candidate): candidate for candidate in known}
    wanted = fold(name)
    similar = difflib.get_close_matches(wanted, by_folded, n=count)
    containing = [folded for folded in by_folded if f" {wanted} " in f" {folded} "]
    return [by_folded[folded] for folded in dict.fromkeys(similar + containing)][:count]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A remark such as ` (did you mean 'x' or 'y'?)`, or nothing if no name is close."""
    matches = near_matches(name, known)
    return f" (did you mean {' or '.join(map(repr, matches))}?)" if matches else ""


def listing(items: Sequence[str], most: int = 5) -> str:
    """Items in a sentence: `a, b and c`, or `a, b and 7 more`."""
    parts = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def printable(text: str) -> str:
    """The text on one line, with whatever a terminal would act on spelt out (`\\x1b`)."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
