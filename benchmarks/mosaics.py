"""Precision and recall of `classify --multi` on mosaics of 1 to 4 photos, beside whole-image top-k.

python benchmarks/mosaics.py MANIFEST PACK [--mosaics N] [--layout NAME]... [--seed N]
"""

import argparse
import random
import tempfile
from collections import defaultdict
from pathlib import Path

from PIL import Image, ImageOps

import workbench
from audits.data import read_dataset
from audits.data.labels import Classes, match_labels
from audits.images.decode import decode
from audits.images.sources import read_source

# Square, so that the model's centre crop hides nothing from whole-image top-k.
SIDE = 576
MOST_PHOTOS = 4


def grid(count, rng):
    """Cells of a 2x2 grid."""
    half = SIDE // 2
    return rng.sample([(x, y, x + half, y + half) for x in (0, half) for y in (0, half)], count)


def uneven(count, rng):
    """The largest cell is cut at 35-65% until there are enough. One mosaic in three has an empty cell."""
    cells = [(0, 0, SIDE, SIDE)]
    for _ in range(count - 1 + (rng.random() < 1 / 3)):
        cells.sort(key=lambda cell: (cell[2] - cell[0]) * (cell[3] - cell[1]))
        left, top, right, bottom = cells.pop()
        share = rng.uniform(0.35, 0.65)
        if right - left + rng.random() - 0.5 > bottom - top:
            cut = round(left + share * (right - left))
            cells += [(left, top, cut, bottom), (cut, top, right, bottom)]
        else:
            cut = round(top + share * (bottom - top))
            cells += [(left, top, right, cut), (left, cut, right, bottom)]
    return rng.sample(cells, count)


def scattered(count, rng):
    """Cells of 30-55% of the side, anywhere, without overlap."""
    while True:
        cells = []
        for _ in range(count):
            width, height = (round(SIDE * rng.uniform(0.3, 0.55)) for _ in range(2))
            left, top = rng.randrange(SIDE - width), rng.randrange(SIDE - height)
            cells.append((left, top, left + width, top + height))
        if not any(overlap(cell, other) for index, cell in enumerate(cells) for other in cells[:index]):
            return cells


LAYOUTS = {layout.__name__: layout for layout in (grid, uneven, scattered)}


def overlap(a, b):
    return min(a[2], b[2]) > max(a[0], b[0]) and min(a[3], b[3]) > max(a[1], b[1])


def photos_by_class(manifest, pack):
    data = read_dataset(manifest)
    photos = defaultdict(list)
    for source, index in zip(data.sources, match_labels(data, Classes(pack)).classes):
        photos[pack.classes[index].name].append(source)
    return photos


def build(photos, layout, count, seed, folder):
    """Write mosaics. For each, its path and, by class, the cell and the path of the photo alone."""
    mosaics = []
    for number in range(count):
        rng = random.Random(f"{layout} {seed} {number}")
        labels = rng.sample(sorted(photos), min(1 + number % MOST_PHOTOS, len(photos)))
        canvas = Image.new("RGB", (SIDE, SIDE), tuple(rng.randrange(64, 256) for _ in range(3)))
        truth = {}
        for label, cell in zip(labels, LAYOUTS[layout](len(labels), rng)):
            source = rng.choice(photos[label])
            size = (cell[2] - cell[0], cell[3] - cell[1])
            canvas.paste(ImageOps.fit(decode(read_source(source)), size), cell[:2])
            truth[label] = (cell, source)
        path = folder / f"{layout}-{number}.png"
        canvas.save(path, compress_level=1)
        mosaics.append((path, truth))
    return mosaics


def answers(mosaics, pack):
    """Each method's classes for each mosaic, and whether each right region is on its photo."""
    paths = [path for path, _ in mosaics]
    predictions = workbench.classify(pack, paths, top=MOST_PHOTOS, multi=True)
    ranked = [[own.label, *(other.label for other in own.others)] for own in predictions]
    alone = iter(workbench.classify(pack, [source for _, truth in mosaics for _, source in truth.values()]))
    given = {
        "--multi": [[found.label for found in own.objects] for own in predictions],
        "top-k, k = true count": [labels[: len(truth)] for labels, (_, truth) in zip(ranked, mosaics)],
        **{f"top-{k}": [labels[:k] for labels in ranked] for k in range(1, MOST_PHOTOS + 1)},
        "each photo alone": [[next(alone).label for _ in truth] for _, truth in mosaics],
    }
    placed = [
        is_centred_on(found.region, truth[found.label][0])
        for own, (_, truth) in zip(predictions, mosaics)
        for found in own.objects
        if found.label in truth
    ]
    return given, placed


def is_centred_on(region, cell):
    return all(cell[axis] <= (region[axis] + region[axis + 2]) / 2 <= cell[axis + 2] for axis in (0, 1))


def report(title, mosaics, pack):
    given, placed = answers(mosaics, pack)
    photos = sum(len(truth) for _, truth in mosaics)
    print(f"\n{title}: {len(mosaics)} mosaics, {photos} photos")
    print(f"  {'':<22} precision  recall  misses")
    for method, labels in given.items():
        right = sum(len(set(own) & set(truth)) for own, (_, truth) in zip(labels, mosaics))
        precision = right / sum(len(set(own)) for own in labels)
        print(f"  {method:<22} {precision:9.0%} {right / photos:7.0%} {photos - right:7}")
    print(f"  {sum(placed)} of {len(placed)} right classes have their region centred on their photo")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("pack")
    parser.add_argument("--mosaics", type=int, default=20, help="for each layout")
    parser.add_argument("--layout", action="append", choices=LAYOUTS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    pack = workbench.load_pack(arguments.pack)
    photos = photos_by_class(arguments.manifest, pack)
    layouts, every = arguments.layout or list(LAYOUTS), []
    with tempfile.TemporaryDirectory() as folder:
        for layout in layouts:
            mosaics = build(photos, layout, arguments.mosaics, arguments.seed, Path(folder))
            report(layout, mosaics, pack)
            every += mosaics
        if len(layouts) > 1:
            report("all layouts", every, pack)


if __name__ == "__main__":
    main()
