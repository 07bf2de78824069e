"""Embedding the overlapping windows of images through the cache."""

import struct
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from audits.arrays import Float16Array, UInt8Array, UInt64Array
from audits.cache import ShardTable, entry_folder, keys_of
from audits.images.batches import picture_of
from audits.images.crops import Box, windows_of
from audits.images.decode import DECODER, fit
from audits.images.sources import Source
from audits.images.workers import in_batches
from audits.models.backend import Model
from audits.models.devices import Runtime
from descriptor_store.common.errors import WorkbenchError

_CPU_BATCH, _GPU_BATCH = 1, 8


class Windows(NamedTuple):
    boxes: list[Box]
    vectors: Float16Array


def embed_windows(
    sources: list[Source],
    digests: UInt8Array,
    model: Model,
    runtime: Runtime,
    report: Callable[[int], None],
) -> list[Windows | str]:
    """Each image's windows, or why it has none. No image is opened whose windows are all in the cache."""
    size_table = ShardTable(entry_folder("images", "sizes", DECODER), (np.int64, 2))
    table = ShardTable(
        entry_folder("images", "windows", model.hash, DECODER, runtime.precision), (np.float16, model.width)
    )
    names = [digest.tobytes() for digest in digests]
    first = {name: index for index, name in reversed(list(enumerate(names)))}
    sizes, is_sized = size_table.get(keys_of(first))
    boxes = {name: windows_of(*size) for name, size, known in zip(first, sizes.tolist(), is_sized) if known}
    vectors, is_cached = table.get(_keys(boxes))
    found: dict[bytes, Windows | str] = {}
    start = 0
    for name, windows in boxes.items():
        end = start + len(windows)
        if is_cached[start:end].all():
            found[name] = Windows(windows, vectors[start:end])
        start = end

    # The model's own fit would crop a window's ends away, and the box would claim what was never seen.
    squash = replace(model.preprocessing, resize_mode="squash")

    def prepare(index: int) -> tuple[tuple[int, int], UInt8Array] | str:
        try:
            picture = picture_of(sources[index], digests[index])
        except WorkbenchError as error:
            return str(error)
        return picture.size, np.stack([fit(picture.crop(box), squash) for box in windows_of(*picture.size)])

    missing = np.array(sorted(index for name, index in first.items() if name not in found), np.int64)
    done = len(sources) - len(missing)
    if len(missing):
        report(done)
    batch_size = _CPU_BATCH if runtime.device == "cpu" else _GPU_BATCH
    for batch, prepared in in_batches(prepare, missing, batch_size):
        for index, item in zip(batch.tolist(), prepared):
            name = names[index]
            if isinstance(item, str):
                found[name] = item
                continue
            size, pixels = item
            encoded = model.encode_images(pixels, runtime).astype(np.float16)
            found[name] = Windows(windows_of(*size), encoded)
            table.put(_keys({name: windows_of(*size)}), encoded)
            size_table.put(keys_of([name]), np.array([size]))
        done += len(batch)
        report(done)
    return [found[name] for name in names]


def _keys(boxes: dict[bytes, list[Box]]) -> UInt64Array:
    return keys_of(name + struct.pack("<4q", *box) for name, windows in boxes.items() for box in windows)
