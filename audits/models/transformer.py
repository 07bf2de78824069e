"""The standard CLIP transformer for inference only: in-place updates, and no work on unread tokens."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor

# QuickGELU(x) is SiLU(1.702 x) / 1.702, and the two products beside it can absorb the factors.
_QUICK_GELU = 1.702
_FEW_ROWS = 96


def prefers_onednn() -> bool:
    """Whether oneDNN wins on many rows: torch's default, MKL, leaves AVX-512 unused on AMD processors."""
    return bool(torch.backends.cpu.get_cpu_capability() == "AVX512")


@cache
def _has_onednn(dtype: torch.dtype) -> bool:
    """Whether oneDNN's packed product works here. Its calls are private to torch, so they are tried."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    x = torch.arange(16, dtype=dtype).view(4, 4) % 5
    try:
        return torch.equal(_packed_product(x, _pack(x), x[0]), F.linear(x, x, x[0]))
    except (AttributeError, RuntimeError, TypeError):
        return False


def _pack(weight: Tensor) -> Tensor:
    return cast(Tensor, torch.ops.mkldnn._reorder_linear_weight(weight, 1024))


def _packed_product(x: Tensor, packed: Tensor, bias: Tensor) -> Tensor:
    return cast(Tensor, torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], ""))


@dataclass(frozen=True)
class Weights:
    """The tensors under one prefix of a state dict, moved to where they will be used."""

    state: Mapping[str, Tensor]
    device: torch.device
    dtype: torch.dtype
    prefix: str = ""
    # Whether all products take one path, so that on x86 a row's bits do not depend on its batch.
    is_steady: bool = False

    def __getitem__(self, name: str) -> Tensor:
        return self.state[self.prefix + name].to(self.device, torch.float32)

    def under(self, prefix: str) -> "Weights":
        return replace(self, prefix=self.prefix + prefix)

    def norm(self, name: str) -> Callable[[Tensor], Tensor]:
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        return lambda x: F.layer_norm(x, weight.shape, weight, bias)


class Linear:
    """`gain * x @ weight.T + bias`, in the tower's precision.

    Processors are slow at float16, so there its operands are rounded to it and multiplied as float32.
    """

    def __init__(self, weight: Tensor, bias: Tensor, tower: Weights, gain: float = 1.0) -> None:
        self._rounding = tower.dtype
        dtype = torch.float32 if weight.is_cpu and tower.dtype == torch.float16 else tower.dtype
        self._bias, self._gain = bias.to(dtype), gain
        self._has_onednn = weight.is_cpu and _has_onednn(dtype)
        self._packed = self._packed_copy(weight) if self._has_onednn and tower.is_steady else None
        self._weight = self._rounded(weight) if self._packed is None else None
        self._prefers_onednn = prefers_onednn()
        self._small_calls = 0

    def __call__(self, x: Tensor) -> Tensor:
        return self._product(x, self._packed_for(x))

    def add_to(self, total: Tensor, x: Tensor) -> None:
        packed = self._packed_for(x)
        if self._weight is None or packed is not None or total.dtype != self._rounding:
            total += self._product(x, packed)
        else:
            total.addmm_(x, self._weight.T, alpha=self._gain).add_(self._bias)

    def _product(self, x: Tensor, packed: Tensor | None) -> Tensor:
        x = self._rounded(x)
        if packed is None:
            return torch.addmm(self._bias, x, cast(Tensor, self._weight).T, alpha=self._gain)
        if len(x) == 1:  # oneDNN sums a single row in another order.
            return _packed_product(x.repeat(2, 1), packed, self._bias)[:1]
        return _packed_product(x, packed, self._bias)

    def _rounded(self, values: Tensor) -> Tensor:
        return values.to(self._rounding).to(self._bias.dtype)

    def _packed_copy(self, weight: Tensor) -> Tensor:
        return _pack(self._rounded(weight if self._gain == 1 else weight * self._gain).contiguous())

    def _packed_for(self, x: Tensor) -> Tensor | None:
        """oneDNN's copy of the weight, where it is the faster: for few rows, it takes half the time.

        A command that encodes one edit would lose more by packing, so that waits for a second.
        """
        if self._weight is None:
            return self._packed
        is_small = len(x) <= _FEW_ROWS
        if is_small:
            self._small_calls += 1
        is_faster = self._small_calls > 1 if is_small else self._prefers_onednn
        if not (self._has_onednn and is_faster):
            return None
        if self._packed is None:
            self._packed = self._packed_copy(self._weight)
        return self._packed


class Block:
    """One layer. The residual stream stays float32 whatever the products run in."""

    def __init__(self, weights: Weights, heads: int, quick_gelu: bool, is_last: bool) -> None:
        gain = _QUICK_GELU if quick_gelu else 1.0
        self._heads, self._quick_gelu = heads, quick_gelu
        self._norm_1, self._norm_2 = weights.norm("ln_1"), weights.norm("ln_2")
        joint, bias = weights["attn.in_proj_weight"], weights["attn.in_proj_bias"]
        skip = joint.shape[1] if is_last else 0
        self._query = Linear(joint[:skip], bias[:skip], weights) if is_last else None
        self._joint = Linear(joint[skip:], bias[skip:], weights)
        self._out = Linear(weights["attn.out_proj.weight"], weights["attn.out_proj.bias"], weights)
        self._up = Linear(weights["mlp.c_fc.weight"], weights["mlp.c_fc.bias"] * gain, weights, gain)
        self._down = Linear(weights["mlp.c_proj.weight"], weights["mlp.c_proj.bias"], weights, 1 / gain)

    def __call__(self, x: Tensor, mask: Tensor | None, read: Tensor) -> Tensor:
        batch, length, width = x.shape

        def by_head(flat: Tensor, tokens: int) -> Tensor:
            return flat.view(batch, tokens, -1, self._heads, width // self._heads).permute(2, 0, 3, 1, 4)

        normed = self._norm_1(x)
        parts = by_head(self._joint(normed.view(-1, width)), length)
        query = parts[0]
        if self._query is not None:
            kept = torch.arange(batch, device=x.device)[:, None], read
            x, mask = x[kept], None if mask is None else mask[kept]
            query = by_head(self._query(normed[kept].view(-1, width)), read.shape[1])[0]
        mixed = F.scaled_dot_product_attention(
            query, parts[-2], parts[-1], None if mask is None else mask[:, None]
        )
        stream = x.view(-1, width)
        self._out.add_to(stream, mixed.transpose(1, 2).reshape(-1, width))
        hidden = self._up(self._norm_2(stream))
        self._down.add_to(stream, F.silu(hidden, inplace=True) if self._quick_gelu else F.gelu(hidden))
        return x


class Transformer:
    """The layers of one tower."""

    def __init__(self, weights: Weights, layers: int, heads: int, quick_gelu: bool) -> None:
        self._blocks = [
            Block(weights.under(f"transformer.resblocks.{layer}."), heads, quick_gelu, layer == layers - 1)
            for layer in range(layers)
        ]

    def __call__(self, x: Tensor, mask: Tensor | None, read: Tensor) -> Tensor:
        """The outputs at the positions `read` (batch by count). `x` is overwritten."""
        for block in self._blocks:
            x = block(x, mask, read)
        return x
