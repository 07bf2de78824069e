"""Back ends against the scoring rule as written. As a module, it checks the kernel in the interpreter."""

import numpy as np

from audits.scoring import torch_backend
from audits.scoring.matrix import NEAR_TIE, ImageMatrix
from audits.scoring.prototypes import Prototypes, weighted_means

# Images, classes and width: one of each, ragged tiles, several tiles, and the widths of real models.
SHAPES = [(1, 1, 8), (5, 3, 24), (130, 70, 100), (257, 150, 512), (40, 9, 1152), (0, 4, 16)]


def unit(random, count, width):
    """Vectors with a common direction, as CLIP's have, so that classes score close together."""
    vectors = random.normal(size=(count, width)) + 2 * np.cos(np.arange(width))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def make_case(images, classes, width, shift=0.0):
    """Stored images and prototypes, and every class's score by the per-descriptor formula in float64."""
    random = np.random.default_rng([images, classes, width])
    vectors = unit(random, images, width)
    owners = np.repeat(np.arange(classes), random.integers(1, 4, classes))
    weights = [random.uniform(0.1, 3, random.integers(1, 6)).tolist() for _ in owners]
    texts = [unit(random, len(own), width) for own in weights]
    offsets = random.normal(shift, 0.01, len(owners))
    literal = np.full((images, classes), -np.inf)
    for owner, own, embeddings, offset in zip(owners, weights, texts, offsets):
        variant = sum(weight * (vectors @ text) for weight, text in zip(own, embeddings)) / sum(own) + offset
        literal[:, owner] = np.maximum(literal[:, owner], variant)
    means = weighted_means(np.concatenate(texts).astype(np.float32), weights, normalize=False)
    return vectors.astype(np.float16), Prototypes(means, offsets.astype(np.float32), owners), literal


def check_against_formula(top1):
    """`top1` gives rows and scores. A shift of -2 makes every score negative, which padding must not beat."""
    for shape, shift in zip(SHAPES * 2, [0.0] * len(SHAPES) + [-2.0] * len(SHAPES)):
        images, prototypes, literal = make_case(*shape, shift)
        rows, found = top1(images, prototypes)
        chosen = literal[np.arange(len(images)), prototypes.classes[rows]]
        assert (literal.max(axis=1) - chosen <= NEAR_TIE).all(), shape
        # Narrow vectors have large entries, which float16 rounds more.
        np.testing.assert_allclose(found, chosen, atol=1e-4 if shape[2] >= 100 else 5e-4)


def check_ties_go_to_the_first(top1):
    images = np.eye(16, dtype=np.float16)[:3]
    vectors = np.zeros((300, 16), np.float16)
    vectors[[7, 9, 290], 0] = vectors[[140, 141, 270], 1] = 0.5
    vectors[:, 15] = np.arange(300) / 512  # Rows differ, but not in any score.
    rows, _ = top1(images, Prototypes(vectors, np.zeros(300, np.float32), np.arange(300)))
    assert rows.tolist() == [7, 140, 0]


def check_offsets_keep_float32(top1):
    """These two offsets are one number in float16."""
    prototypes = Prototypes(np.full((2, 16), 0.25, np.float16), np.float32([1, 1.0003]), np.arange(2))
    assert top1(np.full((1, 16), 0.25, np.float16), prototypes)[0].tolist() == [1]


CHECKS = [check_against_formula, check_ties_go_to_the_first, check_offsets_keep_float32]


def check_every_tile(device):
    import torch

    from audits.scoring import kernel

    images, prototypes, _ = make_case(300, 150, 72, -2.0)
    tensors = [torch.tensor(own, device=device) for own in (images, prototypes.vectors, prototypes.offsets)]
    for tile in kernel.TILES:
        rows, _ = kernel.top1(*tensors, tile)
        assert rows.tolist() == ImageMatrix(images).top1(prototypes).rows.tolist(), tile


if __name__ == "__main__":
    check_every_tile("cpu")
    torch_backend._suits_kernel = lambda device: True
    torch_backend.reductions = None  # So that no fall-back can stand in for the kernel.
    for check in CHECKS:
        check(lambda images, prototypes: ImageMatrix(images, "cpu").top1(prototypes)[::2])
        print(check.__name__)
