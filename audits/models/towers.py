"""Fast image and text towers for CLIP's standard architecture. They compute what open_clip's do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from audits.models.transformer import Linear, Transformer, Weights

# A setting outside these lists may change the computation, so such a tower is left to open_clip.
_MODEL_KEYS = {
    "embed_dim",
    "quick_gelu",
    "vision_cfg",
    "text_cfg",
    "custom_text",
    "init_logit_scale",
    "init_logit_bias",
}
_IMAGE_KEYS = {"image_size", "layers", "width", "head_width", "mlp_ratio", "patch_size", "patch_dropout"}
_TEXT_KEYS = {"context_length", "vocab_size", "width", "heads", "layers", "mlp_ratio"}
# Longer strips share more prefixes but pay more for attention.
_STRIP_TOKENS = 160


class ImageTower:
    """A vision transformer that is read at its class token."""

    @staticmethod
    def serves(config: dict[str, Any]) -> bool:
        settings = config["vision_cfg"]
        is_resnet = any(type(settings.get(key, 1)) is not int for key in ("layers", "patch_size"))
        return set(config) <= _MODEL_KEYS and set(settings) <= _IMAGE_KEYS and not is_resnet

    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        tower = weights.under("visual.")
        kernel = tower["conv1.weight"]
        width, _, self._patch, _ = kernel.shape
        self._embed = Linear(kernel.permute(0, 2, 3, 1).reshape(width, -1), kernel.new_zeros(width), tower)
        self._start = tower["positional_embedding"].clone()
        self._start[0] += tower["class_embedding"]
        self._norm_in, self._norm_out = tower.norm("ln_pre"), tower.norm("ln_post")
        projection = tower["proj"].T
        exact = replace(tower, dtype=torch.float32)
        self._project = Linear(projection, projection.new_zeros(len(projection)), exact)
        settings = config["vision_cfg"]
        heads = width // settings.get("head_width", 64)
        self._transformer = Transformer(
            tower, settings.get("layers", 12), heads, config.get("quick_gelu", False)
        )

    def __call__(self, pixels: Tensor) -> Tensor:
        """Features of normalised pixels, shaped (images, height, width, 3)."""
        count, patch = len(pixels), self._patch
        patches = pixels.unfold(1, patch, patch).unfold(2, patch, patch).permute(0, 1, 2, 4, 5, 3)
        x = self._start.repeat(count, 1, 1)
        x[:, 1:] += self._embed(patches.reshape(-1, 3 * patch * patch)).view(count, -1, x.shape[2])
        class_token = torch.zeros((count, 1), dtype=torch.long, device=x.device)
        return self._project(self._norm_out(self._transformer(self._norm_in(x), None, class_token)[:, 0]))


@dataclass
class _TokenStrip:
    """Prompts laid out as a tree of tokens, in which a shared beginning stands once."""

    tokens: list[int] = field(default_factory=list)
    paths: list[list[int]] = field(default_factory=list)


class TextTower:
    """A text transformer that never looks ahead, so it skips padding and computes `hen, which has` once."""

    @staticmethod
    def serves(config: dict[str, Any]) -> bool:
        return set(config) <= _MODEL_KEYS and set(config["text_cfg"]) <= _TEXT_KEYS

    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        tower = weights.under("text.") if config.get("custom_text") else weights
        self._tokens, self._positions = tower["token_embedding.weight"], tower["positional_embedding"]
        self._norm_out, self._projection = tower.norm("ln_final"), tower["text_projection"]
        settings, quick_gelu = config["text_cfg"], config.get("quick_gelu", False)
        self._transformer = Transformer(
            tower, settings.get("layers", 12), settings.get("heads", 8), quick_gelu
        )

    def __call__(self, prompts: Sequence[Sequence[int]]) -> Tensor:
        """Features of token lists that end with the end mark. Sorted lists share the most."""
        strips = _even_strips(prompts)
        length = max(len(strip.tokens) for strip in strips)
        tokens, positions = np.zeros((2, len(strips), length), np.int64)
        ends = np.full((len(strips), max(len(strip.paths) for strip in strips)), -1)
        visible = np.tile(np.eye(length, dtype=bool), (len(strips), 1, 1))
        causal = np.tri(len(self._positions), dtype=bool)
        for index, strip in enumerate(strips):
            tokens[index, : len(strip.tokens)] = strip.tokens
            for number, path in enumerate(strip.paths):
                positions[index, path] = range(len(path))
                visible[index][np.ix_(path, path)] = causal[: len(path), : len(path)]
                ends[index, number] = path[-1]

        def tensor(array: Any) -> Tensor:
            return torch.from_numpy(array).to(self._tokens.device)

        x = self._tokens[tensor(tokens)] + self._positions[tensor(positions)]
        outputs = self._transformer(x, tensor(visible), tensor(ends))
        return self._norm_out(outputs[tensor(ends >= 0)]) @ self._projection


def _even_strips(prompts: Sequence[Sequence[int]]) -> list[_TokenStrip]:
    """The prompts in strips as short as can be without needing more, as all are padded to the longest."""
    strips = list(_strips(prompts, _STRIP_TOKENS))
    mean = sum(len(strip.tokens) for strip in strips) // len(strips)
    evener = (list(_strips(prompts, limit)) for limit in range(mean + 2, _STRIP_TOKENS, 3))
    return next((layout for layout in evener if len(layout) <= len(strips)), strips)


def _strips(prompts: Sequence[Sequence[int]], limit: int) -> Iterator[_TokenStrip]:
    strip = _TokenStrip()
    previous: Sequence[int] = ()
    for prompt in prompts:
        differences = (index for index, (a, b) in enumerate(zip(previous, prompt)) if a != b)
        shared = next(differences, min(len(previous), len(prompt)))
        if strip.paths and len(strip.tokens) + len(prompt) - shared > limit:
            yield strip
            strip, shared = _TokenStrip(), 0
        fresh = range(len(strip.tokens), len(strip.tokens) + len(prompt) - shared)
        strip.paths.append([*(strip.paths[-1][:shared] if shared else ()), *fresh])
        strip.tokens += prompt[shared:]
        previous = prompt
    yield strip
