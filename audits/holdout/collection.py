"""A data set as one model sees it, with its groups and clusters. Images are embedded on first use."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from audits.arrays import Indices
from audits.data import Dataset
from audits.data.dataset import factorize
from audits.data.groups import column_groups, groupings
from audits.embedding.images import EmbeddedImages
from audits.engine import Engine
from audits.images.copies import digest_words, picture_ids
from audits.statistics.grouping import Grouping
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.pack_json import canonical_json


class Collection:
    def __init__(
        self, data: Dataset, engine: Engine, by: Sequence[str] = (), cluster: str | None = None
    ) -> None:
        self.data = data
        self.engine = engine
        self.groupings = groupings(data, by)
        with located(data.origin):
            self.cluster = column_groups(data, cluster) if cluster else None

    @property
    def by(self) -> list[str]:
        return [grouping.title for grouping in self.groupings if len(grouping.columns) == 1]

    @cached_property
    def images(self) -> EmbeddedImages:
        images = self.engine.embed_images(self.data.sources)
        if len(images.failures) == len(self.data):
            source = self.data.sources[0]
            raise WorkbenchError(
                f"{self.data.origin}: no image could be read. The first, {source}: {images.failures[0]}. "
                "Paths count from the manifest's folder unless --image-root names another"
            )
        return images

    @cached_property
    def pictures(self) -> Indices:
        """A number for each image, which its copies share."""
        return picture_ids(self.images)

    @cached_property
    def clusters(self) -> Indices | None:
        return None if self.cluster is None else cluster_codes(self.cluster)

    @property
    def notes(self) -> list[str]:
        return [*self.data.notes, *(note for grouping in self.groupings for note in grouping.notes)]

    @property
    def skipped(self) -> list[dict[str, str]]:
        return [{"path": self.data.paths[row], "reason": why} for row, why in self.images.failures.items()]

    def content_hash(self, label_column: str) -> str:
        """Covers every image's content with its label, groups and cluster, in whatever order and place."""
        digest = hashlib.sha256()
        used = [*self.by, *(self.cluster.columns if self.cluster else ())]
        columns = [factorize(self.data.table.column(name)) for name in (label_column, *used)]
        order = np.lexsort([*(codes for _, codes in columns), digest_words(self.images.digests)])
        digest.update(canonical_json([values for values, _ in columns]))
        for array in (self.images.digests, *(codes.astype("<i8") for _, codes in columns)):
            digest.update(array[order].data)
        return digest.hexdigest()


def cluster_codes(column: Grouping) -> Indices:
    """An image with a blank cell is a cluster of its own."""
    is_blank = column.codes == column.blank
    return np.where(is_blank, column.blank + np.cumsum(is_blank) - 1, column.codes)
