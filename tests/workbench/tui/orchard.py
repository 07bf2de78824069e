"""Fruit of plain colours, and a model that sees only colour.

Its figures can be worked out by hand and hold on every machine. Apples are red in the north and green in
the south. The pack knows only red ones, and a variant for green ones takes the green limes.
"""

import csv

import numpy as np
from PIL import Image

from descriptor_store.pack import Descriptor, Origin, Pack, PackClass, Variant
from tests.images import picture
from tests.synthetic import MadeUpModel, unit

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "yellow": (230, 220, 30), "purple": (130, 30, 200)}
# Label, region, colour and count. Every third image is dev.
CROPS = [
    ("apple", "north", "red", 24),
    ("apple", "south", "green", 36),
    ("lime", "north", "yellow", 18),
    ("lime", "north", "green", 12),
    ("plum", "south", "purple", 18),
]
VOCABULARY = "[food]\nfruit\n[colour]\nred\ngreen\nyellow\npurple\n"


def pack_of(**descriptors):
    origin = Origin("import", "ada", "fruit.csv")
    described = {name: tuple(Descriptor(t, origin=origin) for t in own) for name, own in descriptors.items()}
    return Pack(tuple(PackClass(name, (Variant(None, own),)) for name, own in described.items()))


PACK = pack_of(
    apple=["red skin", "a short stalk"], lime=["yellow rind", "green leaves"], plum=["purple skin"]
)


def plant(folder):
    (folder / "images").mkdir(parents=True)
    crops = [crop[:3] for crop in CROPS for _ in range(crop[3])]
    with (folder / "fruit.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "region", "split"])
        for number, (label, region, colour) in enumerate(crops):
            # In integers, as `Image.blend` does not round alike everywhere.
            pixels = (7 * np.array(COLOURS[colour]) + 3 * np.array(picture(number), int)) // 10
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"images/{number}.png")
            writer.writerow([f"images/{number}.png", label, region, "test" if number % 3 else "dev"])
    return folder / "fruit.csv"


def colour_model():
    return MadeUpModel(len(COLOURS) + 1, _of_prompt, _of_image)


def _of_image(pixels):
    distances = np.linalg.norm(pixels.mean(axis=(0, 1)) - np.array([*COLOURS.values()]), axis=1)
    return unit(np.append(np.arange(len(COLOURS)) == distances.argmin(), 0.3))


def _of_prompt(prompt):
    # The length keeps prompts of one colour clear of a tie.
    return unit(np.append([colour in prompt.lower() for colour in COLOURS], 1 + len(prompt) / 50))
