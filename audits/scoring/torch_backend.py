"""Scores on a torch device, through the Triton kernel where that works and else as plain products."""

import importlib.util
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from audits.arrays import Float16Array, Float32Array, Indices
from audits.models.devices import is_out_of_memory
from audits.models.fallbacks import cause_of, note_once
from audits.scoring import reductions
from audits.scoring.prototypes import Prototypes

_PINNED_BYTES = 1 << 25
_BLOCK_SCORES = 1 << 24
# The rest is left for the towers and for blocks of scores.
_SHARE_OF_FREE_MEMORY = 0.5
# For older cards Triton emits no tensor-core code, and is slower than a plain product.
_FIRST_KERNEL_CAPABILITY = (8, 0)
_failed_kernels: set[str] = set()


def uses_kernel(device: str) -> bool:
    return device not in _failed_kernels and _suits_kernel(device)


def _suits_kernel(device: str) -> bool:
    if not device.startswith("cuda") or importlib.util.find_spec("triton") is None:
        return False
    return torch.cuda.get_device_capability(device) >= _FIRST_KERNEL_CAPABILITY


def _free_bytes(device: str) -> float:
    if device == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    if not device.startswith("cuda"):
        return float("inf")
    kept_by_torch = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + kept_by_torch


class DeviceImages:
    """A `Backend` whose vectors go to the device on first use. Too many to stay there go at every use."""

    xp: ModuleType = torch

    def __init__(self, vectors: Float16Array, device: str, resident: torch.Tensor | None = None) -> None:
        self.vectors, self._device, self._resident = vectors, device, resident
        self._is_cuda, self._may_stay, self._lock = device.startswith("cuda"), True, threading.Lock()

    @property
    def is_fused(self) -> bool:
        return uses_kernel(self._device)

    def send(self, values: NDArray[Any]) -> torch.Tensor:
        return torch.tensor(np.ascontiguousarray(values), device=self._device)

    def fetch(self, values: torch.Tensor) -> NDArray[Any]:
        return values.cpu().numpy()

    def blocks(self, prototypes: Prototypes) -> Iterator[tuple[slice, torch.Tensor]]:
        right, offsets = self.send(prototypes.vectors).float().T, self.send(prototypes.offsets)
        for span, images in self._runs(max(256, _BLOCK_SCORES // max(right.shape))):
            with torch.autocast(images.device.type, enabled=False):  # A caller's would round the scores.
                block = images.float() @ right
            yield span, block.add_(offsets)

    def top1(self, prototypes: Prototypes) -> tuple[Indices, Float32Array]:
        if self.is_fused:
            try:
                return self._fused_top1(prototypes)
            except Exception as error:  # Triton needs a C compiler, Python's headers and a driver that fits.
                if is_out_of_memory(error) or isinstance(error, torch.AcceleratorError):
                    raise
                _failed_kernels.add(self._device)
                note_once(f"the scoring kernel cannot run ({cause_of(error)}); plain products are used")
        return reductions.top1(self, prototypes)

    def part(self, vectors: Float16Array, rows: Indices) -> "DeviceImages":
        resident = self._resident
        return DeviceImages(vectors, self._device, None if resident is None else resident[self.send(rows)])

    def make_room(self) -> bool:
        with self._lock:
            could_stay, self._may_stay, self._resident = self._may_stay, False, None
        return could_stay

    def _fused_top1(self, prototypes: Prototypes) -> tuple[Indices, Float32Array]:
        from audits.scoring import kernel

        vectors, offsets = self.send(prototypes.vectors), self.send(prototypes.offsets)
        count = len(self.vectors)
        rows, scores = np.empty(count, np.int64), np.empty(count, np.float32)
        tile = None if count * len(prototypes) >= kernel.SCORES_WORTH_TUNING else kernel.TILES[0]
        for span, images in self._runs(self._pinned_rows if self._whole() is None else max(count, 1)):
            rows[span], scores[span] = map(self.fetch, kernel.top1(images, vectors, offsets, tile))
        return rows, scores

    def _runs(self, step: int) -> Iterator[tuple[slice, torch.Tensor]]:
        whole = self._whole()
        for start in range(0, len(self.vectors), step):
            span = slice(start, start + step)
            yield span, self._upload(self.vectors[span]) if whole is None else whole[span]

    def _whole(self) -> torch.Tensor | None:
        """All the vectors on the device, if they fit."""
        with self._lock:
            if self._resident is None and self._may_stay and self._fits():
                self._resident = self._upload(self.vectors)
            return self._resident

    def _fits(self) -> bool:
        return self.vectors.nbytes <= _SHARE_OF_FREE_MEMORY * _free_bytes(self._device)

    @property
    def _pinned_rows(self) -> int:
        return int(_PINNED_BYTES // (2 * self.vectors.shape[1]))

    def _upload(self, vectors: Float16Array) -> torch.Tensor:
        """One block is staged while the last travels. torch reuses a pinned block once it has arrived."""
        target = torch.empty(vectors.shape, dtype=torch.float16, device=self._device)
        for start in range(0, len(vectors), self._pinned_rows):
            part = vectors[start : start + self._pinned_rows]
            with self._as_current():
                staged = torch.empty(part.shape, dtype=torch.float16, device="cpu", pin_memory=self._is_cuda)
            np.copyto(staged.numpy(), part)
            target[start : start + len(part)].copy_(staged, non_blocking=self._is_cuda)
        return target

    def _as_current(self) -> AbstractContextManager[object]:
        """Pinning memory starts the current card, which should not be card 0 for every rank."""
        return torch.cuda.device(self._device) if self._is_cuda else nullcontext()
