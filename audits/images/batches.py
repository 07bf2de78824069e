"""From files to batches of model input, made while the model works on the batch before."""

import hashlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from audits.arrays import Indices, UInt8Array, UInt64Array
from audits.images.decode import decode, fit, is_plain_jpeg
from audits.images.parquet import ParquetCell
from audits.images.phash import Phashes, phashes_of
from audits.images.sources import Digests, InMemory, Source, read_source
from audits.images.workers import ahead, in_processes
from audits.models.devices import Runtime, cores
from audits.models.fallbacks import cause_of, note_once
from audits.models.preprocessing import Preprocessing
from descriptor_store.common.errors import WorkbenchError

if TYPE_CHECKING:
    from torch import Tensor

_CPU_BATCH, _GPU_BATCH = 32, 128
# Threads decode this many in about the time that processes take to start.
_FEWEST_FOR_PROCESSES = 4096
_DEPTH_IN_THREADS = 256
_MOST_DECODER_DIFFERENCE = 4


class Batch(NamedTuple):
    """Model input and a pair of `Phashes` for each of `rows`, and what else reading some files found."""

    rows: Indices
    pixels: "UInt8Array | Tensor"
    phashes: UInt64Array
    digests: dict[int, bytes]
    failures: dict[int, str]
    # Files that wait for the device's decoder.
    jpegs: dict[int, bytes]
    decoder: str = "pillow"

    @property
    def finished(self) -> int:
        """How many files need no more than this batch."""
        return len({*self.rows.tolist(), *self.digests, *self.failures}) - len(self.jpegs)


class _File(NamedTuple):
    row: int
    source: Source
    digest: bytes | None  # If it is known.
    may_defer: bool


class _Item(NamedTuple):
    """`content` is pixels with hashes, or a JPEG file for the device, or a failure, or None if skipped."""

    row: int
    digest: bytes | None
    content: tuple[UInt8Array, Phashes] | bytes | str | None


@dataclass(frozen=True)
class _Decoder:
    """Reads, hashes, decodes and fits a file in one go. Each worker process has a copy."""

    preprocessing: Preprocessing
    is_exact: bool
    cached: UInt64Array | None
    met: set[bytes] = field(default_factory=set)

    def batch(self, files: list[_File]) -> Batch:
        return _collate(map(self.item, files))

    def item(self, file: _File) -> _Item:
        digest = file.digest
        if digest in self.met:
            return _Item(file.row, digest, None)
        try:
            data, digest = _read(file.source, digest)
            if self._may_skip(digest):
                return _Item(file.row, digest, None)
            # The content picks the decoder, so that an image gets the same embedding in every run.
            if file.may_defer and digest[-1] % 2 and is_plain_jpeg(data, self.preprocessing):
                return _Item(file.row, digest, data)
        except WorkbenchError as error:
            return _Item(file.row, digest, str(error))
        return _Item(file.row, digest, self.decoded(data))

    def decoded(self, data: bytes) -> tuple[UInt8Array, Phashes] | str:
        try:
            picture = decode(data)
        except WorkbenchError as error:
            return str(error)
        if self.is_exact:
            return fit(picture, self.preprocessing), phashes_of(picture)
        from audits.images.accelerated import fit_quickly

        return fit_quickly(picture, self.preprocessing), phashes_of(picture)

    def _may_skip(self, digest: bytes) -> bool:
        if self.cached is None:
            return False
        is_copy, word = digest in self.met, np.frombuffer(digest, np.uint64, 1)[0]
        self.met.add(digest)
        at = self.cached.searchsorted(word)
        return is_copy or bool(at < len(self.cached) and self.cached[at] == word)


