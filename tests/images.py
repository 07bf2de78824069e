"""Small pictures and manifests for tests."""

import csv
import io

import numpy as np
from PIL import Image


def picture(seed, size=(48, 40)):
    """Smooth, seeded colour, which survives JPEG and differs from every other seed's."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def encoded(image, kind="PNG", **options):
    output = io.BytesIO()
    image.save(output, kind, **options)
    return output.getvalue()


def write_data(folder, rows, header=("label", "group")):
    """A manifest with a picture of its own for each row."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["path", *header])
        for number, row in enumerate(rows):
            picture(number).save(folder / f"images/{number}.png")
            writer.writerow([f"images/{number}.png", *row])
    return folder / "manifest.csv"
