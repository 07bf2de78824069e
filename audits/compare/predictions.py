"""What two packs predict for each image of a collection, and which images count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from audits.arrays import Indices, Mask
from audits.data.labels import Classes, Labels, match_labels
from audits.engine import Engine
from audits.holdout.collection import Collection
from audits.holdout.split import guiding_mask
from audits.scoring.prototypes import Prototypes
from audits.scoring.scores import Winners
from audits.statistics.paired import outcomes
from descriptor_store.pack import Pack
from descriptor_store.refs import Resolved


@dataclass(frozen=True)
class PerImage:
    """An entry for every row of the data set, also for those that the figures leave out."""

    collection: Collection
    # The packs before and after the edit.
    sides: tuple[Resolved, Resolved]
    classes: Classes
    labels: Labels
    before: Indices
    # The later pack's.
    prototypes: Prototypes
    winners: Winners
    # As in `statistics.paired`; -1 for an unreadable image.
    outcome: Indices
    guided: Mask

    @property
    def packs(self) -> tuple[Pack, Pack]:
        return self.sides[0].pack, self.sides[1].pack

    @property
    def after(self) -> Indices:
        return self.winners.classes

    @cached_property
    def counted(self) -> Mask:
        """The images in an audit's rows, be it as audited or as skipped."""
        return self.classes.in_both[self.labels.classes] & ~self.guided

    @cached_property
    def audited(self) -> Mask:
        return self.counted & (self.outcome >= 0)

    def rivals(self, row: int) -> list[str]:
        """What to explain an image against: its label if it is wrong, else the other pack's mistake."""
        return [self.classes.names[side[row]] for side in (self.labels.classes, self.before, self.after)]


def predict(engine: Engine, collection: Collection, before: Resolved, after: Resolved) -> PerImage:
    classes = Classes(after.pack, before.pack)
    labels = match_labels(collection.data, classes)
    embedded, prototypes = collection.images, engine.prototypes(after.pack)
    later = engine.top1(embedded.vectors, prototypes)
    winners_before = engine.top1(embedded.vectors, engine.prototypes(before.pack), (prototypes, later))
    earlier = classes.of_before[winners_before.classes]
    outcome = outcomes(labels.is_right(earlier), labels.is_right(later.classes))
    return PerImage(
        collection=collection,
        sides=(before, after),
        classes=classes,
        labels=labels,
        before=earlier,
        prototypes=prototypes,
        winners=later,
        outcome=np.where(embedded.readable, outcome, -1),
        guided=guiding_mask(collection, (*before.pack.guided_by, *after.pack.guided_by)) & embedded.readable,
    )
