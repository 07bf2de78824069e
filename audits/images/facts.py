"""Facts that need a decoded picture but no model, kept in the cache by each file's content."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from PIL import Image

from audits.arrays import Indices, UInt8Array
from audits.cache import ShardTable, keys_from_digests
from audits.images.batches import picture_of
from audits.images.sources import Source
from audits.images.workers import in_batches
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress

_BATCH = 256


def picture_facts(
    table: ShardTable,
    sources: list[Source],
    digests: UInt8Array,
    rows: Indices,
    work_out: Callable[[Image.Image], object],
    progress: Progress,
) -> tuple[NDArray[Any], dict[int, str]]:
    """A record for every source, filled in for `rows`, and why some of those have none."""
    keys = keys_from_digests(digests)
    records, found = table.get(keys)
    failures: dict[int, str] = {}

    def fill(row: int) -> bool:
        try:
            records[row] = work_out(picture_of(sources[row], digests[row]))
        except WorkbenchError as error:
            failures[row] = str(error)
        return row not in failures

    missing, done = rows[~found[rows]], 0
    for batch, is_decoded in in_batches(fill, missing, _BATCH):
        table.put(keys[batch[is_decoded]], records[batch[is_decoded]])
        done += len(batch)
        progress("Decoding images", done, len(missing))
    return records, failures
