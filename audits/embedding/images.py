"""Embedding a collection of images through the cache. Decoding runs beside the model."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from audits.arrays import Bytes, Floats, Halves, Indices, Mask, Words
from audits.embedding.cache import KEY_BYTES, ShardTable, entry_folder, keys_from_digests
from audits.embedding.decode import DECODER, decode, fit
from audits.embedding.devices import Runtime, cores
from audits.embedding.looks import look_of
from audits.embedding.models import Model
from audits.embedding.sources import Source, identify, read_source, readable_mask
from descriptor_store.errors import WorkbenchError
from descriptor_store.progress import Progress

_CPU_BATCH, _GPU_BATCH = 32, 256


@dataclass(frozen=True)
class EmbeddedImages:
    """A row for each source. Rows of unreadable images are zero, and `failures` says why."""

    vectors: Halves
    digests: Bytes
    looks: Words
    failures: dict[int, str]
    newly_embedded: int

    @property
    def readable(self) -> Mask:
        return readable_mask(len(self.vectors), self.failures)


def image_table(model: Model, runtime: Runtime) -> ShardTable:
    record = np.dtype([("vector", np.float16, model.width), ("look", np.uint64)])
    return ShardTable(entry_folder("images", model.hash, DECODER, runtime.precision), record)


def picture_of(source: Source, digest: Bytes) -> Image.Image:
    """The upright picture, which must still have the content that `identify` found."""
    data = read_source(source)
    if hashlib.sha256(data).digest() != digest.tobytes():
        raise WorkbenchError("the file changed while it was being read")
    return decode(data)


def embed_images(
    sources: list[Source],
    model: Model,
    runtime: Runtime,
    encode: Callable[[Bytes], Floats],
    progress: Progress,
) -> EmbeddedImages:
    """`encode` is not called, and so no model is loaded, if every readable image is in the cache."""
    digests, failures = identify(sources, progress)
    keys = keys_from_digests(digests)
    table = image_table(model, runtime)
    records, found = table.get(keys)
    found[list(failures)] = True
    missing = np.flatnonzero(~found)
    _, first, copy_of = np.unique(keys[missing].view(f"V{KEY_BYTES}").ravel(), True, True)
    originals = missing[first]

    def prepare(index: int) -> tuple[Bytes, int] | None:
        try:
            pixels = fit(picture_of(sources[index], digests[index]), model.preprocess)
        except WorkbenchError as error:
            failures[index] = str(error)
            return None
        return pixels, look_of(pixels)

    done, embedded = len(sources) - len(originals), 0
    batch_size = _CPU_BATCH if runtime.device == "cpu" else _GPU_BATCH
    if len(originals):
        progress("Embedding images", done, len(sources))
    for batch, prepared in in_batches(prepare, np.sort(originals), batch_size):
        good = batch[[item is not None for item in prepared]]
        if len(good):
            pixels, looks = zip(*filter(None, prepared))
            records["vector"][good] = encode(np.stack(pixels))
            records["look"][good] = np.array(looks, np.uint64)
            table.put(keys[good], records[good])
        done, embedded = done + len(batch), embedded + len(good)
        progress("Embedding images", done, len(sources))

    is_copy = missing != originals[copy_of]
    for copy, original in zip(missing[is_copy].tolist(), originals[copy_of][is_copy].tolist()):
        records[copy] = records[original]
        if original in failures:
            failures[copy] = failures[original]
    return EmbeddedImages(
        records["vector"], digests, records["look"], dict(sorted(failures.items())), embedded
    )


def in_batches(work: Callable[[int], Any], items: Indices, size: int) -> Iterator[tuple[Indices, list[Any]]]:
    """Batches of items with their results. Threads work on the next two while the caller uses one."""
    pool = ThreadPoolExecutor(cores())
    pending: deque[tuple[Indices, list[Future[Any]]]] = deque()
    try:
        for start in range(0, len(items), size):
            batch = items[start : start + size]
            pending.append((batch, [pool.submit(work, item) for item in batch.tolist()]))
            while len(pending) > 2 or (pending and start + size >= len(items)):
                batch, futures = pending.popleft()
                yield batch, [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
