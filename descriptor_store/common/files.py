"""Reading users' files and replacing files safely."""

import codecs
import json
import os
import re
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import webencodings

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import listing

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TOO_DEEP = f"JSON nested deeper than the limit of {limits.JSON_DEPTH}"
_CONFLICT_MARKER = re.compile(r"^(?:<{7,}|>{7,})(?![^\s,;])", re.MULTILINE)
_encoding: ContextVar[str | None] = ContextVar("encoding", default=None)


def read_bytes(path: str | Path, limit: int) -> bytes:
    """The file's content. Errors leave naming the file to the caller (see `errors.located`)."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (a Path costs more than a small read)
            size = os.fstat(file.fileno()).st_size
            limits.check_limit(size, limit, "bytes")
            data = file.read(size or limit + 1)  # A pipe reports no size.
    except OSError as error:
        raise WorkbenchError(error.strerror or str(error)) from error
    except ValueError as error:
        raise WorkbenchError(f"not a usable path ({error})") from error
    limits.check_limit(len(data), limit, "bytes")
    return data


@contextmanager
def text_encoding(name: str | None) -> Iterator[None]:
    """Read the text files inside the block in this encoding. None leaves it as it is."""
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise WorkbenchError(f"--encoding {name!r} is unknown; give one such as cp1252 or gb18030") from None
    token = _encoding.set(name or _encoding.get())
    try:
        yield
    finally:
        _encoding.reset(token)


def named_encoding() -> str | None:
    return _encoding.get()


def read_text(path: Path, limit: int) -> str:
    """The file's text, by its byte-order mark, else the `text_encoding`. JSON's standard fixes UTF-8."""
    is_json = path.suffix.lower() in JSON_SUFFIXES
    name = "utf-8" if is_json else named_encoding() or "utf-8"
    way_out = "save it as UTF-8"
    if not is_json:
        way_out += ' (in Excel, "CSV UTF-8"), or name its encoding with --encoding, such as cp1252'
    codec = webencodings.Encoding(name, codecs.lookup(name))
    try:
        text: str = webencodings.decode(read_bytes(path, limit), codec, "strict")[0]
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise WorkbenchError(f"line {line} is not {name.upper()} text; {way_out}") from error
    if "\0" in text:  # As in UTF-16 without its mark.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise WorkbenchError(f"line {line} holds a zero byte, which is not text; {way_out}")
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT_MARKER.search(text)):
        line = text.count("\n", 0, marker.start()) + 1
        raise WorkbenchError(f"line {line} is one of git's conflict markers; resolve the conflict first")
    return text


def parse_json(text: str) -> Any:
    """JSON in which no repeated key replaces another."""
    try:
        document = _DECODER.decode(text)
    except RecursionError:
        raise WorkbenchError(_TOO_DEEP) from None
    except ValueError as error:
        raise WorkbenchError(f"not valid JSON: {error}") from error
    if text.count("[") + text.count("{") <= limits.JSON_DEPTH:
        return document
    level = [document]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return document
        level = [child for item in containers for child in (item.values() if type(item) is dict else item)]
    raise WorkbenchError(_TOO_DEEP)


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        repeated = [f"{key!r} appears {times} times" for key, times in counts.items() if times > 1]
        raise WorkbenchError(f"the key {listing(repeated, 100)}; rename or merge those entries")
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_distinct_keys)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = Path(os.path.realpath(path))  # Write through a link, not over it.
    scratch = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise WorkbenchError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if scratch.exists():
            scratch.unlink()
