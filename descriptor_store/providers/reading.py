"""From a reply's text to descriptors and variants: JSON under our schemas, or a list in prose."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import schemas
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import parse_json
from descriptor_store.pack import Descriptor
from descriptor_store.providers import prose
from descriptor_store.providers.failures import ProviderError
from descriptor_store.providers.reasoning import answer_in, is_reasoning, thinks_aloud

DESCRIPTORS_SCHEMA = "descriptors_reply"
VARIANTS_SCHEMA = "variants_reply"

_LONGEST_REPLY = 200_000
_LONGEST_LIST = 100  # Not in the schemas, as Gemini rejects a large `maxItems`.
_NUMBERING = re.compile(r"^\d{1,2}[.)] ")  # A model that is held to JSON may still number its list.
_JSON_START = re.compile(r'\{\s*["\'}]|^\s*\[\s*["{\]]', re.MULTILINE)
_REFUSAL = re.compile(
    r"\W*(sorry|i['’ ]a?m (sorry|afraid|unable|not able)|i apologi[sz]e|as an ai"
    r"|i (can ?not|can['’]t|won['’]t|will not|must decline))\b",
    re.IGNORECASE,
)
_ERROR = re.compile(
    r"\W*(\w+ ){0,2}\w*(error|exception|traceback|exceeded|unavailable|overloaded|unauthori[sz]ed)\b"
    r"|\W*(too many requests|rate limit|[45]\d\d )|<!doctype|<html",
    re.IGNORECASE,
)


def read_descriptors(reply: str) -> tuple[str, ...]:
    if not (texts := _tidy(_listed(reply, DESCRIPTORS_SCHEMA, "descriptors", prose.listed_descriptors))):
        raise ProviderError("empty reply: it lists no descriptors")
    return texts


def read_variants(reply: str) -> list[tuple[str, tuple[str, ...]]]:
    """Each variant's name and descriptors. An empty list is an answer: the model finds nothing missing."""
    entries = _listed(reply, VARIANTS_SCHEMA, "variants", prose.listed_variants)
    tidied = [(_tidy([entry["name"]]), _tidy(_within_limit(entry["descriptors"]))) for entry in entries]
    variants = [(names[0], texts) for names, texts in tidied if names and texts]
    if entries and not variants:
        raise ProviderError("malformed reply: its variants lack their names or their descriptors")
    return variants


def _listed(reply: str, schema: str, field: str, from_prose: Callable[[str], list[Any]]) -> list[Any]:
    """The list that the schema has under `field`."""
    if len(reply) > _LONGEST_REPLY:
        raise ProviderError(f"malformed reply: it is {len(reply):,} characters long")
    try:
        found = parse_json(reply)  # First, as a descriptor in it may look like a mark of reasoning.
    except WorkbenchError:
        found = _found_in_text(answer_in(reply.strip()), field, from_prose)
    if isinstance(found, dict) and found.get("error"):
        raise ProviderError(f"the reply is an error: {json.dumps(found['error'])[:200]}")
    document = found if isinstance(found, dict) else {field: found}
    try:
        # Models that are not held to the schema add keys, such as the category's name.
        schemas.validate({key: value for key, value in document.items() if key == field}, schema)
    except schemas.SchemaViolation as error:
        raise ProviderError(f"malformed reply: {error}") from None
    return _within_limit(document[field])


def _within_limit(items: list[Any]) -> list[Any]:
    if len(items) > _LONGEST_LIST:
        raise ProviderError(
            f"malformed reply: it lists {len(items):,} items, and the limit is {_LONGEST_LIST}"
        )
    return items


def _found_in_text(text: str, field: str, from_prose: Callable[[str], list[Any]]) -> Any:
    if not text:
        raise ProviderError("empty reply")
    if _REFUSAL.match(text):
        raise ProviderError(f"the model refused: {text.splitlines()[0][:200]}")
    if _ERROR.match(text) and not prose.ITEM.match(text) and not _JSON_START.match(text):
        raise ProviderError(f"the reply is an error: {text.splitlines()[0][:200]}")
    try:
        if match := _JSON_START.search(text):
            return _json_answer(text, match.start())
        if thinks_aloud(text):
            raise WorkbenchError("it holds reasoning, and nothing marks where the answer starts")
        if not (found := from_prose(text)):
            raise WorkbenchError(f"it holds neither JSON nor a numbered or bulleted list of {field}")
    except WorkbenchError as error:
        raise ProviderError(f"malformed reply: {error}") from None
    return found


def _json_answer(text: str, start: int) -> Any:
    """The text's one JSON value. Of two, or of one in the midst of reasoning, either may be a draft."""
    before, rest = text[:start], text[start:].lstrip()
    try:
        end = json.JSONDecoder().raw_decode(rest)[1]
    except (ValueError, RecursionError):
        end = len(rest)  # `parse_json` says what is wrong.
    value, after = parse_json(rest[:end]), rest[end:]
    has_rival = _JSON_START.search(after) or (_has_words(before) and prose.ITEM.search(after))
    if has_rival or (_has_words(after) and thinks_aloud(before + after)):
        raise WorkbenchError(
            "it holds JSON beside other lists or reasoning, and nothing says which is the answer"
        )
    return value


def _has_words(text: str) -> bool:
    return bool(re.search(r"\w", text.replace("```json", "")))


def _tidy(texts: Iterable[str]) -> tuple[str, ...]:
    """Each text once, on one line, and fit for a pack."""
    lines = [_NUMBERING.sub("", " ".join(text.split())) for text in texts]
    if any(map(is_reasoning, lines)):  # The items around it may be reasoning too.
        raise ProviderError("malformed reply: its list holds the model's reasoning")
    try:
        return tuple(dict.fromkeys(Descriptor(line).text for line in lines if line.strip(" .…")))
    except WorkbenchError as error:
        raise ProviderError(f"malformed reply: {error}") from None
