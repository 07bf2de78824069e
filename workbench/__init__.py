"""Curate, audit and export the descriptors of a zero-shot CLIP classifier."""

from typing import TYPE_CHECKING, Any

from audits.options import DataOptions
from descriptor_store.errors import WorkbenchError

if TYPE_CHECKING:
    from audits.findings import Audit
    from descriptor_store.pack import Pack
    from workbench.api import audit, classify, embed, load_pack

__all__ = ["Audit", "DataOptions", "Pack", "WorkbenchError", "audit", "classify", "embed", "load_pack"]


def __getattr__(name: str) -> Any:
    """Import the API on first use: the command line starts here too, and `--help` needs none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    from workbench import api

    return getattr(api, name)
