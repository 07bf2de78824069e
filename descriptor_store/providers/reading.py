"""From a reply's text to descriptors and variants: JSON under our schemas, or a list in prose."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import schemas
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import parse_json
from descriptor_store.pack import Descriptor
from descriptor_store.providers.base import ProviderError

DESCRIPTORS_SCHEMA = "descriptors_reply"
VARIANTS_SCHEMA = "variants_reply"

_LONGEST_REPLY = 200_000
_ITEM = re.compile(r"(\s*)(?:[-*+–]\s+|[•·]\s*|\(?(\d{1,3})[.)]\s+)(.*)")
_NUMBERING = re.compile(r"^\d{1,2}[.)] ")  # A model that is held to JSON may still number its list.
_JSON_START = re.compile(r'\{\s*["\'}]|^\s*\[\s*["{\]]', re.MULTILINE)
_REFUSAL = re.compile(
    r"\W*(sorry|i['’ ]a?m (sorry|afraid|unable|not able)|i apologi[sz]e|as an ai"
    r"|i (can ?not|can['’]t|won['’]t|will not|must decline))\b",
    re.IGNORECASE,
)
_LONGEST_BARE_LINE = 12  # Words. Longer lines without a bullet are talk.


def read_descriptors(reply: str) -> tuple[str, ...]:
    document = _document(reply, DESCRIPTORS_SCHEMA, "descriptors", _listed_descriptors)
    if not (texts := _tidy(document["descriptors"])):
        raise ProviderError("empty reply: it lists no descriptors")
    return texts


def read_variants(reply: str) -> list[tuple[str, tuple[str, ...]]]:
    """Each variant's name and descriptors. An empty list is an answer: the model finds nothing missing."""
    document = _document(reply, VARIANTS_SCHEMA, "variants", _listed_variants)
    variants = []
    for entry in document["variants"]:
        names, texts = _tidy([entry["name"]]), _tidy(entry["descriptors"])
        if not names or not texts:
            raise ProviderError("malformed reply: a variant lacks its name or its descriptors")
        variants.append((names[0], texts))
    return variants


def _document(reply: str, schema: str, field: str, from_prose: Callable[[list["_Line"]], list[Any]]) -> Any:
    if len(reply) > _LONGEST_REPLY:
        raise ProviderError(f"malformed reply: it is {len(reply):,} characters long")
    text = reply.rpartition("</think>")[2].strip()  # Reasoning models think aloud first.
    if not text:
        raise ProviderError("empty reply")
    if text.startswith("<think>"):
        raise ProviderError("the reply was cut off while the model was still reasoning")
    if _REFUSAL.match(text):
        raise ProviderError(f"the model refused: {text.splitlines()[0][:200]}")
    try:
        if start := _JSON_START.search(text):
            end = max(text.rfind("}"), text.rfind("]")) + 1
            found = parse_json(text[start.start() : end or None])
        elif not (found := from_prose(_lines(text))):
            raise WorkbenchError(f"it holds neither JSON nor a list of {field}")
        document = {field: found} if isinstance(found, list) else found
        schemas.validate(document, schema)
    except (WorkbenchError, schemas.SchemaViolation) as error:
        raise ProviderError(f"malformed reply: {error}") from None
    return document


def _tidy(texts: Iterable[str]) -> tuple[str, ...]:
    """Each text once, on one line, and fit for a pack."""
    lines = [_NUMBERING.sub("", " ".join(text.split())) for text in texts]
    try:
        return tuple(dict.fromkeys(Descriptor(line).text for line in lines if line.strip(" .…")))
    except WorkbenchError as error:
        raise ProviderError(f"malformed reply: {error}") from None


@dataclass(frozen=True)
class _Line:
    text: str
    is_item: bool
    is_title: bool
    depth: tuple[int, bool]  # Bullets under a numbered line belong to it, also without an indent.


def _lines(text: str) -> list[_Line]:
    lines: list[_Line] = []
    for raw in text.splitlines():
        item = _ITEM.fullmatch(raw)
        body = (item[3] if item else raw).strip()
        plain = re.sub(r"\*\*|__|`|^#+ ", "", body).strip()
        if plain.count('"') == 2 and plain[0] == plain.rstrip(",")[-1] == '"':
            plain = plain.rstrip(",")[1:-1]
        if not re.search(r"\w", plain) or body.startswith("```"):
            continue
        if not item and raw[0].isspace() and lines and lines[-1].is_item:  # An item that runs on.
            last = lines.pop()
            lines.append(_Line(f"{last.text} {plain}", True, False, last.depth))
            continue
        is_title = plain.endswith(":") or (not item and body.startswith(("#", "**")))
        depth = (len(item[1]), not item[2]) if item else (-1, False)
        lines.append(_Line(plain.rstrip(": "), bool(item), is_title, depth))
    return lines


def _heads(line: _Line, following: _Line | None) -> bool:
    return line.is_title or (following is not None and following.depth > line.depth)


def _listed_descriptors(lines: list[_Line]) -> list[str]:
    if any(line.is_item for line in lines):
        pairs = zip(lines, [*lines[1:], None])
        return [line.text for line, following in pairs if line.is_item and not _heads(line, following)]
    bare = [line.text for line in lines if not line.is_title]
    is_list = all(len(text.split()) <= _LONGEST_BARE_LINE and text[-1] not in "!?>" for text in bare)
    return bare if len(bare) >= 3 and is_list else []


def _listed_variants(lines: list[_Line]) -> list[dict[str, Any]]:
    """Headings with a list under each, or lines of the form `name: one, two, three`."""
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
