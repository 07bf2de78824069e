"""Overlapping windows of images, embedded through the cache."""

import math
import struct
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from audits.arrays import Float16Array, Float32Array, UInt8Array, UInt64Array
from audits.cache import ShardTable, entry_folder, keys_of
from audits.images.batches import in_batches, picture_of
from audits.images.decode import DECODER, fit
from audits.images.sources import Source
from audits.models.backend import Model
from audits.models.devices import Runtime
from descriptor_store.common.errors import WorkbenchError

_SCALES = (1, 2 / 3, 1 / 2, 1 / 3)
_LONGEST_STEP = 2 / 3  # Of a window's side, so that neighbours overlap by a third or more.
_MOST_SQUASH = 1.5
_MOST_LENGTHS = 4  # Past this many windows' lengths, a strip gets longer windows, not more of them.
_SMALLEST_SIDE = 16
_CPU_BATCH, _GPU_BATCH = 1, 8


class Box(NamedTuple):
    """Pixels of the upright image, from its top left corner. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int


class Windows(NamedTuple):
    boxes: list[Box]
    vectors: Float16Array


def windows_of(width: int, height: int) -> list[Box]:
    """Windows at each scale, largest first: 30 for an ordinary photo, more along a panorama."""
    short = min(width, height)
    found = []
    for scale in _SCALES:
        if scale == 1 or short * scale >= _SMALLEST_SIDE:
            rows, columns = (_spans(side, short, scale) for side in (height, width))
            found += [
                Box(left, top, right, bottom) for (top, bottom), (left, right) in product(rows, columns)
            ]
    return found


def _spans(side: int, short: int, scale: float) -> list[tuple[int, int]]:
    length = scale * (side if side <= _MOST_SQUASH * short else max(short, side / _MOST_LENGTHS))
    steps = math.ceil(round((side - length) / (length * _LONGEST_STEP), 6))
    return [(round(start), round(start + length)) for start in np.linspace(0, side - length, steps + 1)]


def embed_windows(
    sources: list[Source],
    digests: UInt8Array,
    model: Model,
    runtime: Runtime,
    encode: Callable[[UInt8Array], Float32Array],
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
    for name, own in boxes.items():
        span = slice(start, start := start + len(own))
        if is_cached[span].all():
            found[name] = Windows(own, vectors[span])

    # The model's own fit would crop a window's ends away, and the box would claim what was never seen.
    squash = model.preprocess | {"resize_mode": "squash"}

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
    for batch, prepared in in_batches(
        prepare, missing, _CPU_BATCH if runtime.device == "cpu" else _GPU_BATCH
    ):
        for index, item in zip(batch.tolist(), prepared):
            name = names[index]
            if isinstance(item, str):
                found[name] = item
                continue
            size, pixels = item
            windows = found[name] = Windows(windows_of(*size), encode(pixels).astype(np.float16))
            table.put(_keys({name: windows.boxes}), windows.vectors)
            size_table.put(keys_of([name]), np.array([size]))
        report(done := done + len(batch))
    return [found[name] for name in names]


def _keys(boxes: dict[bytes, list[Box]]) -> UInt64Array:
    return keys_of(name + struct.pack("<4q", *box) for name, own in boxes.items() for box in own)
