"""Fixed-size records under 128-bit keys, in immutable shard files that several processes may share.

A shard is its keys, then its records. Its name holds its row count and checksum.
"""

import hashlib
import os
import secrets
import shutil
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import DTypeLike, NDArray

from audits.arrays import Indices, Mask, UInt8Array, UInt64Array
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import replacing
from descriptor_store.common.local_paths import expanded
from descriptor_store.pack_json import content_hash

KEY_BYTES = 16
SECTIONS = ("models", "files", "images", "prompts", "demo")
_MERGE_AT = 16
_FULL_ROWS = _MERGE_AT**3
_READERS = 4


def cache_folder() -> Path:
    chosen = os.environ.get("WORKBENCH_CACHE")
    return expanded(chosen) if chosen else platformdirs.user_cache_path("descriptor-workbench")


def entry_folder(section: str, *identity: object) -> Path:
    """The folder for whatever `identity` describes: everything that could change what is kept there."""
    return cache_folder() / section / f"wb-{content_hash(identity)[:24]}"


def file_state(path: str | Path) -> str:
    """A text that changes whenever the file does. ctime catches an edit that restored the size and mtime."""
    try:
        stat = Path(path).stat()
    except OSError:
        return "missing"
    return f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def cache_sizes() -> dict[str, int]:
    """The bytes in each section."""
    files = {section: (cache_folder() / section).glob("wb-*/*") for section in SECTIONS}
    return {section: sum(f.stat().st_size for f in found if f.is_file()) for section, found in files.items()}


def write_entry(path: Path, *parts: bytes | memoryview) -> None:
    """Write a cache file atomically."""
    try:
        with replacing(path) as scratch:
            path.parent.mkdir(parents=True, exist_ok=True)
            with scratch.open("wb") as file:
                file.writelines(parts)
    except WorkbenchError as error:
        raise WorkbenchError(
            f"{error}. What is cached so far is kept: make room, or set WORKBENCH_CACHE to another folder"
        ) from error


def keys_of(names: Iterable[bytes]) -> UInt64Array:
    joined = b"".join(hashlib.sha256(name).digest()[:KEY_BYTES] for name in names)
    return np.frombuffer(joined, np.uint64).reshape(-1, 2)


def keys_from_digests(digests: UInt8Array) -> UInt64Array:
    return np.ascontiguousarray(digests[:, :KEY_BYTES]).view(np.uint64)


