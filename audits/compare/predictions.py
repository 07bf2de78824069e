"""What two packs predict for each image of a collection, and which images count."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from audits.arrays import Indices, Mask
from audits.data import Dataset
from audits.data.labels import Classes, Labels, match_labels
from audits.engine import Engine
from audits.holdout.collection import Collection
from audits.holdout.split import guiding_mask
from audits.scoring.matrix import Winners
from audits.scoring.prototypes import Prototypes
from audits.statistics.grouping import Grouping
from audits.statistics.paired import outcomes
from descriptor_store.pack import Pack, PackClass
from descriptor_store.pack_json import pack_hash
from descriptor_store.refs import Resolved


@dataclass(frozen=True)
class Named:
    """An input of an audit, with the SHA-256 of its content."""

    name: str
    hash: str


class Side(NamedTuple):
    """A pack, its model, and the images as that model sees them."""

    source: Resolved
    engine: Engine
    collection: Collection

    @property
    def hashes(self) -> str:
        """The pack's and the model's, as a trial names them."""
        return f"{pack_hash(self.source.pack)} {self.engine.model.hash}"

    def winners(self, since: tuple[Prototypes, Winners] | None = None) -> Winners:
        return self.engine.winners(self.collection.images, self.engine.prototypes(self.source.pack), since)


@dataclass(frozen=True)
class PerImage:
    """An entry for every row of the data set, also for those that the figures leave out."""

    collection: Collection
    # Each pair is before and after the edit.
    sides: tuple[Resolved, Resolved]
    models: tuple[Named, Named]
    precision: str
    data: Named
    classes: Classes
    labels: Labels
    before: Indices
    # The later pack's.
    prototypes: Prototypes
    winners: Winners
    guided: Mask
    # Rows that repeat a file, if they are left out.
    repeated: Mask
    notes: list[str]

    @property
    def packs(self) -> tuple[Pack, Pack]:
        return self.sides[0].pack, self.sides[1].pack

    @property
    def changes_model(self) -> bool:
        return self.models[0].hash != self.models[1].hash

    @property
    def after(self) -> Indices:
        return self.winners.classes

    @cached_property
    def outcome(self) -> Indices:
        """As in `statistics.paired`; -1 for an unreadable image."""
        found = outcomes(self.labels.is_right(self.before), self.labels.is_right(self.after))
        return np.where(self.collection.images.readable, found, -1)

    @cached_property
    def has_images(self) -> Mask:
        """Which classes are some image's label."""
        accepted = [index for classes in self.labels.accepted for index in classes]
        return np.bincount(accepted, minlength=len(self.classes.names)) > 0

    @cached_property
    def eligible(self) -> Mask:
        return ~self.guided & ~self.repeated

    @cached_property
    def judged(self) -> Mask:
        """The readable images that guided neither pack."""
        return (self.outcome >= 0) & self.eligible

    @cached_property
    def counted(self) -> Mask:
        """The images in an audit's rows, be it as audited or as skipped."""
        return self.classes.in_both[self.labels.classes] & self.eligible

    @cached_property
    def audited(self) -> Mask:
        return self.counted & self.judged

    def rivals(self, row: int) -> list[str]:
        """What to explain an image against: its label if it is wrong, else the other pack's mistake."""
        return [self.classes.names[side[row]] for side in (self.labels.classes, self.before, self.after)]


def with_grouping(before: Side, after: Side, grouping: Grouping) -> tuple[Side, Side]:
    """Both sides with one more grouping. Sides that share a collection still do."""
    grouped = {
        side.collection: replace(side.collection, groupings=[*side.collection.groupings, grouping])
        for side in (before, after)
    }
    earlier, later = (side._replace(collection=grouped[side.collection]) for side in (before, after))
    return earlier, later


def predict(before: Side, after: Side) -> PerImage:
    collection, old, new = after.collection, before.source.pack, after.source.pack
    classes, notes = paired_classes(old, new, collection.data)
    labels = match_labels(collection.data, classes)
    prototypes = after.engine.prototypes(new)
    later = after.engine.winners(collection.images, prototypes)
    earlier = before.winners((prototypes, later) if before.collection is collection else None)
    models = (Named(side.engine.model.name, side.engine.model.hash) for side in (before, after))
    return PerImage(
        collection=collection,
        sides=(before.source, after.source),
        models=(next(models), next(models)),
        precision=after.engine.runtime.precision,
        data=Named(collection.data.name, collection.content_hash(labels.column)),
        repeated=np.zeros(len(collection.data), bool),
        classes=classes,
        labels=labels,
        before=classes.of_before[earlier.classes],
        prototypes=prototypes,
        winners=later,
        guided=guiding_mask(collection, (*old.guided_by, *new.guided_by)) & collection.images.readable,
        notes=[*labels.notes, *notes],
    )


def paired_classes(old: Pack, new: Pack, data: Dataset | None = None) -> tuple[Classes, list[str]]:
    """The classes of two packs, and a note for each rename that was inferred. `data` has labels."""
    renames = _unrecorded_renames(data, old, new)
    renamed = (
        replace(cls, former_names=(renames[cls.name],)) if cls.name in renames else cls for cls in new.classes
    )
    classes = Classes(replace(new, classes=tuple(renamed)), old)
    notes = [
        f"{now!r} is taken as {then!r} renamed, as it has its descriptors." for now, then in renames.items()
    ]
    return classes, notes


def _unrecorded_renames(data: Dataset | None, before: Pack, after: Pack) -> dict[str, str]:
    """The former name of each class that was renamed in a file, and in the labels too.

    It has half or more of the descriptors of a class that is gone, and whose name no image has.
    Without labels, the descriptors alone decide.
    """

    def texts(cls: PackClass) -> set[str]:
        return {descriptor.text for variant in cls.variants for descriptor in variant.descriptors}

    classes = Classes(after, before)
    if classes.in_after.all():
        return {}
    accepted = [] if data is None else match_labels(data, classes).accepted
    labelled = {index for choices in accepted for index in choices}
    gone = {
        cls.name: texts(cls)
        for cls, index in zip(before.classes, classes.of_before.tolist())
        if not classes.in_after[index] and index not in labelled
    }
    renames = {}
    for index, cls in enumerate(after.classes):
        if (data is None or index in labelled) and not classes.in_both[index]:
            now = texts(cls)
            alike = [name for name, then in gone.items() if then and 2 * len(then & now) >= len(then)]
            if len(alike) == 1:
                renames[cls.name] = alike[0]
                del gone[alike[0]]
    return renames
