"""Curate, audit and export the descriptors of a zero-shot CLIP classifier. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING, Any

from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError

__all__ = [
    "DataOptions",
    "WorkbenchError",
    "audit",
    "check",
    "class_scores",
    "classify",
    "compare",
    "compare_models",
    "embed",
    "expand",
    "explain",
    "export",
    "flips",
    "gate",
    "generate",
    "image_frame",
    "image_vectors",
    "improve",
    "load_pack",
    "merge",
    "report",
    "search",
    "slices",
    "suggest",
    "tune",
    "worth",
]

if TYPE_CHECKING:
    from workbench.api import *  # noqa: F403
else:
    # The command line starts here too, and `--help` needs none of the API.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'workbench' has no attribute {name!r}")
        return getattr(importlib.import_module("workbench.api"), name)

    def __dir__() -> list[str]:
        return __all__