class Loader:
    """Feeds a model the images of a collection."""

    def __init__(self, digests: Digests, preprocessing: Preprocessing, runtime: Runtime) -> None:
        self._digests, self._preprocessing, self._runtime = digests, preprocessing, runtime
        self._may_defer, self._is_trusted = runtime.decoder == "mixed", False

    def batches(self, rows: Indices, cached: UInt64Array | None = None) -> Generator[Batch, None, None]:
        """The rows in batches. Close it to stop the workers.

        `cached` is the sorted first words of digests. If it is given, a file that has one of them, or is a
        copy of an earlier one, may come with its digest alone.
        """
        decoder = _Decoder(self._preprocessing, self._runtime.precision == "fp32", cached)
        size = _CPU_BATCH if self._runtime.device == "cpu" else _GPU_BATCH
        # The first image goes alone, so that the model loads while the others are decoded.
        parts = np.split(rows, [1, *range(size, len(rows), size)]) if len(rows) > size else [rows]
        outruns_threads = self._runtime.device.startswith("cuda") and len(rows) >= _FEWEST_FOR_PROCESSES
        for batch in (self._from_processes if outruns_threads else self._from_threads)(decoder, parts):
            yield batch
            if batch.jpegs:
                yield self._from_device(decoder, batch.jpegs)

    def _files(self, rows: Indices) -> list[_File]:
        sources = (_in_hand(self._digests.sources[row]) for row in rows)
        return [
            _File(row, source, self._digests.of(row), self._may_defer)
            for row, source in zip(rows.tolist(), sources)
        ]

    def _from_threads(self, decoder: _Decoder, parts: list[Indices]) -> Iterator[Batch]:
        files = (file for part in parts for file in self._files(part))
        with ahead(decoder.item, files, cores(), _DEPTH_IN_THREADS) as items:
            for part in parts:
                yield _collate(islice(items, len(part)))

    def _from_processes(self, decoder: _Decoder, parts: list[Indices]) -> Iterator[Batch]:
        from audits.images.accelerated import pinned

        def load(files: list[_File]) -> Batch:
            batch = ask(files)
            return batch._replace(pixels=pinned(batch.pixels, self._runtime.device))

        with (
            in_processes(decoder.batch, cores()) as ask,
            ahead(load, map(self._files, parts[1:]), cores(), 2 * cores()) as batches,
        ):
            yield decoder.batch(self._files(parts[0]))
            yield from batches

    def _from_device(self, decoder: _Decoder, jpegs: dict[int, bytes]) -> Batch:
        from audits.images.accelerated import decode_jpegs

        fault = ""
        if self._may_defer:
            try:
                files = [*jpegs.values()]
                pixels, phashes = decode_jpegs(files, self._preprocessing, self._runtime.device)
                self._is_trusted = self._is_trusted or _are_alike(pixels[0], decoder.decoded(files[0]))
                if self._is_trusted:
                    return Batch(np.array([*jpegs]), pixels, phashes, {}, {}, {}, "mixed")
                fault = "its pictures are not Pillow's"
            except (ImportError, OSError, RuntimeError) as error:
                fault = cause_of(error)
        batch = _collate(_Item(row, None, decoder.decoded(data)) for row, data in jpegs.items())
        if fault and not batch.failures:  # One bad file fails the lot, which is no fault of the decoder's.
            self._may_defer = False
            note_once(f"the GPU's JPEG decoder failed ({fault}); Pillow decodes the rest")
        return batch


def _are_alike(pixels: "Tensor", pillows: tuple[UInt8Array, Phashes] | str) -> bool:
    if isinstance(pillows, str):
        return False
    return bool(np.abs(pixels.cpu().numpy().astype(np.int16) - pillows[0]).mean() <= _MOST_DECODER_DIFFERENCE)


def _in_hand(source: Source) -> Source:
    """Parquet can only be read forwards, which workers would not do. They report a cell that fails here."""
    if isinstance(source, ParquetCell):
        with suppress(WorkbenchError):
            return InMemory(source.file, read_source(source))
    return source


def _collate(items: Iterable[_Item]) -> Batch:
    items = list(items)
    good = {row: content for row, _, content in items if isinstance(content, tuple)}
    return Batch(
        rows=np.array(list(good), np.int64),
        pixels=np.array([pixels for pixels, _ in good.values()], np.uint8),
        phashes=np.array([phashes for _, phashes in good.values()], np.uint64),
        digests={row: digest for row, digest, _ in items if digest},
        failures={row: content for row, _, content in items if isinstance(content, str)},
        jpegs={row: content for row, _, content in items if isinstance(content, bytes)},
    )


def picture_of(source: Source, digest: UInt8Array) -> Image.Image:
    """The upright picture, which must still have the content that `identify` found."""
    return decode(_read(source, digest.tobytes())[0])


def _read(source: Source, expected: bytes | None) -> tuple[bytes, bytes]:
    """A file's bytes and their digest."""
    data = read_source(source)
    digest = hashlib.sha256(data).digest()
    if expected not in (None, digest):
        raise WorkbenchError("the file changed while it was being read")
    return data, digest
