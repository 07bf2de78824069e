"""A loaded open_clip model: pixels and prompts in, unit vectors out."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from audits.arrays import Float32Array, UInt8Array
from audits.models.checkpoint import Checkpoint
from audits.models.clip_tokenizer import as_text
from audits.models.devices import Runtime
from audits.models.lanes import in_lanes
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
        self._device = torch.device(runtime.device)
        self._dtype = _DTYPES[runtime.precision]
        self._loading = threading.RLock()
        self._most_images: int | None = None
        self._normalise = _Normalise(checkpoint).to(self._device)

    def encode_images(self, pixels: UInt8Array | Tensor) -> Float32Array:
        """Embed (images, height, width, 3) bytes, in smaller parts if the device runs out of memory."""
        with self._loading:
            tower = self._image_tower

        def embed(part: UInt8Array | Tensor) -> Tensor:
            pixels = torch.as_tensor(part).to(self._device, non_blocking=self._device.type == "cuda")
            return tower(self._normalise(pixels))

        parts, done = [], 0
        while done < len(pixels):
            part = pixels[done : done + (self._most_images or len(pixels))]
            try:
                parts.append(self._run(embed, part, _SPLIT_IMAGES))
                done += len(part)
            except torch.OutOfMemoryError as error:
                if len(part) == 1:
                    raise WorkbenchError(
                        f"{self._device} lacks the memory for one image; try --device cpu"
                    ) from error
                self._most_images = len(part) // 2
        return np.concatenate(parts)

    def encode_text(self, prompts: Sequence[str], tokens: Sequence[Sequence[int]]) -> Float32Array:
        with self._loading:
            tower = self._text_tower
        if tower is not None:
            return self._run(tower, tokens, _SPLIT_PROMPTS)
        padded = self._plain_tokenizer([*map(as_text, prompts)]).to(self._device)
        return self._run(self._plain.encode_text, padded, _SPLIT_PROMPTS)

    def _run(self, tower: Callable[[Any], Tensor], batch: Any, split_from: int) -> Float32Array:
        with torch.inference_mode():
            features = in_lanes(tower, batch, split_from) if self._device.type == "cpu" else tower(batch)
        vectors = F.normalize(features.float(), dim=-1).cpu().numpy()
        if not (np.abs(np.linalg.norm(vectors, axis=1) - 1) < 0.01).all():
            raise WorkbenchError(
                f"the model {self._checkpoint.name} gave embeddings that are zero or not finite; "
                "its weights are damaged, or it needs --precision fp32"
            )
        return vectors

    @cached_property
    def _image_tower(self) -> Callable[[Tensor], Tensor]:
        if ImageTower.serves(self._checkpoint.config):
            return ImageTower(Weights(self._state, self._device, self._dtype), self._checkpoint.config)
        plain = self._plain

        def run(pixels: Tensor) -> Any:
            with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
                return plain.encode_image(pixels.permute(0, 3, 1, 2))

        return run

    @cached_property
    def _text_tower(self) -> TextTower | None:
        if TextTower.serves(self._checkpoint.config):
            return TextTower(Weights(self._state, self._device, torch.float32), self._checkpoint.config)
        _ = self._plain  # Loaded here, under the lock.
        return None

    @cached_property
    def _state(self) -> Mapping[str, Tensor]:
        return load_file(self._checkpoint.weights) if self._checkpoint.mappable else self._plain.state_dict()

    @cached_property
    def _plain_tokenizer(self) -> Any:
        from audits.models.loading import load_tokenizer

        return load_tokenizer(self._checkpoint)

    @cached_property
    def _plain(self) -> Any:
        return _plain_model(self._checkpoint).to(self._device)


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


def _plain_model(checkpoint: Checkpoint) -> Any:
    from audits.models.loading import load_plain

    return load_plain(checkpoint.architecture, checkpoint.config, checkpoint.weights)
