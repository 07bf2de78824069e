"""The rows, verdict and counts of an audit, from two packs' predictions."""

from collections import Counter
from dataclasses import replace

import numpy as np

from audits.arrays import Indices, Mask
from audits.compare.allowances import Allowed, allowances_in
from audits.compare.evidence import weigh
from audits.compare.findings import Audit, EditedClass, Flow, OneSided, Totals
from audits.compare.notes import image_notes, near_chance
from audits.compare.predictions import Named, PerImage
from audits.statistics.comparison import Comparison
from audits.statistics.paired import BROKEN, FIXED, RIGHT
from audits.statistics.verdict import Edit, cautions
from descriptor_store.pack import Pack, PackClass
from descriptor_store.pack_json import pack_hash

_MOST_FLOWS, _FLOWS_OF_A_LOSER = 100, 5


def assess(
    images: PerImage, *, seed: int = 0, allow_loss: Allowed | None = None, earlier_packs: int = 0
) -> Audit:
    """All of an audit that follows from the predictions alone."""
    collection, names = images.collection, images.classes.names
    one_sided, edited = _one_sided(images), _edited_classes(images)
    edit = Edit(
        edited=frozenset(names[index] for index in edited),
        predictions_changed=int((images.before != images.after)[images.judged].sum()),
        removed=_unpaired_images(images, ~images.classes.in_after),
        added=_unpaired_images(images, images.classes.in_after),
        earlier_packs=earlier_packs,
        drops_classes=not images.classes.in_after.all(),
    )
    evidence = weigh(images, edit, seed)
    if evidence.spare.any() and evidence.repeats_decide:  # The tables must show what the verdict rests on.
        once = replace(images, repeated=evidence.spare)
        return assess(once, seed=seed, allow_loss=allow_loss, earlier_packs=earlier_packs)
    rows, verdict = evidence.rows, evidence.verdict()
    taken_before, taken_after = _false_positives(images)
    _add_precision(images, rows, taken_before, taken_after)
    has_images, in_after = images.has_images.tolist(), images.classes.in_after.tolist()
    return Audit(
        **vars(rows),
        verdict=verdict.word,
        headline=verdict.headline,
        reasons=verdict.reasons,
        obstacles=verdict.obstacles,
        cautions=[*near_chance(rows, images.packs), *(cautions(rows) if edited else [])],
        notes=[*collection.notes, *images.notes, *image_notes(images, evidence.repeats)],
        more_images=verdict.more_images,
        totals=Totals(
            listed=len(collection.data),
            audited=rows.overall.n,
            skipped=len(collection.images.failures),
            left_out=int(images.guided.sum()),
            apart=sum(label.n for label in one_sided),
            repeats=int(images.repeated.sum()),
        ),
        predictions_changed=edit.predictions_changed,
        earlier_packs=earlier_packs,
        allowances=allowances_in(rows, allow_loss),
        edited_classes=[
            EditedClass(names[index], taken_before[index], taken_after[index]) for index in edited
        ],
        flows=_flows(images, rows),
        one_sided=one_sided,
        classes_without_images=[n for n, kept, seen in zip(names, in_after, has_images) if kept and not seen],
        removed_classes=[name for name, kept in zip(names, in_after) if not kept],
        unaudited_groups=_unaudited_groups(images, rows),
        unaudited_classes=_unaudited_classes(images),
        skipped=collection.skipped,
        by=collection.by,
        cluster=collection.cluster.title if collection.cluster else None,
        seed=seed,
        before=Named(images.sides[0].label, pack_hash(images.packs[0])),
        after=Named(images.sides[1].label, pack_hash(images.packs[1])),
        data=images.data,
        model=images.models[1],
        model_before=images.models[0] if images.changes_model else None,
        precision=images.precision,
        images=images,
        evidence=evidence,
    )


