"""Where the model runs and in what precision."""

import ctypes
import os
import platform
import re
import sys
import threading
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import cast

from audits.models.fallbacks import cause_of, note_once
from descriptor_store.common.errors import WorkbenchError

PRECISIONS = ("fp32", "bf16", "fp16")
DECODERS = ("pillow", "mixed")
# CUDA's and MPS's allocators, then cuBLAS and cuDNN, which allocate for themselves.
_OUT_OF_MEMORY = re.compile(r"out of memory|Invalid buffer size|_STATUS_ALLOC_FAILED|_ALLOCATION_FAILED")
_MPS_LOCK = threading.RLock()


@dataclass(frozen=True)
class Runtime:
    """A device, the precision of the image tower there, and who decodes JPEG files."""

    device: str
    precision: str
    decoder: str = "pillow"

    @property
    def scoring_device(self) -> str | None:
        return None if self.device == "cpu" else self.device


def choose_runtime(
    device: str | None = None, precision: str | None = None, decoder: str | None = None
) -> Runtime:
    """Check the choices. The default is the best device, with float16 on CUDA and float32 elsewhere."""
    if precision and precision not in PRECISIONS:
        raise WorkbenchError(f"no precision {precision!r}; choose from {', '.join(PRECISIONS)}")
    if decoder not in (None, *DECODERS):
        raise WorkbenchError(f"no decoder {decoder!r}; choose from {', '.join(DECODERS)}")
    device = _best_device() if device in (None, "auto") else _checked(str(device).lower())
    if decoder == "mixed" and not device.startswith("cuda"):
        raise WorkbenchError("the mixed decoder needs a CUDA device")
    if device.startswith("cuda"):
        device = _usable_card(device)
    if not device.startswith("cuda"):
        return Runtime(device, precision or "fp32")
    return Runtime(device, precision or "fp16", decoder or "pillow")


def device_lock(device: object) -> AbstractContextManager[object]:
    """Held around all work on a device, until its results are back. Two threads on MPS kill the process."""
    return _MPS_LOCK if str(device).startswith("mps") else nullcontext()


def is_out_of_memory(error: BaseException) -> bool:
    """Whether a device is full. Only CUDA's own allocator says so with a class of its own."""
    is_named = type(error).__name__ == "OutOfMemoryError"
    return is_named or (isinstance(error, RuntimeError) and bool(_OUT_OF_MEMORY.search(str(error))))


def trouble_of(error: BaseException) -> str:
    """What a note says of a device that raised this."""
    return "is out of memory" if is_out_of_memory(error) else f"failed ({cause_of(error)})"


def cores() -> int:
    """Workers for decoding: this rank's share of the machine. Past 16 they only wait for one another."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(max((usable or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1), 16)


def _best_device() -> str:
    if not (_is_apple_silicon() or _has_nvidia_driver()):
        return "cpu"  # Known without importing torch, which a cached run never needs.
    return next((device for device in ("cuda", "mps") if _is_available(device)), "cpu")


def _checked(device: str) -> str:
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
        raise WorkbenchError(f"no device {device!r}; choose from auto, cpu, cuda, cuda:N and mps")
    if device != "cpu" and not _is_available(device):
        raise WorkbenchError(f"the device {device} is not available here; leave out --device to use what is")
    return device


def _is_available(device: str) -> bool:
    import torch

    if device == "mps":
        return torch.backends.mps.is_available()
    with warnings.catch_warnings(record=True, action="always") as complaints:  # Of a driver that is too old.
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if complaints and not count:
        note_once(f"PyTorch cannot use the GPU ({cause_of(cast(Warning, complaints[0].message))})")
    return int(device.partition(":")[2] or 0) < count


def _usable_card(device: str) -> str:
    """The card asked for, this rank's, or the first that PyTorch has code for. Failing that, the CPU."""
    import torch

    cards = [device]
    if device == "cuda" and "LOCAL_RANK" in os.environ:
        cards = [f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"]
    elif device == "cuda":
        cards += [f"cuda:{index}" for index in range(1, torch.cuda.device_count())]
    usable = next((card for card in cards if not _obstacle(card)), "cpu")
    if usable != cards[0]:
        note_once(f"{_obstacle(cards[0])}; {'the CPU' if usable == 'cpu' else usable} is used instead")
    return usable


def _obstacle(card: str) -> str | None:
    """Why PyTorch can run nothing on a card that it lists."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # PyTorch says the same at length, and goes on.
            major, minor = torch.cuda.get_device_capability(card)
    except RuntimeError as error:
        return f"{card} failed ({cause_of(error)})"
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code runs on later cards of its own generation, and PTX on any later card. ROCm lists neither.
    if not builds or any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in builds
    ):
        return None
    name = torch.cuda.get_device_name(card)
    return f"PyTorch {torch.__version__} has no code for the {name} (compute capability {major}.{minor})"


def _is_apple_silicon() -> bool:
    return sys.platform == "darwin" and platform.machine() == "arm64"


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
