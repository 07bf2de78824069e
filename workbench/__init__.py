"""Curate, audit and export the descriptors of a zero-shot CLIP classifier. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING, Any

from audits.options import DataOptions as DataOptions
from descriptor_store.common.errors import WorkbenchError as WorkbenchError

# The command line starts here too, and `--help` needs none of the API: each name loads on first use.
_MODULE_OF = {
    "audit": "auditing",
    "gate": "auditing",
    "report": "auditing",
    "check": "checking",
    "compare_models": "checking",
    "classify": "images",
    "embed": "images",
    "explain": "understanding",
    "load_pack": "settings",
    "search": "understanding",
    "suggest": "improving",
    "tune": "improving",
    "worth": "improving",
}

if TYPE_CHECKING:
    from workbench.api.auditing import audit as audit
    from workbench.api.auditing import gate as gate
    from workbench.api.auditing import report as report
    from workbench.api.checking import check as check
    from workbench.api.checking import compare_models as compare_models
    from workbench.api.images import classify as classify
    from workbench.api.images import embed as embed
    from workbench.api.improving import suggest as suggest
    from workbench.api.improving import tune as tune
    from workbench.api.improving import worth as worth
    from workbench.api.settings import load_pack as load_pack
    from workbench.api.understanding import explain as explain
    from workbench.api.understanding import search as search
else:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'workbench' has no attribute {name!r}")
        return getattr(importlib.import_module(f"workbench.api.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return ["DataOptions", "WorkbenchError", *_MODULE_OF]
