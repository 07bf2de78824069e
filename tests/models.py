"""Small models with seeded random weights."""

import json

import open_clip
import torch
from safetensors.torch import save_file

TINY = {
    "embed_dim": 24,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 32, "layers": 2, "width": 32, "head_width": 16, "patch_size": 8},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 2},
}


def save_model(folder, config=TINY, seed=0, preprocess=None):
    folder.mkdir(exist_ok=True)
    settings = {"model_cfg": config, "preprocess_cfg": preprocess or {}}
    (folder / "open_clip_config.json").write_text(json.dumps(settings))
    torch.manual_seed(seed)
    model = open_clip.create_model(f"local-dir:{folder}", load_weights=False)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("bias"):  # They start at zero, which would hide a mistake.
                parameter.normal_(std=0.02)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    return folder
