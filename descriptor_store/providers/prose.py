"""Numbered and bulleted lists, which servers send that ignore the schema."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from descriptor_store.common.errors import WorkbenchError

ITEM = re.compile(r"^([ \t]*)(?:[-*+–] +|[•·] *|\(?(\d{1,3})[.)] +)(.*)", re.MULTILINE)


@dataclass(frozen=True)
class _Line:
    text: str
    is_item: bool
    is_title: bool
    depth: tuple[int, bool]  # Bullets under a numbered line belong to it, also without an indent.
    number: int | None = None


def _lines(text: str) -> list[_Line]:
    lines: list[_Line] = []
    for raw in text.splitlines():
        item = ITEM.fullmatch(raw)
        body = (item[3] if item else raw).strip()
        plain = re.sub(r"\*\*|__|`|^#+ ", "", body).strip()
        if plain.count('"') == 2 and plain[0] == plain.rstrip(",")[-1] == '"':
            plain = plain.rstrip(",")[1:-1]
        if not re.search(r"\w", plain) or body.startswith("```"):
            continue
        if not item and raw[0].isspace() and lines and lines[-1].is_item:  # An item that runs on.
            lines[-1] = replace(lines[-1], text=f"{lines[-1].text} {plain}", is_title=False)
            continue
        is_title = plain.endswith(":") or (not item and body.startswith(("#", "**")))
        depth = (len(item[1]), not item[2]) if item else (-1, False)
        number = int(item[2]) if item and item[2] else None
        lines.append(_Line(plain.rstrip(": "), bool(item), is_title, depth, number))
    return lines


def _heads(line: _Line, following: _Line | None) -> bool:
    return line.is_title or (following is not None and following.depth > line.depth)


def listed_descriptors(text: str) -> list[str]:
    """The items of the text's one list. Of two lists, either may be a draft or a remark."""
    lines = _lines(text)
    places = [place for place, line in enumerate(lines) if line.is_item]
    items = [lines[place] for place in places]
    if not items:
        return []
    numbers = [item.number for item in items if item.depth == items[0].depth and item.number is not None]
    is_interrupted = places[-1] - places[0] >= len(places)
    starts_again = any(later < earlier for earlier, later in pairwise(numbers))
    if is_interrupted or starts_again or any(item.depth < items[0].depth for item in items):
        raise WorkbenchError("it holds several lists, and nothing says which is the answer")
    return [item.text for item, following in zip(items, [*items[1:], None]) if not _heads(item, following)]


def listed_variants(text: str) -> list[dict[str, Any]]:
    """Headings with a list under each, or lines of the form `name: one, two, three`."""
    lines = _lines(text)
    variants: list[dict[str, Any]] = []
    heading: _Line | None = None
    for line, following in zip(lines, [*lines[1:], None]):
        name, colon, rest = line.text.partition(": ")
        is_labelled = colon and re.fullmatch(r"(?i)(name|variant)\W*\d*", name)
        if is_labelled or _heads(line, following):
            title = rest if is_labelled else name
            if title.lower() not in ("descriptors", "features"):
                heading = line if title and len(title.split()) <= 6 else None
                if re.match(r"(?i)here\b|.*\b(variants|missing|following)\b", title):
                    heading = None
                if heading:
                    variants.append({"name": title, "descriptors": []})
        elif heading and line.is_item and (line.depth > heading.depth or heading.is_title):
            variants[-1]["descriptors"].append(line.text)
        elif colon and line.is_item:
            heading = None
            variants.append({"name": name, "descriptors": rest.split(";" if ";" in rest else ", ")})
    return [variant for variant in variants if variant["descriptors"]]
