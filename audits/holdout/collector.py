"""Embedding a data set: whole, or only as far as its dev images need.

Copies fall on one side of the split, so every picture is decoded for its perceptual hash. Beyond dev, only
pictures with a look-alike hash are embedded, which settles whether they are copies.
"""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from audits.arrays import Indices, Mask
from audits.data import Dataset
from audits.data.groups import column_groups, groupings
from audits.embedding.images import EmbeddedImages, ImageEmbedder
from audits.engine import Engine
from audits.holdout.collection import Collection
from audits.holdout.split import choose_rule, dev_mask, names_vectors, presumed_dev
from audits.images.copies import digest_words, possible_copies
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.pack import Pack, SplitRule

# In dev images. Each part is scored and recorded anew, which at this growth costs as much as the whole twice.
_FIRST_PART, _GROWTH = 48, 1.5


class DevPart(NamedTuple):
    """A collection whose dev images are known and embedded `within` a part. About `expected` will be."""

    collection: Collection
    within: Mask
    expected: int


class Collector:
    """One model's work on a data set. It embeds no image twice, and is for one thread at a time."""

    def __init__(
        self, engine: Engine, data: Dataset, by: Sequence[str] = (), cluster: str | None = None
    ) -> None:
        self._engine, self._data = engine, data
        # A mistake in the columns is found before the long wait for the images.
        self._groupings = groupings(data, by)
        with located(data.origin):
            self._cluster = column_groups(data, cluster) if cluster else None
        self._whole: Collection | None = None

    def whole(self) -> Collection:
        if self._whole is None:
            if self._data.vectors is None:
                self._embedder.embed(np.arange(len(self._data)), self._engine.progress)
                images = self._embedder.images()
            else:
                images = self._engine.embed_images(self._data.sources, self._data.vectors)
            self._whole = self._collection(images)
        return self._whole

    def for_dev(self, pack: Pack, salt: str | None) -> Collection:
        """A collection that may lack the vectors of all but the dev images."""
        if self._needs_every_vector(pack):
            return self.whole()
        every = np.ones(len(self._data), bool)
        return self._embed_dev(*self._split(pack, salt), every, every)

    def dev_parts(self, pack: Pack, salt: str | None) -> Iterator[DevPart]:
        """Ever larger random parts of the dev set, for as long as much of it is still to be embedded.

        They grow in the order of the images' hashes. Copies go where their lowest hash goes, so no image that
        is still to come can take one that was shown to the holdout, unless it joins two sets of copies.
        """
        if self._needs_every_vector(pack):
            return
        rule, presumed = self._split(pack, salt)
        words = digest_words(self._embedder.images().digests)
        ordered, size = np.sort(words[presumed]), _FIRST_PART
        while size < len(ordered) and self._is_far_from_done(presumed):
            part = words <= ordered[size - 1]
            size = int(size * _GROWTH)
            following = words <= ordered[min(size, len(ordered)) - 1]
            if not self._lacking(presumed)[following].any():
                continue  # A larger part is as quick.
            # Any picture can tie its cluster to another, so all must be compared first.
            collection = self._embed_dev(rule, presumed, part, part | (rule.by == "cluster"))
            if (dev_mask(collection, rule) & part).any():
                yield DevPart(collection, part, len(ordered))

    @cached_property
    def _embedder(self) -> ImageEmbedder:
        return self._engine.image_embedder(self._data.sources)

    def _needs_every_vector(self, pack: Pack) -> bool:
        if self._whole or self._data.vectors is not None or any(map(names_vectors, pack.guided_by)):
            return True
        self._embedder.identify(self._engine.progress)
        return bool(self._embedder.is_done.all())

    def _split(self, pack: Pack, salt: str | None) -> tuple[SplitRule, Mask]:
        """The rule, and the images that it makes dev unless they have copies."""
        collection = self._collection(self._embedder.images())
        rule = choose_rule(collection, pack.guided_by, salt)
        return rule, presumed_dev(collection, rule)

    def _lacking(self, presumed: Mask) -> Mask:
        return np.where(presumed, ~self._embedder.is_done, self._embedder.is_unopened)

    def _is_far_from_done(self, presumed: Mask) -> bool:
        return int(self._lacking(presumed).sum()) > 3 * _FIRST_PART

    def _embed_dev(self, rule: SplitRule, presumed: Mask, wanted: Mask, compared: Mask) -> Collection:
        """Embed the dev images among those `wanted`, as the copies among those `compared` decide."""
        embedder, total = self._embedder, int(presumed.sum())

        def progress(task: str, *_: int) -> None:
            self._engine.progress(task, int((embedder.is_done & presumed).sum()), total)

        def embed(rows: Indices) -> bool:
            missing = rows[~embedder.is_done[rows]]
            embedder.embed(missing, progress)
            return bool(len(missing))

        embed(np.flatnonzero(wanted & presumed))
        embedder.open(np.flatnonzero(compared), self._engine.progress)
        while True:  # An image that fails late can change the side of its copies.
            images = embedder.images()
            embed(possible_copies(images.digests, images.phashes, images.comparable))
            collection = self._collection(embedder.images())
            is_settled = not embed(np.flatnonzero(dev_mask(collection, rule) & wanted))
            if is_settled and len(collection.images.failures) == len(images.failures):
                return collection

    def _collection(self, images: EmbeddedImages) -> Collection:
        data = self._data
        if len(images.failures) == len(data):
            first, hint = data.paths[0], ""
            if isinstance(data.sources[0], str) and not os.path.isfile(data.sources[0]):
                start = "the working folder" if isinstance(data.origin, str) else "the manifest's folder"
                first, hint = data.sources[0], f". Paths count from {start} unless --image-root names another"
            raise WorkbenchError(
                f"{data.origin}: no image could be read. The first, {first}: {images.failures[0]}{hint}"
            )
        return Collection(data, self._groupings, self._cluster, images)
