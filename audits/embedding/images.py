"""Embedding a collection of images through the cache."""

import hashlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from audits.arrays import Float16Array, Float32Array, Indices, Mask, UInt8Array, UInt64Array
from audits.cache import ShardTable, entry_folder, keys_from_digests
from audits.images.batches import Batch, Loader
from audits.images.copies import link_copies
from audits.images.facts import picture_facts
from audits.images.phash import HASHER, phashes_of
from audits.images.sources import Digests, Source, readable_mask
from audits.models.backend import Model
from audits.models.devices import Runtime
from audits.scoring.numpy_backend import widen
from descriptor_store.common.progress import Progress

_LEAST_COSINE_OF_COPIES = 0.9


@dataclass(frozen=True, eq=False)
class EmbeddedImages:
    """A row for each source. Rows of unreadable images are zero, and `failures` says why.

    `phashes` are the perceptual hashes of the centre squares, and `whole_phashes` of the whole pictures.
    """

    vectors: Float16Array
    digests: UInt8Array
    phashes: UInt64Array
    failures: dict[int, str]
    newly_embedded: int
    whole_phashes: UInt64Array
    # The rows that have a vector from the user, and no picture.
    fileless: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()
    # While dev grows, the rows that have no perceptual hash yet.
    unopened: Mask | None = None
    # The model, decoder and precision. None for vectors from the user.
    maker: str | None = None

    @cached_property
    def identity(self) -> str:
        """A name for these vectors in this order, if they have a `maker`."""
        digest = hashlib.sha256(f"{self.maker} {[*self.failures]}".encode())
        digest.update(self.digests.data)
        return digest.hexdigest()[:32]

    @property
    def comparable(self) -> Mask:
        return self.readable if self.unopened is None else self.readable & ~self.unopened

    @property
    def readable(self) -> Mask:
        return readable_mask(len(self.vectors), self.failures)


def picture_ids(images: EmbeddedImages) -> Indices:
    """A number for each image, which its copies share. Every unreadable image has its own."""

    def confirm(left: Indices, right: Indices) -> Mask:
        return paired_cosines(images.vectors[left], images.vectors[right]) >= _LEAST_COSINE_OF_COPIES

    return link_copies(images.digests, images.phashes, images.comparable, confirm)


def paired_cosines(left: Float16Array, right: Float16Array) -> Float32Array:
    return np.asarray(np.einsum("ij,ij->i", widen(left), widen(right)))


def image_table(model: Model, runtime: Runtime) -> ShardTable:
    record = np.dtype([("vector", np.float16, model.width), ("phashes", np.uint64, 2)])
    return ShardTable(entry_folder("images", *_maker(model, runtime)), record)


def _maker(model: Model, runtime: Runtime) -> tuple[str, ...]:
    """All that an image's record depends on, but for the image."""
    return model.hash, HASHER, runtime.decoder, runtime.precision


def picture_hashes(
    sources: list[Source], digests: UInt8Array, rows: Indices, progress: Progress
) -> tuple[UInt64Array, dict[int, str]]:
    """The `Phashes` of these rows, without a model, and why some have none."""
    return picture_facts(_phash_table(), sources, digests, rows, phashes_of, progress)


def _phash_table() -> ShardTable:
    return ShardTable(entry_folder("files", "phashes", HASHER), (np.uint64, 2))


def embed_images(sources: list[Source], model: Model, runtime: Runtime, progress: Progress) -> EmbeddedImages:
    """Embed what the cache lacks. If that is nothing, the model is not loaded."""
    embedder = ImageEmbedder(Digests(sources), model, runtime)
    embedder.embed(np.arange(len(sources)), progress)
    return embedder.images()


