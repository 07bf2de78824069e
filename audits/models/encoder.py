"""A loaded open_clip model: pixels and prompts in, unit vectors out."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from audits.arrays import Float32Array, UInt8Array
from audits.models.checkpoint import Checkpoint
from audits.models.clip_tokenizer import as_text
from audits.models.devices import Runtime
from audits.models.placement import PlacedTower, Tower
from audits.models.towers import ImageTower, TextTower
from audits.models.transformer import Weights
from descriptor_store.common.errors import WorkbenchError

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Smaller batches are limited by reading the weights, which two lanes would do twice.
_SPLIT_IMAGES, _SPLIT_PROMPTS = 8, 64


class Encoder:
    """A checkpoint's towers on one device, each loaded on first use.

    Text always runs in float32, so that a pack is one matrix everywhere.
    """

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        if not checkpoint.is_current():
            raise WorkbenchError(
                f"the files of the model {checkpoint.name} changed while it was in use; run again"
            )
        self._checkpoint = checkpoint
        self._dtype = _DTYPES[runtime.precision]
        self._loading = threading.Lock()
        self._plain_models: dict[str, Any] = {}
        self._images = PlacedTower(self._image_tower, runtime.device, _SPLIT_IMAGES)
        self._text = PlacedTower(self._text_tower, runtime.device, _SPLIT_PROMPTS)

    def encode_images(self, pixels: UInt8Array | Tensor) -> Float32Array:
        return self._checked(self._images(pixels))

    def encode_text(self, prompts: Sequence[str], tokens: Sequence[Sequence[int]]) -> Float32Array:
        return self._checked(self._text(tokens if TextTower.serves(self._checkpoint.config) else prompts))

    def _checked(self, vectors: Float32Array) -> Float32Array:
        if not (np.abs(np.linalg.norm(vectors, axis=1) - 1) < 0.01).all():
            raise WorkbenchError(
                f"the model {self._checkpoint.name} gave embeddings that are zero or not finite; "
                "its weights are damaged, or it needs --precision fp32"
            )
        return vectors

    def _image_tower(self, device: str) -> Tower:
        config, kind = self._checkpoint.config, torch.device(device).type
        normalise = _Normalise(self._checkpoint).to(device)
        tower: Tower
        if ImageTower.serves(config):
            tower = ImageTower(
                Weights(self._state, torch.device(device), self._dtype, is_steady=True), config
            )
        else:
            plain, is_cast = self._plain(device), self._dtype != torch.float32
            if kind == "cpu" and self._dtype == torch.float16:
                _round_operands(plain.visual)
                is_cast = False

            def tower(pixels: Tensor) -> Any:
                with torch.autocast(kind, self._dtype, enabled=is_cast):
                    return plain.encode_image(pixels.permute(0, 3, 1, 2))

        return lambda part: tower(normalise(torch.as_tensor(part).to(device, non_blocking=kind == "cuda")))

    def _text_tower(self, device: str) -> Tower:
        config = self._checkpoint.config
        if TextTower.serves(config):
            return TextTower(Weights(self._state, torch.device(device), torch.float32), config)
        from audits.models.loading import load_tokenizer

        plain, tokenizer = self._plain(device), load_tokenizer(self._checkpoint)
        tokenizing = threading.Lock()  # Hugging Face's tokenizers refuse a second thread.

        def tower(prompts: Sequence[str]) -> Any:
            with tokenizing:
                padded = tokenizer([*map(as_text, prompts)])
            return plain.encode_text(padded.to(device))

        return tower

    @cached_property
    def _state(self) -> Mapping[str, Tensor]:
        checkpoint = self._checkpoint
        return load_file(checkpoint.weights) if checkpoint.mappable else self._plain("cpu").state_dict()

    def _plain(self, device: str) -> Any:
        with self._loading:
            if device not in self._plain_models:
                self._plain_models[device] = _plain_model(self._checkpoint).to(device)
            return self._plain_models[device]


class ImageModule(torch.nn.Module):
    """The image tower in a form that can be traced: features of bytes, in float32 on the CPU."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.normalise, self.visual = _Normalise(checkpoint), _plain_model(checkpoint).visual

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor | tuple[Tensor, ...] = self.visual(self.normalise(pixels).permute(0, 3, 1, 2))
        return features[0] if isinstance(features, tuple) else features  # CoCa's also gives its tokens.


class _Normalise(torch.nn.Module):
    """Turns (images, height, width, 3) bytes into the floats that the model was trained on."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        mean, std = (torch.tensor(checkpoint.preprocess[key]) for key in ("mean", "std"))
        self.scale, self.shift = torch.nn.Buffer(1 / (255 * std)), torch.nn.Buffer(-mean / std)

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.float().mul_(self.scale).add_(self.shift)


def _round_operands(tower: torch.nn.Module) -> None:
    """Give its layers float16 operands, but keep the float32 products, at which processors are faster."""
    for layer in tower.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
            layer.half().float().register_forward_pre_hook(lambda _, inputs: inputs[0].half().float())


def _plain_model(checkpoint: Checkpoint) -> Any:
    from audits.models.loading import load_plain

    return load_plain(checkpoint.architecture, checkpoint.config, checkpoint.weights)
