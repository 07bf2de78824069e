"""Model folders with seeded random weights, for checking and timing a device with no download."""

import json
from pathlib import Path
from typing import Any

import open_clip
import torch
from safetensors.torch import save_file

from audits.models.loading import explained


def save_random_model(
    folder: Path, config: dict[str, Any], seed: int = 0, preprocess: dict[str, Any] | None = None
) -> Path:
    folder.mkdir(exist_ok=True)
    settings = {"model_cfg": config, "preprocess_cfg": preprocess or {}}
    (folder / "open_clip_config.json").write_text(json.dumps(settings))
    torch.manual_seed(seed)
    with explained(folder.name):
        model = open_clip.create_model(f"local-dir:{folder}", load_weights=False)
        with torch.no_grad():
            for name, parameter in model.named_parameters():
                if name.endswith("bias"):  # They start at zero, which would hide a mistake.
                    parameter.normal_(std=0.02)
        save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    return folder
