"""The pictures, model and LLM that the fixtures were made with. Changing any of them needs new fixtures."""

import json
import zlib

import numpy as np
from PIL import Image, ImageColor

from tests.images import picture

COLOURS = {"apple": "red", "lime": "green", "plum": "blue"}
SIZES = [(64, 40), (40, 56), (48, 48), (90, 36)]
SHEET = """\
class,variant,descriptor
apple,,red skin
apple,,a short stem
apple,,a round shape
apple,,pale flesh
apple,crab apple,a long stalk
apple,crab apple,a tiny fruit
lime,,green peel
lime,,an oval shape
lime,,small pores
lime,,smells sour
plum,,blue skin
plum,,a waxy bloom
plum,,a groove down one side
plum,,a flat stone
"""
MODEL = {
    "embed_dim": 24,
    "vision_cfg": {"image_size": 224, "layers": 1, "width": 32, "head_width": 16, "patch_size": 32},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
}


def build(parent):
    """Fills a new folder and returns it. Audits print its name, so that is always the same."""
    folder = parent.resolve() / "fruit"
    folder.mkdir()
    write_photos(folder, "photos", "bmp")  # Not compressed, so the bytes do not depend on a zlib.
    write_photos(folder, "resaved", "jpg", quality=90)
    write_model(folder / "model")
    (folder / "fruit.csv").write_text(SHEET)
    return folder


def write_photos(folder, name, suffix, **options):
    (folder / name).mkdir()
    lines = ["path,label,region,farm"]
    for number in range(90):
        label, size = list(COLOURS)[number % 3], SIZES[number % 4]
        path = f"{name}/{number}.{suffix}"
        plain, tint = np.float32(picture(number, size)), np.float32(ImageColor.getrgb(COLOURS[label]))
        blended = plain + np.float32(0.4) * (tint - plain)  # Pillow's versions round a blend differently.
        Image.fromarray(blended.astype(np.uint8)).save(folder / path, **options)
        lines.append(f"{path},{label},{'north' if number < 54 else 'south'},farm {number // 3}")
    (folder / f"{name}.csv").write_text("\n".join(lines))


def write_model(folder):
    """A small CLIP whose weights come from NumPy, as torch's random numbers differ between versions."""
    import open_clip
    from safetensors.numpy import save_file

    folder.mkdir()
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": MODEL, "preprocess_cfg": {}}))
    weights = {}
    for name, tensor in open_clip.CLIP(**MODEL).state_dict().items():
        noise = np.random.default_rng(zlib.crc32(name.encode())).uniform(-1, 1, tuple(tensor.shape))
        if name == "logit_scale":
            values = np.array(4.6)
        elif tensor.ndim > 1:
            values = noise * np.sqrt(3 / tensor[0].numel())
        else:
            values = noise / 10 + (1 if name.endswith("weight") else 0)
        weights[name] = values.astype(np.float32)
    save_file(weights, folder / "open_clip_model.safetensors")


def answer(call):
    """The LLM's script. Each model name has one answer, whatever the prompt's wording."""
    descriptors = {
        "first": ["a glossy surface", "a green leaf"],
        "second": ["a glossy surface", "brown specks"],
        "third": ["a wicker basket"],
        "fourth": ["a paper label"],
    }[call.body["model"]]
    if call.wants_variants:
        return {"variants": [{"name": "wild fruit", "descriptors": descriptors}]}
    return {"descriptors": descriptors}
