"""Audits of made-up predictions, through the product's own verdict and gate."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from audits.compare.assessment import assess
from audits.compare.predictions import Named, PerImage
from audits.data import Dataset
from audits.data.labels import Classes, Labels
from audits.embedding.images import EmbeddedImages
from audits.holdout.collection import Collection
from audits.scoring.matrix import Winners
from audits.statistics.grouping import Grouping
from descriptor_store.common.tables import Table
from descriptor_store.pack import Pack, PackClass, Variant
from descriptor_store.refs import Resolved

MODEL = Named("made-up", "0" * 64)


@cache
def sides(classes):
    packs = (
        Pack(tuple(PackClass(f"c{c}", (Variant(offset=offset),)) for c in range(classes)))
        for offset in (0, 1)
    )
    return tuple(Resolved(pack, "made-up") for pack in packs)


def grouping(title, groups):
    names = [*(f"g{group}" for group in range(groups.max() + 1)), None]
    return Grouping((title,), names, np.where(groups < 0, len(names) - 1, groups))


def audit_of(labels, groups, right_before, right_after, files=None, added=False, **options):
    """Classes are c0, c1, ... and groups g0, g1, ...; -1 is no group. Rows with one of the `files` repeat.

    `groups` may be a dict of several columns. With `added`, the earlier pack lacks the last class.
    """
    count, class_count = len(labels), labels.max() + 1
    digests = np.zeros((count, 4), np.uint64)
    digests[:, 0] = np.arange(count) if files is None else files
    embedded = EmbeddedImages.__new__(EmbeddedImages)  # An assessment reads no vector and no perceptual hash.
    vars(embedded).update(vectors=digests, digests=digests.view(np.uint8), failures={})
    columns = groups if isinstance(groups, dict) else {"group": groups}
    earlier, later = sides(class_count - added)[0], sides(class_count)[1]
    data = Dataset(Path("made-up.csv"), [""] * count, [], Table([], [], []), ["label"])
    before, after = (
        np.where(right, labels, (labels + 1) % class_count) for right in (right_before, right_after)
    )
    images = PerImage(
        collection=Collection(data, [grouping(*column) for column in columns.items()], None, embedded),
        sides=(earlier, later),
        models=(MODEL, MODEL),
        precision="fp32",
        classes=Classes(later.pack, earlier.pack),
        labels=Labels("label", labels, labels, [[label] for label in range(class_count)], []),
        before=before,
        prototypes=None,
        winners=Winners(after, after, None),
        guided=np.zeros(count, bool),
        repeated=np.zeros(count, bool),
        data=MODEL,
        notes=[],
    )
    return assess(images, **options)


@dataclass(frozen=True)
class Truth:
    """What an edit really does. The `victim`, a group or a class of `size` images, loses `loss`."""

    groups: int
    classes: int
    images: int
    fixed: float = 0.05
    broken: float = 0.02
    victim: str | None = None
    size: int = 0
    loss: float = 0.0

    def audit(self, seed):
        random = np.random.default_rng(seed)
        labels, groups = (random.permutation(self.images) % count for count in (self.classes, self.groups))
        fixed, broken = np.full(self.images, self.fixed), np.full(self.images, self.broken)
        if self.victim:
            codes, count = (groups, self.groups) if self.victim == "group" else (labels, self.classes)
            codes[:] = 1 + random.permutation(self.images) % (count - 1)
            codes[: self.size] = 0
            fixed[: self.size], broken[: self.size] = 0, self.loss
        luck = random.random(self.images)
        is_fixed, is_broken = luck < fixed, (luck >= fixed) & (luck < fixed + broken)
        is_right = ~is_fixed & ~is_broken & (random.random(self.images) < 0.8)
        return audit_of(labels, groups, is_right | is_broken, is_right | is_fixed)


SIZES = [(4, 10, 5_000), (6, 100, 20_000), (6, 1_000, 50_000)]
GAINS = [Truth(*size, fixed=0.07, broken=0.04) for size in SIZES]
HARMLESS = [Truth(*size, fixed=0.02, broken=0.02) for size in [*SIZES[:2], (6, 1_000, 100_000)]]
# Each with the share of audits that should stop it.
LOSSES = {
    Truth(14, 10, 1_500, victim="group", size=30, loss=0.3): 0.93,
    Truth(14, 10, 1_500, victim="group", size=10, loss=0.6): 0.80,
    Truth(6, 1_000, 50_000, victim="class", size=50, loss=0.3): 0.94,
    Truth(6, 200, 2_400, victim="class", size=12, loss=1.0): 1.0,
}
