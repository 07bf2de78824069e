"""Embedding a collection of images through the cache."""

from dataclasses import dataclass

import numpy as np

from audits.arrays import Float16Array, Float32Array, Indices, Mask, UInt8Array, UInt64Array
from audits.cache import KEY_BYTES, ShardTable, entry_folder, keys_from_digests
from audits.images.batches import Loader
from audits.images.copies import first_alike, link_copies
from audits.images.phash import HASHER
from audits.images.sources import Source, identify, readable_mask
from audits.models.backend import Model
from audits.models.devices import Runtime
from audits.scoring.numpy_backend import widen
from descriptor_store.common.progress import Progress

_LEAST_COSINE_OF_COPIES = 0.9


@dataclass(frozen=True, eq=False)
class EmbeddedImages:
    """A row for each source. Rows of unreadable images are zero, and `failures` says why.

    `phashes` are the perceptual hashes of the centre squares, and `whole_phashes` of the whole pictures.
    """

    vectors: Float16Array
    digests: UInt8Array
    phashes: UInt64Array
    failures: dict[int, str]
    newly_embedded: int
    whole_phashes: UInt64Array
    # The rows that have a vector from the user, and no picture.
    fileless: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()

    @property
    def readable(self) -> Mask:
        return readable_mask(len(self.vectors), self.failures)


def picture_ids(images: EmbeddedImages) -> Indices:
    """A number for each image, which its copies share. Every unreadable image has its own."""

    def confirm(left: Indices, right: Indices) -> Mask:
        return paired_cosines(images.vectors[left], images.vectors[right]) >= _LEAST_COSINE_OF_COPIES

    return link_copies(images.digests, images.phashes, images.readable, confirm)


def paired_cosines(left: Float16Array, right: Float16Array) -> Float32Array:
    return np.asarray(np.einsum("ij,ij->i", widen(left), widen(right)))


def image_table(model: Model, runtime: Runtime) -> ShardTable:
    record = np.dtype([("vector", np.float16, model.width), ("phashes", np.uint64, 2)])
    return ShardTable(entry_folder("images", model.hash, HASHER, runtime.decoder, runtime.precision), record)


def embed_images(sources: list[Source], model: Model, runtime: Runtime, progress: Progress) -> EmbeddedImages:
    """Embed what the cache lacks. If that is nothing, the model is not loaded."""
    digests, failures = identify(sources, progress)
    keys = keys_from_digests(digests)
    table = image_table(model, runtime)
    records, found = table.get(keys)
    found[list(failures)] = True
    missing = np.flatnonzero(~found)
    first = missing[first_alike(keys[missing].view(f"V{KEY_BYTES}").ravel())]
    is_copy = first != missing
    originals = missing[~is_copy]

    done, embedded = len(sources) - len(originals), 0
    if len(originals):
        progress("Embedding images", done, len(sources))
    for batch in Loader(sources, digests, model.preprocessing, runtime).batches(originals):
        failures |= batch.failures
        if len(batch.rows):
            records["vector"][batch.rows] = model.encode_images(batch.pixels, runtime)
            records["phashes"][batch.rows] = batch.phashes
            table.put(keys[batch.rows], records[batch.rows])
        done, embedded = done + len(batch.rows) + len(batch.failures), embedded + len(batch.rows)
        progress("Embedding images", done, len(sources))

    for copy, original in zip(missing[is_copy].tolist(), first[is_copy].tolist()):
        records[copy] = records[original]
        if original in failures:
            failures[copy] = failures[original]
    return EmbeddedImages(
        vectors=records["vector"],
        digests=digests,
        phashes=records["phashes"][:, 0],
        whole_phashes=records["phashes"][:, 1],
        failures=dict(sorted(failures.items())),
        newly_embedded=embedded,
    )
