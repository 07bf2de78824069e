"""Dev and holdout. Whatever guides edits sees dev images only, and audits leave those out."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from audits.arrays import Float16Array, Indices, Mask, UInt8Array, UInt64Array, distinct
from audits.data.groups import column_groups
from audits.embedding.brought import PICTURE_BIT, vector_hashes
from audits.holdout.collection import Collection, cluster_codes
from audits.images.copies import digest_words, resembling, tied
from audits.statistics.grouping import Grouping
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.text import fold, listing
from descriptor_store.pack import DEV_DIGEST_BYTES, DevRecord, SplitRule

DEV_VALUES = ("dev", "train", "training", "val", "valid", "validation")
HOLDOUT_VALUES = ("holdout", "test", "testing")
_SHIFT = np.uint64(64 - 8 * DEV_DIGEST_BYTES)


def choose_rule(
    collection: Collection, earlier_records: Iterable[DevRecord], salt: str | None = None
) -> SplitRule:
    """The rule that guided the pack before, so that its holdout stays unseen; else what the data implies."""
    table = collection.data.table
    cluster = collection.cluster.title if collection.cluster else None
    rules = [record.rule for record in earlier_records if record.images]
    usable = [rule for rule in rules if _can_split(collection, rule)]
    earlier = usable[-1] if usable else None
    if earlier and salt is None and (cluster is None or earlier.by != "content"):
        return earlier
    column = table.find("split")
    if column and salt is None and _divides(column_groups(collection.data, column)):
        return SplitRule("column", column)
    return SplitRule("cluster", cluster, salt or "") if cluster else SplitRule("content", None, salt or "")


def dev_mask(collection: Collection, rule: SplitRule) -> Mask:
    """About a third of the readable images. Copies of a picture, and a cluster's images, stay together."""
    return _dev_side(collection, rule, collection.pictures)


def presumed_dev(collection: Collection, rule: SplitRule) -> Mask:
    """What `dev_mask` would be if no picture had a copy. That needs no picture to be opened."""
    return _dev_side(collection, rule, np.arange(len(collection.data)))


def _dev_side(collection: Collection, rule: SplitRule, pictures: Indices) -> Mask:
    images = collection.images
    with located(collection.data.origin):
        column = column_groups(collection.data, rule.column) if rule.column else None
        if rule.by == "column" and column:
            return _spread(_column_dev(column), families(pictures, collection.cluster)) & images.readable
    words = digest_words(images.digests)
    if column:
        words = np.where(column.codes == column.blank, words, _name_words(column)[column.codes])
    # A family goes where its lowest hash goes, which does not depend on the order of the rows.
    family = families(pictures, column)
    lowest = np.full(len(words), np.iinfo(np.uint64).max)
    np.minimum.at(lowest, family, words)
    return _in_first_third(lowest[family], rule.salt) & images.readable


def dev_record(collection: Collection, rule: SplitRule, dev: Mask, label_column: str) -> DevRecord:
    return _record(collection, rule, dev, collection.content_hash(label_column))


def completed(collection: Collection, record: DevRecord) -> DevRecord | None:
    """The whole dev set that a partial record stands for, if this data has any of its images."""
    if not record.partial or not _can_split(collection, record.rule):
        return None
    if not np.isin(_unpacked(record.images), digest_words(collection.images.digests) >> _SHIFT).any():
        return None
    return _record(collection, record.rule, dev_mask(collection, record.rule), record.data)


def further_part(record: DevRecord, digests: UInt8Array) -> DevRecord | None:
    """A record of those images that a partial one stands for, as far as their content alone shows that."""
    if not record.partial or record.rule.by != "content":
        return None
    is_dev = _in_first_third(digest_words(digests), record.rule.salt) & ~is_listed(digests, record.images)
    return (
        DevRecord(record.data, record.rule, listed(digests[is_dev]), partial=True) if is_dev.any() else None
    )


def _record(collection: Collection, rule: SplitRule, dev: Mask, data: str) -> DevRecord:
    images = collection.images
    words, first = np.unique(digest_words(images.digests[dev]) >> _SHIFT, return_index=True)
    column = cluster_column(collection, rule)
    names = _name_words(column)[np.setdiff1d(column.codes[dev], column.blank)] if column else words[:0]
    phashes, clusters = images.phashes[dev][first].astype(">u8").tobytes(), _packed(np.sort(names) >> _SHIFT)
    return DevRecord(data, rule, _packed(words), phashes=phashes, clusters=clusters)


