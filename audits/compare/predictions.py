"""What two packs predict for each image of a collection, and which images count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from audits.arrays import Indices, Mask
from audits.data.labels import Classes, Labels, match_labels
from audits.holdout.collection import Collection
from audits.holdout.split import guiding_mask
from audits.scoring.prototypes import Prototypes
from audits.scoring.scores import Winners
from audits.statistics.paired import outcomes
from descriptor_store.common.errors import located
from descriptor_store.history import Version
from descriptor_store.pack import Pack
from descriptor_store.refs import Resolved


@dataclass(frozen=True)
class PerImage:
    """An entry for every row of the data set, also for those that the figures leave out."""

    collection: Collection
    packs: tuple[Pack, Pack]
    # The stored version that the later pack is, if any.
    version: Version | None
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
    def after(self) -> Indices:
        return self.winners.classes

    @cached_property
    def counted(self) -> Mask:
        """The images in an audit's rows, be it as audited or as skipped."""
        return self.classes.in_both[self.labels.classes] & ~self.guided

    @cached_property
    def audited(self) -> Mask:
        return self.counted & (self.outcome >= 0)


def predict(collection: Collection, before: Resolved, after: Resolved) -> PerImage:
    engine = collection.engine
    # Labels and prompts are checked before the long wait for the images.
    classes = Classes(after.pack, before.pack)
    labels = match_labels(collection.data, classes)
    with located(after.label):
        prototypes = engine.prototypes(after.pack)
    with located(before.label):
        earlier_prototypes = engine.prototypes(before.pack)
    embedded = collection.images
    later = engine.top1(embedded.vectors, prototypes)
    earlier = classes.of_before[
        engine.top1(embedded.vectors, earlier_prototypes, (prototypes, later)).classes
    ]
    outcome = outcomes(labels.is_right(earlier), labels.is_right(later.classes))
    return PerImage(
        collection=collection,
        packs=(before.pack, after.pack),
        version=after.version,
        classes=classes,
        labels=labels,
        before=earlier,
        prototypes=prototypes,
        winners=later,
        outcome=np.where(embedded.readable, outcome, -1),
        guided=guiding_mask(collection, (*before.pack.guided_by, *after.pack.guided_by)) & embedded.readable,
    )
