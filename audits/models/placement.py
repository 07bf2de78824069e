"""A tower on a device that may be full or broken: smaller batches first, then the CPU."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from audits.arrays import Float32Array
from audits.models.devices import device_lock, is_out_of_memory, trouble_of
from audits.models.fallbacks import note_once
from audits.models.lanes import in_lanes
from descriptor_store.common.errors import WorkbenchError

LEFT_THE_DEVICE = "the model runs on the CPU"
# From a batch to its features.
Tower = Callable[[Any], Tensor]


class PlacedTower:
    """Loads a tower on first use, and runs it. `load` must give the same precision on every device."""

    def __init__(self, load: Callable[[str], Tower], device: str, lanes_from: int) -> None:
        self._load, self._device, self._lanes_from = load, device, lanes_from
        self._tower: Tower | None = None
        self._most: int | None = None
        self._changing = threading.Lock()

    def __call__(self, batch: Any) -> Float32Array:
        """Unit vectors."""
        parts, done = [], 0
        while done < len(batch):
            device, part = self._device, batch[done : done + (self._most or len(batch))]
            with device_lock(device):
                try:
                    parts.append(self._run(part))
                    done += len(part)
                except RuntimeError as error:
                    self._give_way(device, len(part), error)
        if self._most:
            note_once(f"{self._device} is short of memory; the model takes smaller batches")
        return np.concatenate(parts)

    def _run(self, part: Any) -> Float32Array:
        with self._changing:
            device = self._device
            tower = self._tower = self._tower or self._load(device)
        with torch.inference_mode():
            features = in_lanes(tower, part, self._lanes_from) if device == "cpu" else tower(part)
        return F.normalize(features.float(), dim=-1).cpu().numpy()

    def _give_way(self, device: str, count: int, error: RuntimeError) -> None:
        is_full = is_out_of_memory(error)
        with self._changing:
            if device != self._device:  # Another thread has met it first.
                return
            if is_full and self._tower and count > 1:
                self._most = count // 2
                return
            if device == "cpu" and is_full:
                raise WorkbenchError("this machine lacks the memory to run the model") from error
            if device == "cpu":
                raise error
            self._device, self._tower, self._most = "cpu", None, None
        note_once(f"{device} {trouble_of(error)}; {LEFT_THE_DEVICE}")
