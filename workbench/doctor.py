"""What this installation can do."""

import os
import platform
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from audits.cache import cache_folder, cache_sizes
from audits.models.devices import Runtime, choose_runtime
from audits.options import ModelOptions
from audits.scoring.matrix import ImageMatrix
from audits.scoring.prototypes import Prototypes
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted
from descriptor_store.history import Store
from descriptor_store.providers.base import Provider
from descriptor_store.providers.hosted import AnthropicProvider, OpenAIProvider
from descriptor_store.providers.local import LocalProvider

_PACKAGES = (
    "descriptor-workbench",
    "torch",
    "torchvision",
    "open_clip_torch",
    "triton",
    "numpy",
    "pillow",
    "textual",
)
_PROVIDERS = (OpenAIProvider, AnthropicProvider, LocalProvider)


@dataclass(frozen=True)
class Fact:
    topic: str
    detail: str
    ok: bool = True


def examine(store: Store, running: ModelOptions | None = None) -> list[Fact]:
    """The facts of this installation. Nothing is sent anywhere, and of a key only its presence is told."""
    running = running or ModelOptions()
    runtime = choose_runtime(running.device, running.precision, running.decoder)
    return [
        versions(),
        device(runtime),
        _kernel(runtime),
        _cache(),
        _store(store),
        Fact("providers", "; ".join(map(_keys, _PROVIDERS))),
    ]


def _keys(provider: type[Provider]) -> str:
    states = [
        f"{variable} is {'set' if os.environ.get(variable, '').strip() else 'not set'}"
        for variable in provider.key_variables
    ]
    return f"{provider.kind}: {', '.join(states if provider.needs_key else ['needs no key', *states])}"


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "missing"


def versions() -> Fact:
    packages = ", ".join(f"{name} {_version(name)}" for name in _PACKAGES)
    return Fact("versions", f"Python {platform.python_version()}, {packages}")


def device(runtime: Runtime) -> Fact:
    import torch

    name = torch.backends.cpu.get_cpu_capability() if runtime.device == "cpu" else "Apple GPU"
    if runtime.device.startswith("cuda"):
        card = torch.cuda.get_device_properties(runtime.device)
        name = (
            f"{card.name}, compute capability {card.major}.{card.minor}, {card.total_memory / 2**30:.0f} GiB"
        )
    threads = counted(torch.get_num_threads(), "thread")
    return Fact("device", f"{runtime.device} ({name}), {threads}, images in {runtime.precision}")


def scorer(runtime: Runtime, matrix: ImageMatrix) -> str:
    """What has scored this matrix. Ask afterwards, as a kernel or a device that fails gives way."""
    from audits.scoring.torch_backend import uses_kernel

    if matrix.has_left_its_device:
        return f"NumPy, as {runtime.device} is full or has failed"
    return "fused Triton kernel" if uses_kernel(runtime.device) else "blocked matrix products"


def _kernel(runtime: Runtime) -> Fact:
    vectors = np.eye(200, 256, dtype=np.float16)
    prototypes = Prototypes(vectors[::-1].copy(), np.zeros(200, np.float32), np.arange(200))
    matrix = ImageMatrix(vectors, runtime.scoring_device)
    is_right = (
        bool((matrix.top1(prototypes).rows == np.arange(200)[::-1]).all()) and not matrix.has_left_its_device
    )
    return Fact(
        "kernel", f"{scorer(runtime, matrix)}, self-test {'passed' if is_right else 'FAILED'}", is_right
    )


def _cache() -> Fact:
    folder = cache_folder()
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    writable = nearest.is_dir() and os.access(nearest, os.W_OK)
    size = f"{sum(cache_sizes().values()) / 1e6:,.1f} MB"
    return Fact("cache", f"{folder}, {size if writable else 'not writable; set WORKBENCH_CACHE'}", writable)


def _store(store: Store) -> Fact:
    try:
        return Fact("store", f"{store.path}, {counted(len(store.names()), 'pack')}")
    except WorkbenchError as error:
        return Fact("store", str(error), False)
