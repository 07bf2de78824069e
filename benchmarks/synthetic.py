"""Seeded inputs of realistic shape. No benchmark needs anyone's data."""

import random
import struct

import numpy as np
from PIL import Image

# Format, size, grain and how many to time on a CPU.
PICTURES = {
    "500-px JPEGs": ("jpg", (500, 375), 6, 256),
    "12-megapixel photos": ("jpg", (4032, 3024), 6, 48),
    "1-megapixel PNGs": ("png", (1200, 900), 3, 128),
    "64-px tiles": ("jpg", (64, 64), 3, 256),
}
_NOUNS = "fur tail beak wing handle wheel lid stripe spot leaf roof window strap blade ear eye body frame"
_ADJECTIVES = "long short black white brown round flat wooden metal bright curved narrow large small"
_NAMES = """river garden mountain desert snow sea city field forest harbour tiger hen fox owl oak pine
rose car boat lamp chair shoe hat drum clock bridge tower tent kite basket spoon ladder"""


def write_pictures(folder, kind, count):
    """Detail at several scales with grain on top, so that files are as large as photos are."""
    suffix, size, grain, _ = PICTURES[kind]
    folder.mkdir(parents=True)
    noise = np.random.default_rng(0)
    originals = []
    for number in range(min(count, 16)):
        scales = [noise.integers(0, 256, (side, side, 3), np.uint8) for side in (4, 16, 64)]
        layers = [np.asarray(Image.fromarray(own).resize(size), np.int16) for own in scales]
        pixels = (4 * layers[0] + 3 * layers[1] + layers[2]) // 8
        pixels += noise.integers(-grain, grain + 1, (*size[::-1], 1), np.int16)
        path = folder / f"{number}.{suffix}"
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=92)
        originals.append(path.read_bytes())
    paths = [folder / f"{number}.{suffix}" for number in range(count)]
    for number, path in enumerate(paths):
        # A comment or trailing bytes make each file distinct, so that none is served from the cache.
        data, mark = originals[number % len(originals)], struct.pack(">I", number)
        path.write_bytes(data[:2] + b"\xff\xfe\0\6" + mark + data[2:] if suffix == "jpg" else data + mark)
    return [*map(str, paths)]


def descriptor_lists(classes=1000, descriptors=5800):
    """Like the paper's ImageNet file: about 13 tokens a prompt, of which about 5 are shared in a class."""
    choose = random.Random(0)
    nouns, adjectives, words = (own.split() for own in (_NOUNS, _ADJECTIVES, _NAMES))
    names = choose.sample([f"{a} {b}" for a in words for b in words], classes)
    lists = {name: [] for name in names}
    for number in range(descriptors):
        parts = [
            f"{choose.choice(adjectives)} {choose.choice(nouns)}"
            for _ in range(choose.choice([1, 2, 2, 3, 3]))
        ]
        lists[names[number % classes]].append(choose.choice(["a ", "", ""]) + " and ".join(parts))
    return lists


def unit_vectors(count, seed, width=512):
    vectors = np.empty((count, width), np.float16)
    noise = np.random.default_rng(seed)
    for start in range(0, count, 8192):
        part = noise.standard_normal((min(8192, count - start), width), np.float32)
        vectors[start : start + 8192] = part / np.linalg.norm(part, axis=1, keepdims=True)
    return vectors