def guiding_mask(collection: Collection, records: Iterable[DevRecord]) -> Mask:
    """The images that guided these edits, with their copies and the rest of their clusters."""
    images = collection.images
    guiding = np.zeros(len(collection.data), bool)
    for record in {replace(each, data="", tuned=False, holdout_opened=False) for each in records}:
        check_traceable(collection, [record])
        words, recorded = digest_words(images.digests) >> _SHIFT, _unpacked(record.images)
        seen = np.isin(words, recorded)
        if record.phashes and (gone := ~np.isin(recorded, words)).any():  # They may be here, saved anew.
            known = np.frombuffer(record.phashes, ">u8")[gone].astype(np.uint64)
            seen |= resembling(images.phashes, known) | resembling(images.whole_phashes, known)
            seen |= resembling(vector_hashes(images.vectors), known)  # They may have been vectors alone.
        if whole := completed(collection, record):  # Or the holdout would depend on when one quit.
            seen |= is_listed(images.digests, whole.images)
        if column := cluster_column(collection, record.rule):
            seen |= np.isin(_name_words(column) >> _SHIFT, _unpacked(record.clusters))[column.codes]
        guiding |= _spread(seen & images.readable, families(collection.pictures, column))
    return _spread(guiding, families(collection.pictures, collection.cluster)) if guiding.any() else guiding


def _can_split(collection: Collection, rule: SplitRule) -> bool:
    return rule.column is None or collection.data.table.find(rule.column) is not None


def names_vectors(record: DevRecord) -> bool:
    """Whether some of the record's images had no file, and can be recognised only by their vectors."""
    return not _are_of_files(np.frombuffer(record.phashes, ">u8")).all()


def _are_of_files(phashes: UInt64Array) -> Mask:
    return np.asarray((phashes >= PICTURE_BIT) | (phashes == 0))


def check_traceable(collection: Collection, records: Iterable[DevRecord]) -> None:
    """Refuse data in which images that guided these edits could be, in a form that cannot be recognised."""
    images = collection.images
    words = digest_words(images.digests) >> _SHIFT
    for record in records:
        gone = ~np.isin(_unpacked(record.images), words)
        known = np.frombuffer(record.phashes or bytes(8 * len(gone)), ">u8")[gone].astype(np.uint64)
        were_files = _are_of_files(known)
        if images.fileless and were_files.any():
            cause = (
                "image files guided this pack, and rows with only a vector cannot be told from those. "
                "Give each row its file too, or drop the rows that have none"
            )
        elif collection.data.vectors is None and not _are_among(known[~were_files], images.vectors):
            cause = (
                "vectors without files guided this pack, and not all are among the model's own for these "
                "images. Give those vectors too, with --vectors"
            )
        else:
            continue
        raise WorkbenchError(
            f"{collection.data.origin}: {cause}. If none of these images guided it, use a copy without "
            "that record: workbench export PACK -o copy.csv"
        )


def _are_among(hashes: UInt64Array, vectors: Float16Array) -> bool:
    return not len(hashes) or bool(resembling(hashes, vector_hashes(vectors)).all())


def listed(digests: UInt8Array) -> bytes:
    """Images as a dev record lists them."""
    return _packed(distinct(digest_words(digests) >> _SHIFT))


def is_listed(digests: UInt8Array, images: bytes) -> Mask:
    return np.isin(digest_words(digests) >> _SHIFT, _unpacked(images))


def families(pictures: Indices, cluster: Grouping | None) -> Indices:
    """A number for each image, which its copies and its cluster share."""
    return pictures if cluster is None else tied(pictures, cluster_codes(cluster))


def cluster_column(collection: Collection, rule: SplitRule) -> Grouping | None:
    """The column by whose clusters the rule splits, if the data has it."""
    found = collection.data.table.find(rule.column) if rule.by == "cluster" and rule.column else None
    return column_groups(collection.data, found) if found else None


def _packed(words: UInt64Array) -> bytes:
    return words.astype(">u8").view(np.uint8).reshape(-1, 8)[:, -DEV_DIGEST_BYTES:].tobytes()


def _unpacked(packed: bytes) -> UInt64Array:
    prefixes = np.frombuffer(packed, np.uint8).reshape(-1, DEV_DIGEST_BYTES)
    return digest_words(np.pad(prefixes, ((0, 0), (8 - DEV_DIGEST_BYTES, 0))))


def _spread(marked: Mask, family: Indices) -> Mask:
    return np.isin(family, family[marked])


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


def _name_words(column: Grouping) -> UInt64Array:
    return np.array([_word(fold(name or "")) for name in column.names], np.uint64)


def _in_first_third(words: UInt64Array, salt: str) -> Mask:
    """SplitMix64's finaliser on the salted hash. Stored rules depend on it: it must never change."""
    mixed = words ^ np.uint64(_word(salt))
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((mixed ^ (mixed >> np.uint64(31))) < np.uint64(2**64 // 3))
