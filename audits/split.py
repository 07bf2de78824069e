"""Dev and holdout. Whatever guides edits sees dev images only, and audits leave those out."""

import hashlib
from collections.abc import Iterable

import numpy as np

from audits.arrays import Indices, Mask, Words
from audits.collection import Collection, cluster_codes
from audits.copies import connected, digest_words
from audits.datasets.groups import Grouping, column_groups
from descriptor_store.errors import WorkbenchError, located
from descriptor_store.pack import DEV_DIGEST_BYTES, DevRecord, Pack, SplitRule
from descriptor_store.text import fold, listing

DEV_VALUES = ("dev", "train", "training", "val", "valid", "validation")
HOLDOUT_VALUES = ("holdout", "test", "testing")
_SHIFT = np.uint64(64 - 8 * DEV_DIGEST_BYTES)


def choose_rule(collection: Collection, pack: Pack, salt: str | None = None) -> SplitRule:
    """The rule that guided the pack before, so that its holdout stays unseen; else what the data implies."""
    table = collection.data.table
    cluster = collection.cluster.title if collection.cluster else None
    usable = [r.rule for r in pack.guided_by if r.rule.column is None or table.find(r.rule.column)]
    earlier = usable[-1] if usable else None
    if earlier and salt is None and (cluster is None or earlier.by != "content"):
        return earlier
    column = table.find("split")
    if column and salt is None and _divides(column_groups(collection.data, column)):
        return SplitRule("column", column)
    return SplitRule("cluster", cluster, salt or "") if cluster else SplitRule("content", None, salt or "")


def dev_mask(collection: Collection, rule: SplitRule) -> Mask:
    """About a third of the readable images. Copies of a picture, and a cluster's images, stay together."""
    images = collection.images
    with located(collection.data.origin):
        column = column_groups(collection.data, rule.column) if rule.column else None
        if rule.by == "column" and column:
            return _spread(_column_dev(column), _families(collection, collection.cluster)) & images.readable
    words = digest_words(images.digests)
    if column:
        words = np.where(column.codes == column.blank, words, _name_words(column)[column.codes])
    # A family goes where its lowest hash goes, which does not depend on the order of the rows.
    families = _families(collection, column)
    lowest = np.full(len(words), np.iinfo(np.uint64).max)
    np.minimum.at(lowest, families, words)
    return _in_first_third(lowest[families], rule.salt) & images.readable


def dev_record(collection: Collection, rule: SplitRule, dev: Mask, label_column: str) -> DevRecord:
    prefixes = np.unique(digest_words(collection.images.digests[dev]) >> _SHIFT)
    images = prefixes.astype(">u8").view(np.uint8).reshape(-1, 8)[:, -DEV_DIGEST_BYTES:].tobytes()
    return DevRecord(collection.content_hash(label_column), rule, images)


def guiding_mask(collection: Collection, records: Iterable[DevRecord]) -> Mask:
    """The images that guided these edits, with their copies and the rest of their clusters."""
    guiding = np.zeros(len(collection.data), bool)
    for rule, recorded in {(record.rule, record.images) for record in records}:
        padded = np.zeros((len(recorded) // DEV_DIGEST_BYTES, 8), np.uint8)
        padded[:, :DEV_DIGEST_BYTES] = np.frombuffer(recorded, np.uint8).reshape(-1, DEV_DIGEST_BYTES)
        seen = np.isin(digest_words(collection.images.digests) >> _SHIFT, digest_words(padded) >> _SHIFT)
        has_column = rule.column and collection.data.table.find(rule.column)
        column = column_groups(collection.data, rule.column) if rule.column and has_column else None
        if column and not seen.any():  # The same images may have been converted: fall back on the rule.
            seen = dev_mask(collection, rule) if rule.by == "cluster" or _divides(column) else seen
        guiding |= _spread(seen, _families(collection, column if rule.by == "cluster" else None))
    return _spread(guiding, _families(collection, collection.cluster)) if guiding.any() else guiding


def _families(collection: Collection, cluster: Grouping | None) -> Indices:
    if cluster is None:
        return collection.pictures
    _, first, position = np.unique(cluster_codes(cluster), True, True)
    every = np.arange(len(position))
    return connected(len(every), np.tile(every, 2), np.concatenate([collection.pictures, first[position]]))


def _spread(marked: Mask, families: Indices) -> Mask:
    return np.isin(families, families[marked])


def _divides(column: Grouping) -> bool:
    """Whether a `split` column puts images on both sides. One that says only `test` does not."""
    names = {fold(name) for name in column.names if name}
    return len(names) > 1 and bool(names & {*DEV_VALUES, *HOLDOUT_VALUES})


def _column_dev(column: Grouping) -> Mask:
    names = [fold(name or "") for name in column.names]
    if unknown := [repr(name) for name in names if name and name not in (*DEV_VALUES, *HOLDOUT_VALUES)]:
        raise WorkbenchError(
            f"the column {column.title!r} holds {listing(unknown)}; "
            f"say which side that is with --map '{column.title}:VALUE=dev' or '...=holdout'"
        )
    has_holdout = any(name in HOLDOUT_VALUES for name in names)
    # With only `train` and `val`, `val` is the side that is kept back.
    dev = np.array([name in DEV_VALUES and (has_holdout or not name.startswith("val")) for name in names])
    return np.asarray(dev[column.codes])


def _word(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="backslashreplace")).digest()[:8])


def _name_words(column: Grouping) -> Words:
    return np.array([_word(fold(name or "")) for name in column.names], np.uint64)


def _in_first_third(words: Words, salt: str) -> Mask:
    """SplitMix64's finaliser on the salted hash. Stored rules depend on it: it must never change."""
    mixed = words ^ np.uint64(_word(salt))
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((mixed ^ (mixed >> np.uint64(31))) < np.uint64(2**64 // 3))
