"""Groups of images that look alike, within a class and across classes. Pure functions of arrays."""

from dataclasses import dataclass

import numpy as np

from audits.arrays import Float16Array, Float32Array, Indices, Mask
from descriptor_store.common.progress import Progress, silent

SIZE = 14
SMALLEST = 6
_DIMENSIONS = 24
_NEIGHBOURS = 5
_ERROR_WEIGHT = 0.5
_MOST_TREES = 40
_TREE_IMAGES = 1_000
_TREE_SHARE = 0.7
_MOST_APART = 0.75
_ROUNDS = 30
_MOST_ACROSS = 24
_MOST_OF_ONE_CLASS = 0.5


@dataclass(frozen=True, eq=False)
class Slice:
    """Look-alike images. `members` index the arrays given, the most typical first."""

    label: int | None  # None for a slice across classes.
    members: Indices
    centre: Float32Array  # The members' mean direction, as a unit vector.


def find_slices(
    vectors: Float16Array, labels: Indices, right: Mask | None = None, progress: Progress = silent
) -> list[Slice]:
    """The slices within classes, then those across classes. The order of the rows does not matter."""
    within = slices_within(vectors, labels, right, progress=progress)
    return [*within, *slices_across(vectors, labels, right, progress=progress)]


def slices_within(
    vectors: Float16Array,
    labels: Indices,
    right: Mask | None = None,
    *,
    size: int = SIZE,
    progress: Progress = silent,
) -> list[Slice]:
    """Each class cut into slices of about `size` images, or more in a large class. A small one stays whole.

    `right` guides where the cuts fall. Which slice an image then joins depends on its looks alone.
    """
    found, classes = [], _rows_by_class(vectors, labels)
    for done, (label, rows) in enumerate(classes.items(), 1):
        points = vectors[rows].astype(np.float32)
        count = min(round(len(rows) / size), round(1.2 * len(rows) ** 0.5))
        for part in _clusters(points, None if right is None else right[rows], count):
            found.append(Slice(label, rows[part], _unit(points[part].mean(0))))
        progress("Slicing classes", done, len(classes))
    return found


def slices_across(
    vectors: Float16Array,
    labels: Indices,
    right: Mask | None = None,
    *,
    size: int = 2 * SIZE,
    progress: Progress = silent,
) -> list[Slice]:
    """Slices that no class dominates, such as styles and light. They show once class means are taken out."""
    classes = [rows for rows in _rows_by_class(vectors, labels).values() if len(rows) > 1]
    if len(classes) < 2:
        return []
    rows = np.concatenate(classes)
    residuals = np.concatenate([vectors[part] - vectors[part].mean(0, np.float32) for part in classes])
    count = min(round(len(rows) / size), _MOST_ACROSS)
    if count < 2:
        return []
    # With two classes, no slice could have less than half of one.
    most = max(_MOST_OF_ONE_CLASS, 1.5 / len(classes))
    clusters = _clusters(residuals, None if right is None else right[rows], count, progress)
    parts = (rows[part] for part in clusters)
    return [
        Slice(None, members, _unit(vectors[members].mean(0, np.float32)))
        for members in parts
        if np.bincount(labels[members]).max() <= most * len(members)
    ]


def _rows_by_class(vectors: Float16Array, labels: Indices) -> dict[int, Indices]:
    """Each class's rows, in an order that their content sets."""
    mixer = np.random.default_rng(0).integers(2**63, size=vectors.shape[1], dtype=np.uint64)
    keys = np.einsum("ij,j->i", np.asarray(vectors, np.float16).view(np.uint16), mixer)
    order = np.lexsort([keys, labels])
    present, starts = np.unique(labels[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts[1:])))


def _clusters(
    points: Float32Array, right: Mask | None, count: int, progress: Progress = silent
) -> list[Indices]:
    """About `count` clusters or fewer, each with its most typical point first. k-means sets the edges."""
    if count < 2:
        return [np.argsort(-points @ points.mean(0), kind="stable")]
    sample = np.random.default_rng(0).permutation(len(points))[:_TREE_IMAGES]
    looks = _looks(points, sample)
    start = _consensus(looks[sample], None if right is None else right[sample], count, progress)
    nearest = (looks @ _centres(looks[sample], start).T).argmax(1)
    for round_number in range(_ROUNDS + count):
        sizes = np.unique(nearest, return_counts=True)[1]
        centres = _centres(looks, nearest)
        if len(sizes) > 1 and sizes.min() < SMALLEST:
            centres = np.delete(centres, sizes.argmin(), 0)
        elif round_number >= _ROUNDS:
            break
        earlier, nearest = nearest, (looks @ centres.T).argmax(1)
        if np.array_equal(earlier, nearest):
            break
    parts = (np.flatnonzero(nearest == cluster) for cluster in np.unique(nearest))
    return [part[np.argsort(-looks[part] @ looks[part].mean(0), kind="stable")] for part in parts]


def _consensus(looks: Float32Array, right: Mask | None, count: int, progress: Progress) -> Indices:
    """The clusters that Ward's trees agree on, each tree grown on a part of the points.

    One tree cuts a large group in two and leaves a cluster of leftovers, which the others do not repeat.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    random, n = np.random.default_rng(0), len(looks)
    guided = looks if right is None else np.column_stack([looks, _ERROR_WEIGHT * right])
    apart = np.zeros((n, n), np.uint8)
    trees = min(4 * count, _MOST_TREES)
    for grown in range(1, trees + 1):
        part = random.permutation(n)[: max(int(_TREE_SHARE * n), 2)]
        cuts = fcluster(
            linkage(guided[part], "ward"), max(int(count * random.uniform(0.6, 1.2)), 2), "maxclust"
        )
        nearest = (looks @ _centres(looks[part], cuts).T).argmax(1)
        apart += nearest[:, None] != nearest
        progress("Slicing across classes", grown, trees)
    tree = linkage(apart[np.triu_indices(n, 1)] / trees, "average")
    return np.asarray(fcluster(tree, _MOST_APART, "distance"), np.int64)


def _looks(points: Float32Array, sample: Indices) -> Float32Array:
    """The points along their main axes, evened out, and each drawn toward its neighbours in the sample.

    Evening out keeps one strong contrast from taking every cut. Neighbours cancel what only one image has.
    """
    centred = points - points[sample].mean(0)
    _, strengths, axes = np.linalg.svd(centred[sample], full_matrices=False)
    kept = min(_DIMENSIONS, max(len(sample) // 4, 2))
    reduced = _unit(centred @ axes[:kept].T / np.sqrt(strengths[:kept] + 1e-6))
    known, neighbours = reduced[sample], min(_NEIGHBOURS, len(sample))
    drawn = [
        known[np.argpartition(-block @ known.T, neighbours - 1)[:, :neighbours]].mean(1) + block / 2
        for block in np.array_split(reduced, len(reduced) // _TREE_IMAGES + 1)
    ]
    return _unit(np.concatenate(drawn))


def _centres(points: Float32Array, clusters: Indices) -> Float32Array:
    return _unit(np.array([points[clusters == cluster].mean(0) for cluster in np.unique(clusters)]))


def _unit(vectors: Float32Array) -> Float32Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9), np.float32)
