"""Vectors that users bring, in place of ours. They are checked against the model, and never cached."""

import hashlib

import numpy as np

from audits.arrays import Float16Array, Float32Array, Indices, UInt8Array, UInt64Array
from audits.embedding.images import EmbeddedImages, embed_images, paired_cosines, picture_hashes
from audits.images.sources import DIGEST_BYTES, Source, identify, readable_mask
from audits.models.backend import Model
from audits.models.devices import Runtime
from audits.scoring.numpy_backend import widen
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent

_SAMPLES = 8
# Another decoder or precision stays above this. Another model, or another image, falls below it.
_LEAST_COSINE = 0.98
# Rounding stays above this, so that copies of a picture are not taken for rows out of order.
_SAME_COSINE = 0.998
_BLOCK = 4096
# Stored dev records depend on this and on `vector_hashes`: they must never change.
_STRIPE = 0.5
# Set in the perceptual hash of every picture but a black one, and in no vector's.
PICTURE_BIT = np.uint64(2**63)
_ZERO = "its vector is all zeros"


def with_vectors(
    sources: list[Source], vectors: Float16Array, model: Model, runtime: Runtime, progress: Progress
) -> EmbeddedImages:
    """The images with these unit vectors. One with a file keeps the identity that it has without them."""
    if vectors.shape[1] != model.width:
        raise WorkbenchError(
            f"the vectors are {vectors.shape[1]:,} wide, but those of {model.name} are {model.width:,}; "
            "name the model that made them with --model"
        )
    digests, failures = identify(sources, progress)
    has_file = readable_mask(len(sources), failures)
    phashes, failures = picture_hashes(sources, digests, np.flatnonzero(has_file), progress)  # For the split.
    failures |= dict.fromkeys(np.flatnonzero(~vectors.view(np.uint16).any(axis=1)).tolist(), _ZERO)
    readable, fileless = readable_mask(len(sources), failures), np.flatnonzero(~has_file)
    notes = _check_model(sources, vectors, np.flatnonzero(has_file & readable), model, runtime)
    digests[fileless] = vector_digests(vectors[fileless])
    phashes[fileless] = vector_hashes(vectors[fileless])[:, None]
    if count := int((readable & ~has_file).sum()):
        notes.append(f"{count:,} of {len(sources):,} images have no file, and are known by their vectors.")
    if failures:
        vectors = np.where(readable[:, None], vectors, np.float16(0))
    return EmbeddedImages(
        vectors=vectors,
        digests=digests,
        phashes=phashes[:, 0],
        whole_phashes=phashes[:, 1],
        failures=dict(sorted(failures.items())),
        newly_embedded=0,
        fileless=frozenset(np.flatnonzero(readable & ~has_file).tolist()),
        notes=tuple(notes),
    )


def vector_digests(vectors: Float16Array) -> UInt8Array:
    """What stands for the SHA-256 of a file that is not there, in any order of the rows."""
    joined = b"".join(hashlib.sha256(row).digest() for row in vectors.astype("<f2", order="C"))
    return np.frombuffer(joined, np.uint8).reshape(-1, DIGEST_BYTES)


def vector_hashes(vectors: Float16Array) -> UInt64Array:
    """What stands for a perceptual hash: along 64 fixed directions, whether a vector is in an odd stripe.

    Rounding changes a bit or two. Signs alone would also make look-alikes equal, as CLIP's lie so close.
    """
    noise = np.frombuffer(hashlib.shake_256(b"directions").digest(64 * vectors.shape[1]), np.uint8)
    directions = np.where(noise & 1, 1 / _STRIPE, -1 / _STRIPE).astype(np.float32).reshape(-1, 64)
    hashes = np.empty(len(vectors), np.uint64)
    for start in range(0, len(vectors), _BLOCK):
        stripes = np.floor(widen(vectors[start : start + _BLOCK]) @ directions).astype(np.int32)
        hashes[start : start + _BLOCK] = np.packbits(stripes & 1, axis=1).view(">u8").ravel()
    return hashes & ~PICTURE_BIT


def _check_model(
    sources: list[Source], vectors: Float16Array, rows: Indices, model: Model, runtime: Runtime
) -> list[str]:
    """Embed a few of these rows, and refuse vectors unlike ours. Returns notes."""
    if not len(rows):
        return [f"Without files, nothing shows that the vectors are those of {model.name}."]
    sample = rows[np.unique(np.linspace(0, len(rows) - 1, _SAMPLES).astype(np.int64))]
    ours = embed_images([sources[row] for row in sample], model, runtime, silent)
    cosines = paired_cosines(ours.vectors, vectors[sample])
    nearest = _nearest_cosines(ours.vectors, vectors)
    is_misplaced = (nearest >= _LEAST_COSINE) & (cosines < _SAME_COSINE) & (4 * (1 - nearest) < 1 - cosines)
    if is_misplaced.any():
        raise WorkbenchError(
            f"the vectors are not in the order of the rows: image {sample[is_misplaced][0] + 1:,} of "
            f"{len(sources):,} has its vector in another row. Put them in order, or leave out --vectors"
        )
    unlike = int((cosines < _LEAST_COSINE).sum())
    finding = (
        f"{unlike} of {len(sample)} sampled vectors are not what {model.name} makes of their images "
        f"(cosine down to {cosines.min():.2f})"
    )
    if 4 * unlike > len(sample):
        raise WorkbenchError(
            f"{finding}: they come from another model or preprocessing, or their rows are in another order. "
            "Name their model with --model, or leave out --vectors"
        )
    return [f"{finding}; were those turned or cropped otherwise?"] if unlike else []


def _nearest_cosines(sample: Float16Array, vectors: Float16Array) -> Float32Array:
    """For each vector of the sample, its highest cosine with any of `vectors`."""
    blocks = (widen(vectors[start : start + _BLOCK]) for start in range(0, len(vectors), _BLOCK))
    return np.asarray(np.max([(block @ widen(sample).T).max(axis=0) for block in blocks], axis=0))