class ShardTable:
    """The records of one type in one folder of the cache."""

    def __init__(self, folder: Path, record: DTypeLike) -> None:
        self._folder = folder
        self._record = np.dtype(record)
        self._raw = np.dtype(f"V{self._record.itemsize}")
        self._lock = threading.Lock()
        self._keys: dict[str, UInt64Array] = {}

    def get(self, keys: UInt64Array) -> tuple[NDArray[Any], Mask]:
        """The records of these keys (zeros where there is none), and which keys were found."""
        records = np.zeros(len(keys), self._record)
        found = np.zeros(len(keys), bool)
        # As bytes, records are copied three times as fast as field by field.
        raw = records.reshape(-1).view(np.uint8).view(self._raw)

        def fill(name: str, asked: Indices, rows: Indices) -> bool:
            if (shard := self._read(name)) is None:
                return False
            is_whole = len(rows) == len(shard[1]) and (np.diff(rows) == 1).all()
            raw[asked], found[asked] = shard[1] if is_whole else shard[1][rows], True
            return True

        # Another process may merge shards as we read. Its merged shard is in the next listing.
        for _ in range(3):
            missing = np.flatnonzero(~found)
            places, complete = self._locate(keys[missing])
            jobs = [(name, missing[asked], rows) for name, (asked, rows) in places.items()]
            with ThreadPoolExecutor(_READERS) as pool:
                filled = [*(pool.map if len(keys) > _FULL_ROWS else map)(lambda job: fill(*job), jobs)]
            if complete and all(filled):
                break
        return records, found

    def put(self, keys: UInt64Array, records: NDArray[Any]) -> None:
        most, records = _FULL_ROWS * _MERGE_AT, records.astype(self._record.base, copy=False)
        for start in range(0, len(keys), most):
            self._write(keys[start : start + most], records[start : start + most])
        self._merge_small_shards()

    def all_keys(self) -> UInt64Array:
        shards = (keys for keys in map(self._read_keys, self._names()) if keys is not None)
        return np.concatenate([np.empty((0, 2), np.uint64), *shards])

    def _names(self) -> list[str]:
        try:
            names = os.listdir(self._folder)  # noqa: PTH208 (names alone are wanted, and often)
        except OSError:
            return []
        return sorted(
            name for name in names if name.endswith(".shard") and name.partition("-")[0].isdecimal()
        )

    def _locate(self, keys: UInt64Array) -> tuple[dict[str, tuple[Indices, Indices]], bool]:
        """For each shard, which of the keys it holds and in which rows; and whether all shards answered."""
        names = self._names()
        with self._lock:
            known = {
                name: self._keys[name] if name in self._keys else self._read_keys(name) for name in names
            }
            held = self._keys = {name: shard for name, shard in known.items() if shard is not None}
        complete = len(held) == len(names)
        if not held or not len(keys):
            return {}, complete
        every = np.concatenate(list(held.values()))
        order, asked = np.argsort(every[:, 0]), np.argsort(keys[:, 0])
        at = order[np.searchsorted(every[order, 0], keys[asked, 0]).clip(max=len(order) - 1)]
        hit = (every[at] == keys[asked]).all(axis=1)
        by_position = np.argsort(at[hit])
        asked, at = asked[hit][by_position], at[hit][by_position]
        starts = np.cumsum([0, *map(len, held.values())])
        cuts = np.searchsorted(at, starts)
        spans = zip(held, starts, cuts, cuts[1:])
        return {name: (asked[a:b], at[a:b] - start) for name, start, a, b in spans if b > a}, complete

    def _read_keys(self, name: str) -> UInt64Array | None:
        path, rows = self._folder / name, _row_count(name)
        with suppress(OSError):
            if rows and path.stat().st_size == rows * (KEY_BYTES + self._record.itemsize):
                return np.fromfile(path, np.uint64, 2 * rows).reshape(rows, 2)
            path.unlink()
        return None

    def _read(self, name: str) -> tuple[UInt64Array, NDArray[Any]] | None:
        """A shard's keys and records. A damaged shard is deleted, so that its rows are computed anew."""
        path, rows = self._folder / name, _row_count(name)
        with suppress(OSError):
            data = np.fromfile(path, np.uint8)
            if name.startswith(f"{rows}-{zlib.crc32(data.data):08x}-"):
                keys = np.frombuffer(data.data, np.uint64, 2 * rows).reshape(rows, 2)
                return keys, np.frombuffer(data.data, self._raw, rows, keys.nbytes)
            path.unlink()
        return None

    def _write(self, keys: UInt64Array, records: NDArray[Any]) -> None:
        key_bytes, record_bytes = keys.tobytes(), records.tobytes()
        checksum = zlib.crc32(record_bytes, zlib.crc32(key_bytes))
        name = f"{len(keys)}-{checksum:08x}-{secrets.token_hex(6)}.shard"
        write_entry(self._folder / name, key_bytes, record_bytes)

    def _merge_small_shards(self) -> None:
        """Join shards of like size, so that a shard for each batch or edit does not slow later runs."""
        tiers = defaultdict(list)
        for name in self._names():
            if _row_count(name) < _FULL_ROWS:
                tiers[(_row_count(name).bit_length() - 1) // 4].append(name)
        for tier in tiers.values():
            names = tier[:_MERGE_AT]
            if len(names) == _MERGE_AT and (shards := [shard for shard in map(self._read, names) if shard]):
                keys, records = (np.concatenate(parts) for parts in zip(*shards))
                distinct = np.sort(np.unique(keys.view(f"V{KEY_BYTES}"), return_index=True)[1])
                self._write(keys[distinct], records[distinct])
                for name in names:
                    with suppress(OSError):
                        (self._folder / name).unlink()


def _row_count(name: str) -> int:
    return int(name.partition("-")[0])


def clear_cache() -> None:
    """Delete our own sections only: WORKBENCH_CACHE may name a folder that holds other things."""
    # The first release told users to edit the demo's packs in its section.
    for section in set(SECTIONS) - {"demo"}:
        for entry in (cache_folder() / section).glob("wb-*"):
            try:
                shutil.rmtree(entry)
            except OSError as error:
                raise WorkbenchError(f"cannot delete {entry}: {error.strerror}") from error
