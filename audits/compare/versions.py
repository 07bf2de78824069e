"""Several packs or models on the same images, each set against the first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from audits.arrays import Indices, Mask
from audits.compare.findings import Totals
from audits.compare.notes import guidance_notes
from audits.compare.predictions import Named, Side
from audits.data.labels import Classes, match_labels
from audits.holdout.collection import Collection
from audits.holdout.split import families, guiding_mask
from audits.images.copies import digest_words, first_alike
from audits.statistics.paired import outcomes
from audits.statistics.rows import Outcomes, Row, judge
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import portable_model
from descriptor_store.common.results import Result
from descriptor_store.common.text import counted, listing
from descriptor_store.pack import Pack
from descriptor_store.pack_json import pack_hash


@dataclass(frozen=True)
class Standing:
    """One pack on one model. In its rows, `before` is the first version and `after` is this one."""

    name: str
    pack: Named
    model: Named
    overall: Row
    groups: list[Row]

    @property
    def worst(self) -> list[Row]:
        """The group with the lowest accuracy, for each grouping. Images without a group are not one."""
        named = [row for row in self.groups if row.n and row.name is not None]
        return [
            min((row for row in named if row.by == by), key=lambda row: row.correct_after / row.n)
            for by in dict.fromkeys(row.by for row in named)
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "pack": asdict(self.pack),
            "model": asdict(self.model),
            "overall": self.overall.to_json(),
            "groups": [row.to_json() for row in self.groups],
            "worst": [{"by": row.by, "name": row.name, "accuracy": row.accuracy_after} for row in self.worst],
        }


@dataclass(frozen=True)
class Compared(Result):
    """A table of versions by groups. Every version has the same rows, over the same images."""

    versions: list[Standing]
    totals: Totals
    skipped: list[dict[str, str]]
    notes: list[str]
    data: Named

    def to_json(self) -> dict[str, Any]:
        versions = [version.to_json() for version in self.versions]
        return asdict(replace(self, versions=[])) | {"versions": versions}


def all_classes(packs: Sequence[Pack]) -> tuple[Classes, list[Indices]]:
    """Every class that any pack has, with renames followed, and where each pack's classes are among them."""
    union = packs[0]
    places = [np.arange(len(union.classes))]
    for pack in packs[1:]:
        moved, merged = Classes(pack, union).of_before, list(pack.classes)
        for cls, index in zip(union.classes, moved.tolist()):
            if index < len(pack.classes):
                names = (*cls.former_names, cls.name, *merged[index].former_names)
                merged[index] = replace(merged[index], former_names=tuple(dict.fromkeys(names)))
            elif cls.name in pack.class_names:
                raise WorkbenchError(f"{cls.name!r} names two classes in these packs; compare two at a time")
            else:
                merged.append(cls)
        union = Pack(tuple(merged))
        places = [*(moved[place] for place in places), np.arange(len(pack.classes))]
    return Classes(union), places


def compare_versions(sides: Sequence[Side]) -> Compared:
    packs, collection = [side.source.pack for side in sides], sides[0].collection
    classes, places = all_classes(packs)
    labels = match_labels(collection.data, classes)
    collections = list(dict.fromkeys(side.collection for side in sides))
    records = [record for pack in packs for record in pack.guided_by]
    readable = np.logical_and.reduce([seen.images.readable for seen in collections])
    guided = np.logical_or.reduce([guiding_mask(seen, records) for seen in collections]) & readable
    in_all = np.bincount(np.concatenate(places)) == len(packs)
    is_shared = np.array([in_all[choices].any() for choices in labels.accepted])[labels.cells]
    judged, rows = readable & ~guided, np.flatnonzero(is_shared & ~guided)
    if not (judged & is_shared).any():
        raise WorkbenchError(
            f"{collection.data.origin}: no image is left that guided no pack and whose label every pack has"
        )

    clusters, repeats = _clusters(collection, judged)
    right = [labels.is_right(place[side.winners().classes]) for side, place in zip(sides, places)]
    groupings = [grouping.take(rows) for grouping in collection.groupings]
    versions = []
    for side, name, is_right in zip(sides, _names(sides), right):
        outcome = np.where(readable, outcomes(right[0], is_right), -1)
        images = Outcomes(outcome[rows], None if clusters is None else clusters[rows])
        [overall] = images.rows(np.zeros_like(rows), ["all"])
        groups = [row for by in groupings for row in images.groups(by) if row.n or row.skipped]
        pack, model = Named(side.source.label, pack_hash(side.source.pack)), side.engine.model
        versions.append(Standing(name, pack, Named(model.name, model.hash), overall, groups))
    # One correction over all the versions, since the reader will pick the best of them.
    judge([version.overall for version in versions[1:]])
    judge([row for version in versions[1:] for row in version.groups])

    notes = [*collection.notes, *labels.notes, *guidance_notes(packs, guided)]
    if not in_all.all():
        names = listing([repr(classes.names[index]) for index in np.flatnonzero(~in_all)])
        left_out = counted(int((judged & ~is_shared).sum()), "image")
        notes.append(f"Not every pack has {names}. Left out for all: {left_out} with such a label.")
    shown = {(row.by, row.name) for row in versions[0].groups if row.n}
    if gone := [name for by in groupings for name in by.names if name and (by.title, name) not in shown]:
        notes.append(f"No image is left for {counted(len(gone), 'group')}: {listing(gone, 10)}.")
    if repeats:
        notes.append(f"{counted(repeats, 'row repeats', 'rows repeat')} a file; the marks count it once.")
    failures = {row: why for seen in collections for row, why in seen.images.failures.items()}
    return Compared(
        versions=versions,
        totals=Totals(
            listed=len(readable),
            audited=versions[0].overall.n,
            skipped=len(failures),
            left_out=int(guided.sum()),
            apart=int((judged & ~is_shared).sum()),
            repeats=0,  # They stay in the counts.
        ),
        skipped=[{"path": collection.data.paths[row], "reason": why} for row, why in failures.items()],
        notes=notes,
        data=Named(collection.data.name, collection.content_hash(labels.column)),
    )


def _clusters(collection: Collection, judged: Mask) -> tuple[Indices | None, int]:
    """The clusters, with the rows that name one file tied together, and how many rows repeat a file."""
    every = np.arange(len(judged))
    files = np.where(judged, first_alike(digest_words(collection.images.digests)), every)
    repeats = int((files != every).sum())
    return families(files, collection.cluster) if repeats else collection.clusters, repeats


def _names(sides: Sequence[Side]) -> list[str]:
    """The packs' labels, with their models if those differ, and their places where names are alike."""
    names = [side.source.label for side in sides]
    if len({side.engine.model.hash for side in sides}) > 1:
        names = [f"{name} on {portable_model(side.engine.model.name)}" for name, side in zip(names, sides)]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({place})" for place, name in enumerate(names, 1)]
