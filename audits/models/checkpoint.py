"""The files and settings of an open_clip model."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audits.cache import file_state
from descriptor_store.common.errors import WorkbenchError

HUB_PREFIX = "hf-hub:"


@dataclass(frozen=True)
class Checkpoint:
    """What inspecting a model's files found. `architecture` and `pretrained` are open_clip's arguments."""

    architecture: str
    pretrained: str | None
    hash: str
    weights: str
    config: dict[str, Any]
    preprocess: dict[str, Any]
    # Whether the weights file can be used as it is, without open_clip's conversions.
    mappable: bool
    logit_scale: float
    # Every file that the facts came from, with its `file_state`.
    watched: dict[str, str]

    @property
    def name(self) -> str:
        return f"{self.architecture}/{self.pretrained}" if self.pretrained else self.architecture

    def is_current(self) -> bool:
        return all(file_state(path) == state for path, state in self.watched.items())


def open_clip_file(name: str) -> Path:
    """A file of the open_clip package, found without the seconds that importing it takes."""
    spec = importlib.util.find_spec("open_clip")
    if spec is None or spec.origin is None:
        raise WorkbenchError("open_clip is not installed; run: pip install open_clip_torch")
    return Path(spec.origin).with_name(name)
