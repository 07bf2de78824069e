"""Where an image's bytes are, and naming them by content without reading unchanged files again."""

import hashlib
import os
import stat
import struct
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from audits.arrays import Bytes
from audits.embedding.cache import ShardTable, entry_folder, keys_of
from descriptor_store import limits
from descriptor_store.errors import WorkbenchError
from descriptor_store.files import read_bytes
from descriptor_store.progress import Progress

DIGEST_BYTES = 32
# File systems stamp times coarsely: a file this young could change again and keep its stamp.
_SETTLED_NS = 2 * 10**9
_READ_BATCH = 4096
_STATE = struct.Struct("QQqq")


class Member(NamedTuple):
    """A file inside an uncompressed archive."""

    archive: str
    offset: int
    size: int


Source = str | Member


def read_source(source: Source) -> bytes:
    if isinstance(source, str):
        return read_bytes(source, limits.IMAGE_FILE_BYTES)
    limits.check_limit(source.size, limits.IMAGE_FILE_BYTES, "bytes")
    try:
        with open(source.archive, "rb") as file:  # noqa: PTH123
            file.seek(source.offset)
            return file.read(source.size)
    except OSError as error:
        raise WorkbenchError(error.strerror or str(error)) from error


def identify(sources: Sequence[Source], progress: Progress) -> tuple[Bytes, dict[int, str]]:
    """Each source's SHA-256, and the reasons why some have none."""
    failures: dict[int, str] = {}
    remember = np.ones(len(sources), bool)
    settled = time.time_ns() - _SETTLED_NS

    def state(index: int) -> bytes:
        source = sources[index]
        path, part = (source, "") if isinstance(source, str) else (source.archive, f"\0{source.offset}")
        try:
            status = os.stat(path)  # noqa: PTH116 (a million Path objects would take seconds)
        except (OSError, ValueError) as error:
            failures[index] = getattr(error, "strerror", None) or str(error)
            return b""
        if not stat.S_ISREG(status.st_mode):
            failures[index] = "not a file"
        if status.st_ctime_ns > settled:
            remember[index] = False
        facts = _STATE.pack(status.st_ino % 2**64, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return facts + os.fsencode(path + part)

    def digest(indices: list[int]) -> None:
        for index in indices:
            try:
                digests[index] = np.frombuffer(hashlib.sha256(read_source(sources[index])).digest(), np.uint8)
            except WorkbenchError as error:
                failures[index] = str(error)
                remember[index] = False

    keys = keys_of(map(state, range(len(sources))))
    table = ShardTable(entry_folder("files"), (np.uint8, DIGEST_BYTES))
    digests, known = table.get(keys)
    known[list(failures)] = True
    unknown = np.flatnonzero(~known)
    with ThreadPoolExecutor(4) as pool:
        for start in range(0, len(unknown), _READ_BATCH):
            progress("Reading images", start, len(unknown))
            batch = unknown[start : start + _READ_BATCH]
            list(pool.map(digest, [part.tolist() for part in np.array_split(batch, 4)]))
            table.put(keys[batch[remember[batch]]], digests[batch[remember[batch]]])
            progress("Reading images", start + len(batch), len(unknown))
    return digests, failures