def _unaudited_groups(images: PerImage, rows: Comparison) -> list[str]:
    """The groups that the data has, but with no image left to audit."""
    seen = {(row.by, row.name) for row in rows.groups if row.n}
    groupings = images.collection.groupings
    return [name for by in groupings for name in by.names if name and (by.title, name) not in seen]


def _unaudited_classes(images: PerImage) -> list[str]:
    left = np.bincount(images.labels.classes[images.judged], minlength=len(images.classes.names))
    unaudited = images.has_images & images.classes.in_after & (left == 0)
    return [images.classes.names[index] for index in np.flatnonzero(unaudited)]


def _edited_classes(images: PerImage) -> list[int]:
    """The classes that only one pack has, or that the two score differently."""
    (before, after), classes = images.packs, images.classes

    def scoring(pack: Pack, cls: PackClass) -> object:
        return pack.normalize, sorted((v.offset, sorted(pack.prompts(cls, v))) for v in cls.variants)

    alike = {
        index
        for index, old in zip(classes.of_before.tolist(), before.classes)
        if classes.in_both[index] and scoring(before, old) == scoring(after, after.classes[index])
    }
    return [index for index in range(len(classes.names)) if images.changes_model or index not in alike]


def _unpaired_images(images: PerImage, classes: Mask) -> dict[str, int]:
    """The number of images, readable or not, of each of these classes that only one pack has."""
    sizes = np.bincount(images.labels.classes[images.eligible & ~images.counted], minlength=len(classes))
    return {images.classes.names[index]: int(sizes[index]) for index in np.flatnonzero(classes & (sizes > 0))}


def _one_sided(images: PerImage) -> list[OneSided]:
    apart = images.judged & ~images.audited
    labels, right = images.labels.classes[apart], images.outcome[apart] > 0
    sizes, correct = np.bincount(labels), np.bincount(labels, right)
    side = np.where(images.classes.in_after, "after", "before")
    return [
        OneSided(images.classes.names[c], str(side[c]), int(sizes[c]), int(correct[c]))
        for c in np.unique(labels)
    ]


def _false_positives(images: PerImage) -> tuple[list[int], list[int]]:
    """How many images of other classes each class takes, before and after."""

    def taken(predictions: Indices, right_when: int) -> list[int]:
        wrong = images.audited & ~np.isin(images.outcome, (RIGHT, right_when))
        return list(np.bincount(predictions[wrong], minlength=len(images.classes.names)).tolist())

    return taken(images.before, BROKEN), taken(images.after, FIXED)


def _add_precision(
    images: PerImage, rows: Comparison, taken_before: list[int], taken_after: list[int]
) -> None:
    position = {name: index for index, name in enumerate(images.classes.names)}

    def precisions(predictions: Indices, wrong: list[int]) -> list[float | None]:
        given = np.bincount(predictions[images.audited], minlength=len(position)).tolist()
        return [1 - misses / count if count else None for misses, count in zip(wrong, given)]

    before, after = precisions(images.before, taken_before), precisions(images.after, taken_after)
    for row in rows.classes:
        row.precision_before, row.precision_after = before[position[row.title]], after[position[row.title]]


def _flows(images: PerImage, rows: Comparison) -> list[Flow]:
    """The largest flows of all, and the largest of each class that lost."""
    broken = images.audited & (images.outcome == BROKEN)
    names, takers = images.classes.names, images.packs[1].rows()
    pairs = Counter(zip(images.labels.classes[broken].tolist(), images.winners.rows[broken].tolist()))
    room = Counter({row.title: _FLOWS_OF_A_LOSER for row in rows.losing_classes})
    flows: list[Flow] = []
    for (label, row), n in sorted(pairs.items(), key=lambda item: (-item[1], item[0])):
        if len(flows) < _MOST_FLOWS or room[names[label]] > 0:
            flows.append(Flow(names[label], takers[row].cls.name, takers[row].variant.name, n))
            room[names[label]] -= 1
    return flows
