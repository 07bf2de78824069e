"""The `safetensors` format: a pack's prototypes."""

import json
from typing import Any

from audits.engine import Engine
from audits.models.open_clip import open_clip_arguments
from descriptor_store.common.local_paths import portable_model
from descriptor_store.pack import Pack
from descriptor_store.pack_json import canonical_json


def is_ours(old: bytes) -> bool:
    return b'"pack_hash":' in old[8 : 8 + int.from_bytes(old[:8], "little")] and old[8:9] == b"{"


def render(pack: Pack, engine: Engine, metadata: dict[str, str]) -> bytes:
    from safetensors.numpy import save

    prototypes = engine.prototypes(pack)
    architecture, pretrained = open_clip_arguments(engine.model.name)
    tensors: dict[str, Any] = {
        "prototypes": prototypes.vectors,
        "offsets": prototypes.offsets,
        "row_class": prototypes.classes,
    }
    loading = {"architecture": portable_model(architecture), "pretrained": pretrained}
    return _with_sorted_header(save(tensors, metadata | loading))


def _with_sorted_header(data: bytes) -> bytes:
    """The library orders metadata at random, and one pack must always give the same bytes."""
    end = 8 + int.from_bytes(data[:8], "little")
    header = canonical_json(json.loads(data[8:end]))
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + data[end:]
