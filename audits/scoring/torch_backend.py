"""Scores on a torch device, as plain products or through the Triton kernel."""

from collections.abc import Callable

import numpy as np
import torch

from audits.arrays import Float16Array, Float32Array, Indices
from audits.scoring.prototypes import Prototypes

_KERNEL_IMAGES = 1 << 18


def multiplier(prototypes: Prototypes, device: str) -> Callable[[Float16Array], Float32Array]:
    """A function from images to their products with every row."""
    right = torch.tensor(prototypes.vectors, device=device).float().T
    return lambda part: (torch.tensor(part, device=device).float() @ right).cpu().numpy()


def fused_top1(images: Float16Array, prototypes: Prototypes, device: str) -> tuple[Indices, Float32Array]:
    """Top-1 rows and scores through the Triton kernel, with a bounded part of the images on the device."""
    from audits.scoring import kernel

    vectors = torch.tensor(prototypes.vectors, device=device)
    offsets = torch.tensor(prototypes.offsets, device=device)
    best, scores = np.empty(len(images), np.int64), np.empty(len(images), np.float32)
    for start in range(0, len(images), _KERNEL_IMAGES):
        span = slice(start, start + _KERNEL_IMAGES)
        found = kernel.top1(torch.tensor(images[span], device=device), vectors, offsets)
        best[span], scores[span] = (part.cpu().numpy() for part in found)
    return best, scores
