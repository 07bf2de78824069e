"""An open_clip model's image tower as a plain torch module, which can be traced."""

import torch
from torch import Tensor

from audits.models.checkpoint import Checkpoint
from audits.models.loading import load_plain


class ImageModule(torch.nn.Module):
    """Features of (images, height, width, 3) bytes, in float32 on the CPU."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.visual = load_plain(checkpoint.architecture, checkpoint.config, checkpoint.weights).visual
        mean, std = (torch.tensor(checkpoint.preprocess[key]) for key in ("mean", "std"))
        self.scale, self.shift = torch.nn.Buffer(1 / (255 * std)), torch.nn.Buffer(-mean / std)

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor | tuple[Tensor, ...] = self.visual(
            (pixels.float() * self.scale + self.shift).permute(0, 3, 1, 2)
        )
        return features[0] if isinstance(features, tuple) else features  # CoCa's also gives its tokens.
