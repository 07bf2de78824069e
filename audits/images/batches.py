"""From files to batches of model input, made while the model works on the batch before."""

import hashlib
import shutil
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from PIL import Image

from audits.arrays import Indices, UInt8Array, UInt64Array
from audits.images.decode import decode, fit, is_plain_jpeg
from audits.images.phash import Phashes, phashes_of
from audits.images.sources import Source, read_source
from audits.models.devices import Runtime, cores
from audits.models.preprocessing import Preprocessing
from descriptor_store.common.errors import WorkbenchError

if TYPE_CHECKING:
    from torch import Tensor

_CPU_BATCH, _GPU_BATCH = 32, 128
_FEWEST_BATCHES_TO_FORK = 8
# An image's pixels and perceptual hashes; or a JPEG file for the device to decode; or why there is neither.
Item = tuple[UInt8Array, Phashes] | bytes | str


class Batch(NamedTuple):
    """Model input and a pair of `Phashes` for each of `rows`, and the rows that have none yet or failed."""

    rows: Indices
    pixels: "UInt8Array | Tensor"
    phashes: UInt64Array
    failures: dict[int, str]
    jpegs: dict[int, bytes]


@dataclass(frozen=True)
class Loader:
    """Reads, decodes, hashes and fits the images of one run."""

    sources: list[Source]
    digests: UInt8Array
    preprocessing: Preprocessing
    runtime: Runtime

    def batches(self, rows: Indices) -> Iterator[Batch]:
        size = _CPU_BATCH if self.runtime.device == "cpu" else _GPU_BATCH
        made: Iterable[Batch] = (collate(*pair) for pair in in_batches(self.load, rows, size))
        if self.runtime.device.startswith("cuda"):
            made = self.in_processes(rows, size) or made
        for batch in made:
            yield batch
            if batch.jpegs:
                yield self._decode_on_device(batch.jpegs)

    def in_processes(self, rows: Indices, size: int) -> Iterable[Batch] | None:
        """Batches from processes that share no interpreter lock. None where threads must do."""
        parts = np.split(rows, range(size, len(rows), size))
        # Only forked workers spare a user's script a main guard, and only the main thread may safely fork.
        may_fork = sys.platform == "linux" and threading.current_thread() is threading.main_thread()
        if not may_fork or len(parts) < _FEWEST_BATCHES_TO_FORK:
            return None
        workers = min(cores(), len(parts))
        batch_bytes = size * self.preprocessing.height * self.preprocessing.width * 3
        if shutil.disk_usage("/dev/shm").free < 4 * workers * batch_bytes:  # Containers have 64 MB.
            return None
        import torch

        def make(part: Any) -> Batch:
            batch = collate(part, [*map(self.load, part.tolist())])
            return batch._replace(pixels=torch.as_tensor(batch.pixels))  # Tensors travel in shared memory.

        return torch.utils.data.DataLoader(
            cast(Any, parts),
            batch_size=None,
            collate_fn=make,  # Without a batch size, a worker calls it on each part.
            num_workers=workers,
            pin_memory=self.runtime.device == "cuda",
            multiprocessing_context="fork",
        )

    def load(self, row: int, may_defer: bool = True) -> Item:
        try:
            data = _unchanged(self.sources[row], self.digests[row])
            # The content picks the decoder, so that an image gets the same embedding in every run.
            is_devices = may_defer and self.runtime.decoder == "mixed" and self.digests[row, -1] % 2
            if is_devices and is_plain_jpeg(data, self.preprocessing):
                return data
            picture = decode(data)
        except WorkbenchError as error:
            return str(error)
        if self.runtime.precision == "fp32":
            pixels = fit(picture, self.preprocessing)
        else:
            from audits.images.accelerated import fit_quickly

            pixels = fit_quickly(picture, self.preprocessing)
        return pixels, phashes_of(picture)

    def _decode_on_device(self, jpegs: dict[int, bytes]) -> Batch:
        from audits.images.accelerated import decode_jpegs

        rows = np.array(list(jpegs))
        try:
            return Batch(rows, *decode_jpegs(jpegs.values(), self.preprocessing, self.runtime.device), {}, {})
        except RuntimeError:  # One bad file fails the lot, and only Pillow says which.
            return collate(rows, [self.load(row, may_defer=False) for row in jpegs])


def collate(rows: Indices, items: list[Item]) -> Batch:
    by_row = dict(zip(rows.tolist(), items))
    good = {row: item for row, item in by_row.items() if isinstance(item, tuple)}
    return Batch(
        rows=np.array(list(good), np.int64),
        pixels=np.array([pixels for pixels, _ in good.values()], np.uint8),
        phashes=np.array([phashes for _, phashes in good.values()], np.uint64),
        failures={row: item for row, item in by_row.items() if isinstance(item, str)},
        jpegs={row: item for row, item in by_row.items() if isinstance(item, bytes)},
    )


def picture_of(source: Source, digest: UInt8Array) -> Image.Image:
    """The upright picture, which must still have the content that `identify` found."""
    return decode(_unchanged(source, digest))


def _unchanged(source: Source, digest: UInt8Array) -> bytes:
    data = read_source(source)
    if hashlib.sha256(data).digest() != digest.tobytes():
        raise WorkbenchError("the file changed while it was being read")
    return data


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
