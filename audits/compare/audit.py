"""A before/after audit: two packs and labelled images in, findings out."""

from collections import Counter
from pathlib import Path

import numpy as np

from audits.arrays import Indices, Mask
from audits.compare.controls import run_controls
from audits.compare.findings import Audit, EditedClass, Flow, Named, OneSided, Totals
from audits.compare.predictions import PerImage, predict
from audits.data.labels import Classes
from audits.engine import Engine
from audits.holdout.collection import Collection
from audits.holdout.split import families
from audits.images.copies import digest_words, first_alike
from audits.statistics.comparison import Comparison, compare
from audits.statistics.paired import BROKEN, FIXED, RIGHT
from audits.statistics.rows import Outcomes
from audits.statistics.verdict import Edit, decide, without_repeats
from descriptor_store.common.text import counted
from descriptor_store.pack import Pack, PackClass
from descriptor_store.pack_json import pack_hash
from descriptor_store.refs import Resolved

HOLDOUT_OPENED = "Holdout images were opened before later edits, so these figures may flatter them."
_MOST_FLOWS = 100


def run_audit(
    engine: Engine,
    collection: Collection,
    before: Resolved,
    after: Resolved,
    *,
    controls: int,
    seed: int,
    store: Path,
) -> Audit:
    """Compare two packs."""
    images = predict(engine, collection, before, after)
    classes, failures = images.classes, collection.images.failures
    rows = _compare(images, collection.clusters, seed)
    judged = (images.outcome >= 0) & ~images.guided
    one_sided = _one_sided(images, judged & ~images.audited)
    edited = edited_classes(before.pack, after.pack, classes)
    edited_names = frozenset(classes.names[index] for index in edited)
    edit = Edit(
        edited=edited_names,
        untouched=frozenset(classes.names) - edited_names,
        predictions_changed=int((images.before != images.after)[judged].sum()),
        removed={label.name: label.n for label in one_sided if label.only_in == "before"},
    )
    files = digest_words(collection.images.digests)
    repeats = rows.overall.n - len(np.unique(files[images.audited], return_counts=True)[0])
    verdict = decide(rows, edit)
    if repeats and verdict.word == "improved":
        tied = families(first_alike(files), collection.cluster)
        verdict = without_repeats(verdict, decide(_compare(images, tied, seed), edit), repeats)
    found_controls, control_notes = run_controls(engine, images, controls, seed)
    unaudited_groups, unaudited_classes = _unaudited(images, rows)
    apart = sum(label.n for label in one_sided)
    return Audit(
        **vars(rows),
        verdict=verdict.word,
        reasons=verdict.reasons,
        obstacles=verdict.obstacles,
        cautions=[*_near_chance(rows, images.packs), *verdict.cautions],
        notes=[*collection.notes, *images.labels.notes, *_notes(images, repeats), *control_notes],
        more_images=verdict.more_images,
        totals=Totals(len(files), rows.overall.n, len(failures), int(images.guided.sum()), apart),
        predictions_changed=edit.predictions_changed,
        edited_classes=_false_positives(images, edited),
        flows=_flows(images),
        one_sided=one_sided,
        unaudited_groups=unaudited_groups,
        unaudited_classes=unaudited_classes,
        controls=found_controls,
        skipped=collection.skipped,
        by=collection.by,
        cluster=collection.cluster.title if collection.cluster else None,
        seed=seed,
        before=Named(before.label, pack_hash(before.pack)),
        after=Named(after.label, pack_hash(after.pack)),
        data=Named(collection.data.name, collection.content_hash(images.labels.column)),
        model=Named(engine.model.name, engine.model.hash),
        precision=engine.runtime.precision,
        images=images,
        store=store,
    )


def _compare(images: PerImage, clusters: Indices | None, seed: int) -> Comparison:
    rows = np.flatnonzero(images.counted)
    return compare(
        Outcomes(images.outcome[rows], None if clusters is None else clusters[rows]),
        images.labels.classes[rows],
        images.classes.names,
        [grouping.take(rows) for grouping in images.collection.groupings],
        seed,
    )


