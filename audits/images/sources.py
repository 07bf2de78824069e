"""Where an image's bytes are, and naming them by content without reading unchanged files again."""

import hashlib
import os
import stat
import struct
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from audits.arrays import Mask, UInt8Array
from audits.cache import ShardTable, entry_folder, keys_of
from audits.images.decode import as_viewed
from audits.images.parquet import ParquetCell, read_cell
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import read_bytes
from descriptor_store.common.progress import Progress

DIGEST_BYTES = 32
# File systems stamp times coarsely: a file this young could change again and keep its stamp.
_SETTLED_NS = 2 * 10**9
_READ_BATCH = 4096
_LONGEST_PATH = 1024
_STATE = struct.Struct("QQqq")


class Member(NamedTuple):
    """A file inside an uncompressed archive."""

    archive: str
    offset: int
    size: int


@dataclass(frozen=True, slots=True)
class InMemory:
    """A file's bytes, or a Pillow image that no file holds."""

    name: str
    content: bytes | bytearray | memoryview | Image.Image = field(hash=False, repr=False)


@dataclass(frozen=True, slots=True)
class NoFile:
    """A row that has only a vector."""

    row: int


Source = str | Member | ParquetCell | InMemory | NoFile
NO_PIXELS = "this needs the picture, and there is only its vector"


def read_source(source: Source) -> bytes:
    if isinstance(source, str):
        return read_bytes(source, limits.IMAGE_FILE_BYTES)
    if isinstance(source, NoFile):
        raise WorkbenchError(NO_PIXELS)
    if isinstance(source, ParquetCell | InMemory):
        data = read_cell(source) if isinstance(source, ParquetCell) else _as_file(source)
        limits.check_limit(len(data), limits.IMAGE_FILE_BYTES, "bytes")
        return data
    limits.check_limit(source.size, limits.IMAGE_FILE_BYTES, "bytes")
    try:
        with open(source.archive, "rb") as file:  # noqa: PTH123
            file.seek(source.offset)
            return file.read(source.size)
    except OSError as error:
        raise WorkbenchError(error.strerror or str(error)) from error


def _as_file(source: InMemory) -> bytes:
    if not isinstance(source.content, Image.Image):
        return bytes(source.content)
    # PPM has no tag to turn it again, and no compression whose version could change its hash.
    picture = as_viewed(source.content)
    return b"P6\n%d %d\n255\n" % picture.size + picture.tobytes()


def _place(source: Member | ParquetCell) -> tuple[str, str]:
    """The file that holds a source, and what tells it from that file's others."""
    if isinstance(source, Member):
        return source.archive, f"\0{source.offset}"
    return source.file, f"\0{source.column}\0{source.row}"


def readable_mask(count: int, failures: dict[int, str]) -> Mask:
    mask = np.ones(count, bool)
    mask[list(failures)] = False
    return mask


class _Respeller:
    """Finds a file that a manifest from Windows or macOS names in another letter case or composition."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, list[str]]] = {}

    def __call__(self, path: str) -> str:
        folder, name = os.path.split(path)
        if not name or os.path.lexists(path):
            return path
        folder = self(folder)
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError, ValueError):
                for entry in os.scandir(folder or "."):
                    listing.setdefault(_caseless(entry.name), []).append(entry.name)
        alike = self._listings[folder].get(_caseless(name), [])
        return os.path.join(folder, alike[0]) if len(alike) == 1 else path  # noqa: PTH118


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def identify(sources: list[Source], progress: Progress) -> tuple[UInt8Array, dict[int, str]]:
    """Each source's SHA-256, and why some have none. Corrects the letter case of paths in place."""
    respell = _Respeller()
    failures: dict[int, str] = {}
    remember = np.ones(len(sources), bool)
    settled = time.time_ns() - _SETTLED_NS

    def state(index: int) -> bytes:
        source = sources[index]
        if isinstance(source, str):
            path, part = source, ""
        elif isinstance(source, Member | ParquetCell):
            path, part = _place(source)
        else:
            remember[index] = False
            if isinstance(source, NoFile):
                failures[index] = NO_PIXELS
            return b""
        try:
            status = os.stat(path)  # noqa: PTH116 (a million Path objects would take seconds)
        except (OSError, ValueError) as error:
            if not part and len(path) < _LONGEST_PATH and (found := respell(path)) != path:
                sources[index] = found
                return state(index)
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
    # Parquet can only be read forwards.
    threads = 1 if any(isinstance(sources[index], ParquetCell) for index in unknown.tolist()) else 4
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(unknown), _READ_BATCH):
            progress("Reading images", start, len(unknown))
            batch = unknown[start : start + _READ_BATCH]
            list(pool.map(digest, [part.tolist() for part in np.array_split(batch, threads)]))
            table.put(keys[batch[remember[batch]]], digests[batch[remember[batch]]])
            progress("Reading images", start + len(batch), len(unknown))
    return digests, failures
