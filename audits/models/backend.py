"""What is known about a model without loading it. The facts are kept while its files stay the same."""

import importlib.util
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from audits.cache import entry_folder, write_entry
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import anchored_model
from descriptor_store.pack_json import content_hash

DEFAULT_MODEL = "ViT-B-32-quickgelu/openai"
HUB_PREFIX = "hf-hub:"


@dataclass(frozen=True)
class Model:
    """`architecture` and `pretrained` are open_clip's two arguments. `hash` covers weights and settings."""

    name: str
    architecture: str
    pretrained: str | None
    hash: str
    weights: str
    config: dict[str, Any]
    preprocess: dict[str, Any]
    context: int
    # Whether the weights file can be used as it is, without open_clip's conversions.
    mappable: bool
    # Every file that the facts came from, with its `file_state`.
    watched: dict[str, str]

    @property
    def width(self) -> int:
        return int(self.config["embed_dim"])

    def is_current(self) -> bool:
        return all(file_state(path) == state for path, state in self.watched.items())


def find_model(name: str | None = None) -> Model:
    """A model by open_clip's name (`ARCH`, `ARCH/TAG`, `hf-hub:REPO`) or by its folder."""
    name = anchored_model(name or DEFAULT_MODEL)
    note = entry_folder("models", name) / "model.json"
    with suppress(OSError, ValueError, TypeError, KeyError):
        kept = json.loads(note.read_bytes())
        model = Model(**kept["model"])
        if kept["checksum"] == content_hash(kept["model"]) and model.is_current():
            return model

    from audits.models.open_clip import inspect_model

    facts = json.loads(json.dumps(asdict(inspect_model(name))))
    write_entry(note, json.dumps({"model": facts, "checksum": content_hash(facts)}).encode())
    return Model(**facts)


def file_state(path: str) -> str:
    """Changes whenever the file does. ctime catches an edit that restored the size and mtime."""
    try:
        stat = os.stat(path)  # noqa: PTH116
    except OSError:
        return "missing"
    return f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def open_clip_file(name: str) -> Path:
    """A file of the open_clip package, found without the seconds that importing it takes."""
    spec = importlib.util.find_spec("open_clip")
    if spec is None or spec.origin is None:
        raise WorkbenchError("open_clip is not installed; run: pip install open_clip_torch")
    return Path(spec.origin).with_name(name)
