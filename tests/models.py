"""Small models with seeded random weights."""

from audits.models.random_weights import save_random_model

TINY = {
    "embed_dim": 24,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 32, "layers": 2, "width": 32, "head_width": 16, "patch_size": 8},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 2},
}


def save_model(folder, config=TINY, seed=0, preprocess=None):
    return save_random_model(folder, config, seed, preprocess)
