"""open_clip's models behind the `Model` protocol. open_clip and torch are imported only to compute."""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING

from audits.arrays import Float32Array, UInt8Array
from audits.cache import entry_folder, write_entry
from audits.models.checkpoint import HUB_PREFIX, Checkpoint
from audits.models.clip_tokenizer import as_text, clip_tokens
from audits.models.devices import Runtime
from audits.models.preprocessing import Preprocessing
from descriptor_store.common.local_paths import LOCAL_MODEL, anchored_model
from descriptor_store.pack_json import content_hash

if TYPE_CHECKING:
    from torch import Tensor, nn

    from audits.models.encoder import Encoder


class OpenClipModel:
    """A model that open_clip knows, loaded on a device when it first has to encode there."""

    def __init__(self, name: str) -> None:
        self.checkpoint = checkpoint = _checkpoint(anchored_model(name))
        config, preprocess = checkpoint.config, checkpoint.preprocess
        self.name, self.hash, self.logit_scale = checkpoint.name, checkpoint.hash, checkpoint.logit_scale
        self.width: int = config["embed_dim"]
        self.context: int = (config.get("text_cfg") or config["multimodal_cfg"]).get("context_length", 77)
        size = preprocess["size"]
        height, width = (size, size) if isinstance(size, int) else size
        self.preprocessing = Preprocessing(
            height, width, preprocess["resize_mode"], preprocess["interpolation"], preprocess["fill_color"]
        )
        self._encoders: dict[Runtime, Encoder] = {}
        self._loading = threading.Lock()

    def tokenize(self, prompt: str) -> list[int]:
        return self._tokenizer(prompt)

    def encode_images(self, pixels: "UInt8Array | Tensor", runtime: Runtime) -> Float32Array:
        return self._encoder(runtime).encode_images(pixels)

    def encode_text(
        self, prompts: Sequence[str], tokens: Sequence[Sequence[int]], runtime: Runtime
    ) -> Float32Array:
        return self._encoder(runtime).encode_text(prompts, tokens)

    def image_module(self) -> "nn.Module":
        from audits.models.encoder import ImageModule

        return ImageModule(self.checkpoint)

    def _encoder(self, runtime: Runtime) -> "Encoder":
        from audits.models.encoder import Encoder

        with self._loading:
            if runtime not in self._encoders:
                self._encoders[runtime] = Encoder(self.checkpoint, runtime)
            return self._encoders[runtime]

    @cached_property
    def _tokenizer(self) -> Callable[[str], list[int]]:
        text_config = self.checkpoint.config.get("text_cfg", {})
        is_siglip = "siglip" in self.checkpoint.architecture.lower()
        if text_config and not is_siglip and not any("tokenizer" in key for key in text_config):
            return clip_tokens
        from audits.models.loading import load_tokenizer

        tokenizer = load_tokenizer(self.checkpoint)
        return lambda prompt: list(tokenizer.encode(as_text(prompt), add_special_tokens=True))


def open_clip_arguments(name: str) -> tuple[str, str]:
    """The `model_name` and `pretrained` with which open_clip loads the model of this full name."""
    if name.startswith((LOCAL_MODEL, HUB_PREFIX)):
        return name, ""
    architecture, _, pretrained = name.partition("/")
    return architecture, pretrained


def _checkpoint(name: str) -> Checkpoint:
    """The named model's facts, which are cached while its files stay the same."""
    note = entry_folder("models", name) / "checkpoint.json"
    with suppress(OSError, ValueError, TypeError, KeyError):
        kept = json.loads(note.read_bytes())
        checkpoint = Checkpoint(**kept["facts"])
        if kept["checksum"] == content_hash(kept["facts"]) and checkpoint.is_current():
            return checkpoint

    from audits.models.loading import inspect_checkpoint

    facts = json.loads(json.dumps(asdict(inspect_checkpoint(name))))
    write_entry(note, json.dumps({"facts": facts, "checksum": content_hash(facts)}).encode())
    return Checkpoint(**facts)
