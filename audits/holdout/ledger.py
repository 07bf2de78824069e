"""What has been seen under which pack. Only `Study` keeps this ledger, and it writes before it shows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from audits.arrays import Mask, UInt8Array
from audits.data.labels import Classes, match_labels
from audits.holdout.collection import Collection
from audits.holdout.split import (
    choose_rule,
    completed,
    dev_mask,
    dev_record,
    further_part,
    guiding_mask,
    is_listed,
    listed,
)
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history import Store, data_sets
from descriptor_store.history.database import ReadOnlyStore
from descriptor_store.pack import DevRecord, SplitRule, merged_records
from descriptor_store.refs import Resolved, with_seen


class Ledger:
    """The dev records of a store's packs. A pack in a file has its own records, and can gain none."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def with_seen(self, source: Resolved) -> Resolved:
        """The pack with every record that an edit of it must carry."""
        return with_seen(self._store, source)

    def show_dev(self, sources: Sequence[Resolved], collection: Collection, record: DevRecord) -> None:
        """Record that the dev images of this split are seen."""
        if _stored(sources):
            with suppress(ReadOnlyStore), self._store.transaction():
                data_sets.keep_images(self._store, record.data, listed(collection.readable_digests))
                self._mark(_stored(sources), [record])

    def dev_images(
        self, sources: Sequence[Resolved], collection: Collection, label_column: str | None
    ) -> Mask | None:
        """The images that may be shown: those seen before, or else a new split's if there are labels."""
        records = self._records(sources)
        # A later audit may name no clusters, and would then count the rest of a dev image's cluster.
        alone = replace(collection, cluster=None) if collection.cluster else collection
        if (seen := guiding_mask(alone, records) & collection.images.readable).any():
            wholes = filter(None, (completed(alone, record) for record in records))
            self._mark(_stored(sources), [*records, *wholes])
            return seen
        if label_column is None:
            return None
        rule = choose_rule(collection, records)
        if (dev := dev_mask(collection, rule)).any():
            self.show_dev(sources, collection, dev_record(collection, rule, dev, label_column))
        return dev

    def show_all(self, sources: Sequence[Resolved], data: str = "") -> None:
        """Record that a holdout is open. `data` names it for packs that no images have guided yet."""
        records = self._records(sources) or [DevRecord(data, SplitRule(), images=b"")]
        opened = [replace(record, holdout_opened=True) for record in records]
        self._mark(_stored(sources), opened)
        if _stored(sources):  # A fork or a tuned copy has the same holdout.
            for name in self._store.names():
                known = self._store.seen(name)
                self._mark({name}, [record for record in opened if any(map(record.is_same_split, known))])

    def show_images(self, source: Resolved, digests: UInt8Array) -> None:
        """Record that a holdout is open if one of these images, which the user picked, is in it."""
        is_dev, is_split = np.zeros((2, len(digests)), bool)
        records = self._records([source])
        further = [*filter(None, (further_part(record, digests) for record in records))]
        if further:
            self._mark(_stored([source]), further)
        for record in [*records, *further]:
            is_dev |= is_listed(digests, record.images)
            is_split |= is_listed(digests, data_sets.images_of(self._store, record.data))
        # Data that was split in another store is known by its dev images alone.
        if (is_split & ~is_dev).any() or (is_dev.any() and not is_dev.all()):
            self.show_all([source])

    def show_ranking(
        self, sources: Sequence[Resolved], collection: Collection, open_holdout: bool
    ) -> Mask | None:
        """The images that a search under one pack, or none, may rank. None is all, which is then recorded."""
        is_stored = _stored(sources)
        label_column = _label_column(collection, Classes(sources[0].pack)) if is_stored else None
        dev = None if open_holdout else self.dev_images(sources, collection, label_column)
        if dev is None and label_column:
            self.show_all(sources, collection.content_hash(label_column))
        elif dev is None and sources:
            self.show_images(sources[0], collection.readable_digests)
        return dev

    def show_flips(
        self, sources: Sequence[Resolved], collection: Collection, classes: Classes, shown: Mask
    ) -> None:
        """Record that a sheet names these images, which opens a holdout that they are or could be in."""
        if label_column := _label_column(collection, classes):
            self.show_all(sources, collection.content_hash(label_column))
        for source in sources:
            self.show_images(source, collection.images.digests[shown])

    def _records(self, sources: Sequence[Resolved]) -> list[DevRecord]:
        records = (record for source in sources for record in self.with_seen(source).pack.guided_by)
        return list(merged_records(record.as_seen() for record in records))

    def _mark(self, names: set[str], records: Sequence[DevRecord]) -> None:
        for name in names:
            known = self._store.seen(name)
            if merged_records([*known, *records]) != known:
                # A store that cannot be written gets no next version either.
                with suppress(ReadOnlyStore):
                    self._store.mark_guided(name, *records)


def unrecorded_notes(source: Resolved) -> list[str]:
    """The note for a pack whose dev images were shown, though no store can record that."""
    if source.version:
        return []
    return [
        f"{source.label} is not in the store, so later audits cannot know that these images guided your "
        "edits. Import it first, and edit it there."
    ]


def _label_column(collection: Collection, classes: Classes) -> str | None:
    """None for data that these classes cannot be audited on, which is no holdout."""
    with suppress(WorkbenchError):
        return match_labels(collection.data, classes).column
    return None


def _stored(sources: Sequence[Resolved]) -> set[str]:
    return {source.version.pack for source in sources if source.version}
