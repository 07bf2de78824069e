"""Reading users' files and replacing files safely."""

import json
import os
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError

# What spreadsheets write. More code pages would make short Western files ambiguous.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp932", "cp949", "gb18030"]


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


def decode(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    try:
        return data.decode(found["encoding"] or "utf-8-sig")
    except UnicodeDecodeError as error:
        raise WorkbenchError(f"not a text file (at byte {error.start}); save it as UTF-8") from error


def parse_json(text: str) -> Any:
    """JSON in which no repeated key replaces another."""
    too_deep = WorkbenchError(f"JSON nested deeper than the limit of {limits.JSON_DEPTH}")
    try:
        document = json.loads(text, object_pairs_hook=_distinct_keys)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise WorkbenchError(f"not valid JSON: {error}") from error
    level = [document]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return document
        level = [child for item in containers for child in (item.values() if type(item) is dict else item)]
    raise too_deep


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        [(key, times)] = Counter(key for key, _ in pairs).most_common(1)
        raise WorkbenchError(f"the key {key!r} appears {times} times; rename or merge those entries")
    return result


def check_outputs(outputs: Iterable[Path], inputs: Iterable[str | Path | None] = ()) -> None:
    """Before a long run: each output has a folder to go in, and replaces no input and no other output."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in outputs:
        if os.path.realpath(path) in taken:
            raise WorkbenchError(f"{path} is an input or another output of this command; choose another name")
        if path.is_dir() or not path.parent.is_dir():
            raise WorkbenchError(
                f"cannot write {path}: {'it is a folder' if path.is_dir() else 'no such folder'}"
            )
        taken.add(os.path.realpath(path))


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


def write_bytes(path: Path, data: bytes) -> None:
    """Write a file whole and durably, or leave the old one alone."""
    is_stream = path.is_char_device() or path.is_fifo() or str(path).startswith(("/dev/std", "/dev/fd/"))
    if is_stream:  # It must not be replaced, nor a log behind it emptied.
        try:
            with path.open("ab") as stream:
                stream.write(data)
        except OSError as error:
            raise WorkbenchError(f"cannot write {path}: {error.strerror}") from error
        return
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
