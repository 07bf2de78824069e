"""A before/after audit: two packs and labelled images in, findings out."""

from collections import Counter

import numpy as np

from audits.arrays import Indices, Mask
from audits.classify import row_names
from audits.collection import Collection
from audits.controls import LARGE_EDIT_NOTE, control_prototypes, is_large_edit
from audits.copies import digest_words
from audits.datasets.labels import Classes, match_labels
from audits.findings import Audit, Control, EditedClass, Flow, Named, OneSided, PerImage, Totals
from audits.scoring.prototypes import Prototypes
from audits.split import guiding_mask
from audits.statistics.comparison import Comparison, compare
from audits.statistics.paired import BROKEN, FIXED, RIGHT, outcomes
from audits.statistics.rows import Outcomes
from audits.statistics.verdict import Edit, decide
from descriptor_store import limits
from descriptor_store.documents import pack_hash
from descriptor_store.errors import WorkbenchError, located
from descriptor_store.pack import Pack, PackClass
from descriptor_store.refs import Resolved
from descriptor_store.text import counted

BASELINE = "class names"
HOLDOUT_OPENED = "Holdout images were opened before later edits, so these figures may flatter them."
_MOST_FLOWS = 100


def run_audit(
    collection: Collection,
    after: Resolved,
    before: Resolved | None = None,
    *,
    controls: int = 3,
    seed: int = 0,
) -> Audit:
    """Compare two packs. Without `before`, compare with the bare class names."""
    if controls < 0 or seed < 0:
        raise WorkbenchError("the number of controls and the seed cannot be negative")
    limits.check_limit(controls, limits.CONTROLS, "controls")
    before = before or Resolved(after.pack.baseline(), BASELINE, None)
    engine = collection.engine
    # Labels and prompts are checked before the long wait for the images.
    classes = Classes(after.pack, before.pack)
    labels = match_labels(collection.data, classes)
    with located(after.label):
        after_texts = engine.pack_texts(after.pack)
    with located(before.label):
        before_prototypes = engine.prototypes(before.pack)
    embedded = collection.images

    earlier = classes.of_before[engine.top1(embedded.vectors, before_prototypes).classes]
    later = engine.top1(embedded.vectors, engine.assemble(after.pack, after_texts))
    outcome = np.where(
        embedded.readable, outcomes(labels.is_right(earlier), labels.is_right(later.classes)), -1
    )
    guided = guiding_mask(collection, (*before.pack.guided_by, *after.pack.guided_by)) & embedded.readable
    counted_rows = np.flatnonzero(classes.in_both[labels.classes] & ~guided)
    audited = classes.in_both[labels.classes] & ~guided & embedded.readable
    packs = (before.pack, after.pack)
    images = PerImage(
        collection,
        packs,
        after.version,
        classes,
        labels,
        earlier,
        later.classes,
        later.rows,
        outcome,
        guided,
        audited,
    )

    clusters = None if collection.clusters is None else collection.clusters[counted_rows]
    groupings = [grouping.take(counted_rows) for grouping in collection.groupings]
    rows = compare(
        Outcomes(outcome[counted_rows], clusters),
        labels.classes[counted_rows],
        classes.names,
        groupings,
        seed,
    )
    judged = embedded.readable & ~guided
    one_sided = _one_sided(images, judged & ~audited)
    edited = edited_classes(before.pack, after.pack, classes)
    edit = Edit(
        edited=frozenset(classes.names[index] for index in edited),
        untouched=frozenset(classes.names) - {classes.names[index] for index in edited},
        predictions_changed=int((earlier != later.classes)[judged].sum()),
        removed={label.name: label.n for label in one_sided if label.only_in == "before"},
    )
    verdict = decide(rows, edit)
    random = control_prototypes(*packs, classes, after_texts, engine, controls if audited.any() else 0, seed)
    return Audit(
        **vars(rows),
        verdict=verdict.word,
        reasons=verdict.reasons,
        obstacles=verdict.obstacles,
        cautions=[*_near_chance(rows, packs), *verdict.cautions],
        notes=[*collection.notes, *labels.notes, *_notes(images, bool(random))],
        more_images=verdict.more_images,
        totals=Totals(
            len(outcome),
            rows.overall.n,
            len(embedded.failures),
            int(guided.sum()),
            sum(o.n for o in one_sided),
        ),
        predictions_changed=edit.predictions_changed,
        edited_classes=_false_positives(images, edited),
        flows=_flows(images),
        one_sided=one_sided,
        controls=[_control(images, prototypes) for prototypes in random],
        skipped=collection.skipped,
        by=collection.by,
        cluster=collection.cluster.title if collection.cluster else None,
        seed=seed,
        before=Named(before.label, pack_hash(before.pack)),
        after=Named(after.label, pack_hash(after.pack)),
        data=Named(collection.data.name, collection.content_hash(labels.column)),
        model=Named(engine.model.name, engine.model.hash),
        precision=engine.runtime.precision,
        images=images,
    )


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
    variants = row_names(images.packs[1])
    pairs = Counter(zip(images.labels.classes[broken].tolist(), images.after_rows[broken].tolist()))
    largest = sorted(pairs.items(), key=lambda item: (-item[1], item[0]))[:_MOST_FLOWS]
    return [
        Flow(images.classes.names[label], variants[row][0], variants[row][1], n)
        for (label, row), n in largest
    ]


def _control(images: PerImage, prototypes: Prototypes) -> Control:
    collection, audited = images.collection, images.audited
    right = images.labels.is_right(collection.engine.top1(collection.images.vectors, prototypes).classes)
    clusters = None if collection.clusters is None else collection.clusters[audited]
    against = Outcomes(outcomes(right, np.isin(images.outcome, (RIGHT, FIXED)))[audited], clusters)
    [whole] = against.rows(np.zeros(int(audited.sum()), np.int64), ["all"])
    groups = [
        row for own in collection.groupings[:1] for row in against.groups(own.take(np.flatnonzero(audited)))
    ]
    worst, group = min(
        ((r.correct_before / r.n, r.name) for r in groups if r.n and r.name), default=(None, None)
    )
    accuracy = whole.correct_before / whole.n
    return Control(whole.correct_before, accuracy, group, worst, whole.change or 0.0, whole.change_interval)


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


def _notes(images: PerImage, has_controls: bool) -> list[str]:
    notes = [LARGE_EDIT_NOTE] if has_controls and is_large_edit(*images.packs) else []
    records = [record for pack in images.packs for record in pack.guided_by]
    if images.guided.any():
        purpose = "tuning" if any(record.tuned for record in records) else "edits"
        notes.append(
            f"Left out: {counted(int(images.guided.sum()), 'dev image')} that guided {purpose}. "
            "The figures are for the holdout."
        )
    elif records:
        notes.append("Labelled images guided these packs, but none of those files is in this data.")
    if any(record.holdout_opened for record in records):
        notes.append(HOLDOUT_OPENED)
    files = digest_words(images.collection.images.digests[images.audited])
    if repeats := len(files) - len(np.unique(files, return_counts=True)[0]):
        notes.append(
            f"{counted(repeats, 'row repeats', 'rows repeat')} another's image; each counts as an image."
        )
    return notes