class ImageEmbedder:
    """A collection's vectors, which start as those in the cache and grow by the rows asked for.

    `is_done` marks the rows that have a vector or have failed. A file whose digest is not known yet is
    read once, both to hash and to decode it.
    """

    def __init__(self, digests: Digests, model: Model, runtime: Runtime) -> None:
        self._digests, self._model, self._runtime = digests, model, runtime
        self._loader = Loader(digests, model.preprocessing, runtime)
        # A vector is kept under the decoder that made it, and Pillow's serve the mixed decoder too.
        self._tables = {
            decoder: image_table(model, replace(runtime, decoder=decoder))
            for decoder in (runtime.decoder, "pillow")
        }
        self._records, self.is_done = self._tables[runtime.decoder].get(keys_from_digests(digests.values))
        self._failures: dict[int, str] = {}
        self._fail(digests.failures)
        self._is_hashed = np.zeros_like(self.is_done)
        self._newly_embedded = 0

    @property
    def is_unopened(self) -> Mask:
        return ~self.is_done & ~self._is_hashed

    def images(self) -> EmbeddedImages:
        """The images so far. The arrays are the embedder's own, and are zero in rows that are not done."""
        return EmbeddedImages(
            vectors=self._records["vector"],
            digests=self._digests.values,
            phashes=self._records["phashes"][:, 0],
            whole_phashes=self._records["phashes"][:, 1],
            failures=dict(sorted(self._failures.items())),
            newly_embedded=self._newly_embedded,
            unopened=self.is_unopened,
            maker=" ".join(_maker(self._model, self._runtime)),
        )

    def identify(self, progress: Progress) -> None:
        """Learn every file's digest now, and take what the cache has for it."""
        unknown = np.flatnonzero(~self._digests.is_known & ~self.is_done)
        self._digests.read_unknown(progress)
        self._fail(self._digests.failures)
        self._not_in_cache(unknown)
        if len(rows := np.flatnonzero(self.is_unopened)):
            found = _phash_table().get(keys_from_digests(self._digests.values[rows]))
            self._records["phashes"][rows], self._is_hashed[rows] = found

    def open(self, rows: Indices, progress: Progress) -> None:
        """Give these identified rows their perceptual hashes."""
        rows = rows[self.is_unopened[rows]]
        if self._runtime.device.startswith("cuda"):  # Decoding is all the cost there.
            self.embed(rows, progress)
        elif len(rows):
            sources, digests = [self._digests.sources[row] for row in rows], self._digests.values[rows]
            phashes, failures = picture_hashes(sources, digests, np.arange(len(rows)), progress)
            self._records["phashes"][rows], self._is_hashed[rows] = phashes, True
            self._fail({int(rows[position]): reason for position, reason in failures.items()})

    def embed(self, rows: Indices, progress: Progress) -> None:
        """Finish these rows, in this order. Whatever stops it, the finished ones are in the cache."""
        # What the first pass skips is in the cache by then, unless its shard or its original is damaged.
        for may_skip in (True, False):
            missing = self._not_in_cache(rows)
            if not len(missing):
                return
            done = len(rows) - len(missing)
            if may_skip:
                progress("Embedding images", done, len(rows))
            batches = self._loader.batches(missing, self._cached_words(missing) if may_skip else None)
            originals: dict[bytes, int] = {}
            with closing(batches), _Writer(self._digests, self._records) as writer:
                for batch in batches:
                    self._take(batch, originals, writer)
                    done += batch.finished
                    progress("Embedding images", done, len(rows))

    def _fail(self, failures: dict[int, str]) -> None:
        self._failures |= failures
        self.is_done[list(failures)] = True

    def _not_in_cache(self, rows: Indices) -> Indices:
        for table in self._tables.values():
            asked = rows[~self.is_done[rows] & self._digests.is_known[rows]]
            if len(asked):
                records, found = table.get(keys_from_digests(self._digests.values[asked]))
                self._records[asked[found]], self.is_done[asked[found]] = records[found], True
        return rows[~self.is_done[rows]]

    def _cached_words(self, rows: Indices) -> UInt64Array:
        """What tells the loader that a new file's content is cached under another name."""
        if self._digests.is_known[rows].all():
            return np.empty(0, np.uint64)
        return np.sort(np.concatenate([table.all_keys()[:, 0] for table in self._tables.values()]))

    def _take(self, batch: Batch, originals: dict[bytes, int], writer: "_Writer") -> None:
        writer.add(None, self._digests.learn(batch.digests))
        self._fail(batch.failures)
        # Workers do not know of each other's files, so copies can come this far.
        rows, values = batch.rows, self._digests.values
        first = np.array(
            [originals.setdefault(values[row].tobytes(), row) for row in rows.tolist()], np.int64
        )
        is_new = first == rows
        if is_new.any():
            pixels = batch.pixels if is_new.all() else batch.pixels[is_new]
            self._records["vector"][rows[is_new]] = self._model.encode_images(pixels, self._runtime)
            self._records["phashes"][rows[is_new]] = batch.phashes[is_new]
            writer.add(self._tables[batch.decoder], rows[is_new])
            self._newly_embedded += int(is_new.sum())
        self._records[rows[~is_new]] = self._records[first[~is_new]]
        self.is_done[rows] = True


class _Writer:
    """Writes to the cache in a thread. What comes in during one write is joined into the next."""

    def __init__(self, digests: Digests, records: NDArray[Any]) -> None:
        self._digests, self._records = digests, records
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[tuple[ShardTable | None, Indices]] = deque()
        self._writes: deque[Future[None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self._raise_failures()

    def add(self, table: ShardTable | None, rows: Indices) -> None:
        """Save these rows' records in `table` or, without one, their digests."""
        if len(rows):
            self._waiting.append((table, rows))
            self._writes.append(self._thread.submit(self._write))
        self._raise_failures()

    def _raise_failures(self) -> None:
        while self._writes and self._writes[0].done():
            self._writes.popleft().result()

    def _write(self) -> None:
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for table in sorted({table for table, _ in taken}, key=lambda table: table is None):
            rows = np.concatenate([rows for target, rows in taken if target is table])
            if table is None:
                self._digests.save(rows)
            else:
                table.put(keys_from_digests(self._digests.values[rows]), self._records[rows])
