"""Where an image's bytes are, and naming them by content without reading unchanged files again."""

import hashlib
import os
import stat
import struct
import time
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from PIL import Image

from audits.arrays import Indices, Mask, UInt8Array, UInt64Array
from audits.cache import ShardTable, entry_folder, keys_of
from audits.images.decode import as_viewed
from audits.images.parquet import ParquetCell, read_cell
from audits.images.workers import ahead, in_processes
from audits.models.devices import cores
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import read_bytes
from descriptor_store.common.progress import Progress

DIGEST_BYTES = 32
# File systems stamp times coarsely: a file this young could change again and keep its stamp.
_SETTLED_NS = 2 * 10**9
_READ_BATCH = 4096
_LONGEST_PATH = 1024
# Threads would not help: a `stat` call takes less time than handing over the interpreter.
_FEWEST_FOR_PROCESSES, _SURVEY_BATCH = 200_000, 25_000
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

    def __reduce__(self) -> tuple[type, tuple[str, bytes]]:
        """For a worker process, which must hash the same bytes."""
        return InMemory, (self.name, _as_file(self))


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


class Digests:
    """Each source's SHA-256. At first only those of files that have not changed since they were last read.

    `failures` says why some sources have none. The letter case of paths is corrected in place.
    """

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        self.failures: dict[int, str] = {}
        self._respell = _Respeller()
        self._settled = time.time_ns() - _SETTLED_NS
        self._table = ShardTable(entry_folder("files"), (np.uint8, DIGEST_BYTES))
        self._keys, self._is_settled = _survey(sources, self._settled)
        others = np.flatnonzero(~self._is_settled)
        self._is_settled[others] = True
        self._keys[others] = keys_of(map(self._first_state, others.tolist()))
        self.values, self.is_known = self._table.get(self._keys)

    def of(self, row: int) -> bytes | None:
        return self.values[row].tobytes() if self.is_known[row] else None

    def learn(self, digests: dict[int, bytes]) -> Indices:
        """Take the digests of files that were read. Returns the rows that are new, for `save`."""
        rows = np.array([row for row in digests if not self.is_known[row]], np.int64)
        joined = b"".join(digests[row] for row in rows.tolist())
        self.values[rows], self.is_known[rows] = (
            np.frombuffer(joined, np.uint8).reshape(-1, DIGEST_BYTES),
            True,
        )
        return rows

    def save(self, rows: Indices) -> None:
        """Keep these rows' digests for later runs, unless a file is no longer as it was at first."""

        def state(row: int) -> bytes:
            with suppress(OSError):
                return _state(self.sources[row])[1]
            return b""

        rows = rows[self._is_settled[rows]]
        rows = rows[(keys_of(map(state, rows.tolist())) == self._keys[rows]).all(axis=1)]
        self._table.put(self._keys[rows], self.values[rows])

    def read_unknown(self, progress: Progress) -> None:
        def read(rows: Indices) -> dict[int, bytes]:
            digests = {}
            for row in rows.tolist():
                try:
                    digests[row] = hashlib.sha256(read_source(self.sources[row])).digest()
                except WorkbenchError as error:
                    self.failures[row] = str(error)
            return digests

        unknown = np.flatnonzero(~self.is_known & readable_mask(len(self.sources), self.failures))
        # Parquet can only be read forwards.
        threads = 1 if any(isinstance(self.sources[row], ParquetCell) for row in unknown.tolist()) else 4
        with ThreadPoolExecutor(threads) as pool:
            for start in range(0, len(unknown), _READ_BATCH):
                progress("Reading images", start, len(unknown))
                batch = unknown[start : start + _READ_BATCH]
                self.save(np.concatenate([*map(self.learn, pool.map(read, np.array_split(batch, threads)))]))
                progress("Reading images", start + len(batch), len(unknown))

    def _first_state(self, row: int) -> bytes:
        source = self.sources[row]
        if isinstance(source, InMemory | NoFile):
            self._is_settled[row] = False
            if isinstance(source, NoFile):
                self.failures[row] = NO_PIXELS
            return b""
        try:
            status, state = _state(source)
        except (OSError, ValueError) as error:
            may_respell = isinstance(source, str) and len(source) < _LONGEST_PATH
            if may_respell and (found := self._respell(str(source))) != source:
                self.sources[row] = found
                return self._first_state(row)
            self.failures[row] = getattr(error, "strerror", None) or str(error)
            return b""
        if not stat.S_ISREG(status.st_mode):
            self.failures[row] = "not a file"
        if status.st_ctime_ns > self._settled:
            self._is_settled[row] = False
        return state


def _state(source: Source) -> tuple[os.stat_result, bytes]:
    """The status of a source's file, and a name for the source that changes whenever that file does."""
    path, part = (source, "") if isinstance(source, str) else _place(cast(Member | ParquetCell, source))
    status = os.stat(path)  # noqa: PTH116 (a million Path objects would take seconds)
    facts = _STATE.pack(status.st_ino % 2**64, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return status, facts + os.fsencode(path + part)


def _survey(sources: list[Source], settled: int) -> tuple[UInt64Array, Mask]:
    """The keys of the sources that are plain, settled files, and which those are."""
    work = partial(_survey_part, settled)
    if len(sources) < _FEWEST_FOR_PROCESSES or cores() == 1:
        return work(sources)
    parts = (
        [source if isinstance(source, str) else "" for source in sources[start : start + _SURVEY_BATCH]]
        for start in range(0, len(sources), _SURVEY_BATCH)
    )
    with in_processes(work, cores()) as ask, ahead(ask, parts, cores(), 2 * cores()) as results:
        keys, is_usual = zip(*results)
    return np.concatenate(keys), np.concatenate(is_usual)


def _survey_part(settled: int, sources: Sequence[Source]) -> tuple[UInt64Array, Mask]:
    def state(source: Source) -> bytes:
        try:
            status, name = _state(source) if isinstance(source, str) else (None, b"")
        except (OSError, ValueError):
            return b""
        return name if status and stat.S_ISREG(status.st_mode) and status.st_ctime_ns <= settled else b""

    keys = keys_of(map(state, sources)).copy()
    return keys, (keys != keys_of([b""])).any(axis=1)


def identify(sources: list[Source], progress: Progress) -> tuple[UInt8Array, dict[int, str]]:
    """Each source's SHA-256, and why some have none."""
    digests = Digests(sources)
    digests.read_unknown(progress)
    return digests.values, digests.failures
