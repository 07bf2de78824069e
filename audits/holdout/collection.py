"""A data set as one model sees it, with its groups and clusters."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from audits.arrays import Indices, UInt8Array
from audits.data import Dataset
from audits.data.dataset import factorize
from audits.embedding.images import EmbeddedImages, picture_ids
from audits.images.batches import picture_of
from audits.images.copies import digest_words
from audits.images.sources import NO_PIXELS
from audits.statistics.grouping import Grouping
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.pack_json import canonical_json


@dataclass(frozen=True, eq=False)
class Collection:
    """A data set with its images' vectors. It holds no model."""

    data: Dataset
    groupings: list[Grouping]
    cluster: Grouping | None
    images: EmbeddedImages

    @property
    def column_groupings(self) -> list[Grouping]:
        """The groupings that are not crossings."""
        return [grouping for grouping in self.groupings if len(grouping.columns) == 1]

    @property
    def by(self) -> list[str]:
        return [grouping.title for grouping in self.column_groupings]

    @property
    def group_columns(self) -> list[str]:
        """Those of `by` that the data has. Slices are found, not read."""
        return [name for name in self.by if self.data.table.find(name)]

    @property
    def readable_digests(self) -> UInt8Array:
        return self.images.digests[self.images.readable]

    def picture(self, row: int) -> Image.Image:
        with located(self.data.paths[row]):
            if row in self.images.fileless:
                raise WorkbenchError(NO_PIXELS)
            return picture_of(self.data.sources[row], self.images.digests[row])

    @cached_property
    def pictures(self) -> Indices:
        """A number for each image, which its copies share."""
        return picture_ids(self.images)

    @cached_property
    def clusters(self) -> Indices | None:
        return None if self.cluster is None else cluster_codes(self.cluster)

    @property
    def notes(self) -> list[str]:
        grouped = (note for grouping in self.groupings for note in grouping.notes)
        return [*self.data.notes, *self.images.notes, *grouped]

    @property
    def skipped(self) -> list[dict[str, str]]:
        return [{"path": self.data.paths[row], "reason": why} for row, why in self.images.failures.items()]

    def content_hash(self, label_column: str) -> str:
        """A hash of every image's content with its label, groups and cluster, in any order and place."""
        digest = hashlib.sha256()
        used = [*self.group_columns, *(self.cluster.columns if self.cluster else ())]
        columns = [factorize(self.data.table.column(name)) for name in (label_column, *used)]
        words = digest_words(self.images.digests)
        order = np.argsort(words)
        # The other keys matter only among copies, and sorting by all of them is ten times as slow.
        is_repeat = np.diff(words[order]) == 0
        tied = np.flatnonzero(np.append(is_repeat, False) | np.append(False, is_repeat))
        rows = np.sort(order[tied])
        order[tied] = rows[np.lexsort([*(codes[rows] for _, codes in columns), words[rows]])]
        digest.update(canonical_json([values for values, _ in columns]))
        for array in (self.images.digests, *(codes.astype("<i8") for _, codes in columns)):
            digest.update(array.take(order, axis=0).data)
        return digest.hexdigest()


def cluster_codes(column: Grouping) -> Indices:
    """A number for each image's cluster. An image with a blank cell is a cluster of its own."""
    is_blank = column.codes == column.blank
    return np.where(is_blank, column.blank + np.cumsum(is_blank) - 1, column.codes)