def _unaudited(images: PerImage, rows: Comparison) -> tuple[list[str], list[str]]:
    """The groups and classes that the data has, but with no image left to audit."""
    seen = {(row.by, row.name) for row in (*rows.groups, *rows.classes) if row.n}
    groups = [n for own in images.collection.groupings for n in own.names if n and (own.title, n) not in seen]
    present = np.flatnonzero(np.bincount(images.labels.classes))
    names = [images.classes.names[index] for index in present if images.classes.in_both[index]]
    return groups, [name for name in names if (None, name) not in seen]


def edited_classes(before: Pack, after: Pack, classes: Classes) -> list[int]:
    """The classes that only one pack has, or that the two score differently."""

    def scoring(pack: Pack, cls: PackClass) -> object:
        return pack.normalize, sorted((v.offset, sorted(pack.prompts(cls, v))) for v in cls.variants)

    alike = {
        index
        for index, old in zip(classes.of_before.tolist(), before.classes)
        if classes.in_both[index] and scoring(before, old) == scoring(after, after.classes[index])
    }
    return [index for index in range(len(classes.names)) if index not in alike]


def _one_sided(images: PerImage, apart: Mask) -> list[OneSided]:
    labels, right = images.labels.classes[apart], images.outcome[apart] > 0
    sizes, correct = np.bincount(labels), np.bincount(labels, right)
    side = np.where(images.classes.in_after, "after", "before")
    return [
        OneSided(images.classes.names[c], str(side[c]), int(sizes[c]), int(correct[c]))
        for c in np.unique(labels)
    ]


def _false_positives(images: PerImage, edited: list[int]) -> list[EditedClass]:
    def taken(predictions: Indices, flip: int) -> list[int]:
        wrong = images.audited & ~np.isin(images.outcome, (RIGHT, flip))
        return list(np.bincount(predictions[wrong], minlength=len(images.classes.names)).tolist())

    before, after = taken(images.before, BROKEN), taken(images.after, FIXED)
    return [EditedClass(images.classes.names[index], before[index], after[index]) for index in edited]


def _flows(images: PerImage) -> list[Flow]:
    broken = images.audited & (images.outcome == BROKEN)
    takers = images.packs[1].rows()
    pairs = Counter(zip(images.labels.classes[broken].tolist(), images.winners.rows[broken].tolist()))
    largest = sorted(pairs.items(), key=lambda item: (-item[1], item[0]))[:_MOST_FLOWS]
    return [
        Flow(images.classes.names[label], takers[row].cls.name, takers[row].variant.name, n)
        for (label, row), n in largest
    ]


def _near_chance(rows: Comparison, packs: tuple[Pack, Pack]) -> list[str]:
    """Neither pack clearly beats guessing among its classes, or always naming one of them."""
    overall = rows.overall
    if not overall.interval_before or not overall.interval_after or overall.n < 20:
        return []
    chance = 1 / len(packs[1].classes)
    best = max(overall.correct_before, overall.correct_after) / overall.n
    proven = max(overall.interval_before[0], overall.interval_after[0])
    if best >= 0.7 or proven > chance + min(0.05, chance):
        return []
    return [
        f"Accuracy is {best:.0%} at best, near chance ({chance:.0%}): the labels may be mismatched with the "
        "images or the classes. Check the label column and the order of --label-names."
    ]


def _notes(images: PerImage, repeats: int) -> list[str]:
    notes = []
    records = [record for pack in images.packs for record in pack.guided_by]
    if images.guided.any():
        purpose = "tuning" if any(record.tuned for record in records) else "edits"
        notes.append(
            f"Left out: {counted(int(images.guided.sum()), 'dev image')} that guided {purpose}. "
            "The figures are for the holdout."
        )
    elif any(record.images for record in records):
        notes.append("Labelled images guided these packs, but none of those is in this data.")
    if any(record.holdout_opened for record in records):
        notes.append(HOLDOUT_OPENED)
    if repeats:
        notes.append(
            f"{counted(repeats, 'row repeats', 'rows repeat')} another's image; each counts as an image."
        )
    return notes
