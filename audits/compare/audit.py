"""A before/after audit: two packs and labelled images in, findings out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from audits.arrays import Indices, Mask
from audits.compare.allowances import Allowed, allowances_in
from audits.compare.controls import run_baseline, run_controls
from audits.compare.evidence import weigh
from audits.compare.findings import Audit, EditedClass, Flow, OneSided, Totals
from audits.compare.gate import gate
from audits.compare.invocation import Invocation
from audits.compare.next_step import next_step
from audits.compare.predictions import Named, PerImage, Side, predict
from audits.compare.trials import earlier_packs, keep_trial
from audits.engine import Engine
from audits.holdout.collection import Collection
from audits.holdout.split import may_hide_guiding
from audits.statistics.comparison import Comparison
from audits.statistics.paired import BROKEN, FIXED, RIGHT
from audits.statistics.verdict import Edit, cautions
from descriptor_store.audit_summaries import is_same_audit, summarize
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.limits import CONTROLS, check_limit
from descriptor_store.common.local_paths import without_folders
from descriptor_store.common.text import counted, listing
from descriptor_store.history import Store
from descriptor_store.history.data_sets import Trial
from descriptor_store.pack import Pack, PackClass
from descriptor_store.pack_json import pack_hash
from descriptor_store.tokens import indistinct_classes

UNTRACEABLE = (
    "Image files guided these packs, and vectors alone do not show which rows those are. If they are here, "
    "these figures flatter the packs: give the files too."
)
HOLDOUT_OPENED = "Holdout images were opened before later edits, so these figures may flatter them."
NO_GROUPS = (
    "This audit saw no groups, so it cannot tell who is failed. Name a column with --by, or add --slices to "
    "group images by their looks; `workbench slices` shows the weakest."
)
_MOST_FLOWS = 100


@dataclass(frozen=True)
class AuditOptions:
    """How to audit. `across_models` runs each pack on its own model; `slices` groups images by looks."""

    controls: int = 3
    seed: int = 0
    allow_loss: Allowed | None = None
    across_models: bool = False
    # The keywords of `gate`, if the audit is to be gated.
    limits: Mapping[str, float] | None = None
    slices: bool = False

    def __post_init__(self) -> None:
        if self.controls < 0 or self.seed < 0:
            raise WorkbenchError("the number of controls and the seed cannot be negative")
        check_limit(self.controls, CONTROLS, "controls")


def run_audit(
    store: Store, before: Side, after: Side, options: AuditOptions, invocation: Invocation
) -> Audit:
    """Compare two packs in the light of those that the store has seen tried, and record that there."""
    images = predict(before, after)
    trial = Trial(before.hashes, after.hashes, images.data.hash)
    audit = assess(images, options, earlier_packs(store, trial, images))
    images = audit.images
    controls, control_notes = run_controls(after.engine, images, options.controls, options.seed)
    if options.limits is not None:
        audit = replace(audit, gate=gate(audit, **options.limits), limits=options.limits)
    audit = replace(
        audit,
        controls=controls,
        baseline=run_baseline(after.engine, images),
        notes=[
            *audit.notes,
            *_alike_names(before.source.pack, before.engine),
            *control_notes,
            *([] if audit.by else [NO_GROUPS]),
        ],
        filters=_filters(invocation.reading.where, invocation.reading.map),
        next_step=next_step(audit, invocation, slices=options.slices) if after.source.ref else None,
        store=store.path,
    )
    version, summary = after.source.version, summarize(audit.to_json())
    others = [
        other for other in store.audits_of(audit.after.hash, version) if not is_same_audit(other, summary)
    ]
    try:
        with store.transaction():
            keep_trial(store, trial, images.collection)
            if version:
                store.record_audit(audit.to_json(), before.source.version, version)
    except WorkbenchError as error:  # A read-only store is no reason to withhold the result.
        audit = replace(audit, notes=[*audit.notes, f"This audit was not recorded: {error}"])
    return replace(audit, other_audits=others)


def assess(images: PerImage, options: AuditOptions, earlier_packs: int = 0) -> Audit:
    """All of an audit that follows from the predictions alone."""
    collection, names = images.collection, images.classes.names
    one_sided, edited = _one_sided(images), _edited_classes(images)
    edit = Edit(
        edited=frozenset(names[index] for index in edited),
        predictions_changed=int((images.before != images.after)[images.judged].sum()),
        removed={label.name: label.n for label in one_sided if label.only_in == "before"},
        added={label.name: label.n for label in one_sided if label.only_in == "after"},
        earlier_packs=earlier_packs,
        drops_classes=not images.classes.in_after.all(),
    )
    evidence = weigh(images, edit, options.seed)
    if evidence.spare.any() and evidence.repeats_decide:  # The tables must show what the verdict rests on.
        return assess(replace(images, repeated=evidence.spare), options, earlier_packs)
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
        cautions=[*_near_chance(rows, images.packs), *(cautions(rows) if edited else [])],
        notes=[*collection.notes, *images.notes, *_notes(images, evidence.repeats)],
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
        allowances=allowances_in(rows, options.allow_loss),
        edited_classes=[
            EditedClass(names[index], taken_before[index], taken_after[index]) for index in edited
        ],
        flows=_flows(images),
        one_sided=one_sided,
        classes_without_images=[n for n, kept, seen in zip(names, in_after, has_images) if kept and not seen],
        removed_classes=[name for name, kept in zip(names, in_after) if not kept],
        unaudited_groups=_unaudited_groups(images, rows),
        unaudited_classes=_unaudited_classes(images),
        skipped=collection.skipped,
        by=collection.by,
        cluster=collection.cluster.title if collection.cluster else None,
        seed=options.seed,
        before=Named(images.sides[0].label, pack_hash(images.packs[0])),
        after=Named(images.sides[1].label, pack_hash(images.packs[1])),
        data=images.data,
        model=images.models[1],
        model_before=images.models[0] if images.changes_model else None,
        precision=images.precision,
        images=images,
        evidence=evidence,
    )


def _filters(where: Sequence[str], renames: Sequence[str]) -> list[str]:
    return [
        *(f"where {without_folders(test)}" for test in where),
        *(f"map {without_folders(rule)}" for rule in renames),
    ]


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


def _alike_names(pack: Pack, engine: Engine) -> list[str]:
    """A note if the earlier side is bare class names, of which the model cannot tell some apart."""
    groups = indistinct_classes(pack, engine.model) if pack.is_baseline else []
    if not groups:
        return []
    names = listing([repr(name) for group in groups for name in group])
    return [f"The model cannot tell the bare names {names} apart, so those classes start from a tie."]


def guidance_notes(packs: Sequence[Pack], guided: Mask, collection: Collection) -> list[str]:
    """What to say of the images that guided these packs. `guided` are those among the data."""
    notes = []
    records = [record for pack in packs for record in pack.guided_by]
    if guided.any():
        purpose = "tuning" if any(record.tuned for record in records) else "edits"
        notes.append(
            f"Left out: {counted(int(guided.sum()), 'dev image')} that guided {purpose}. "
            "The figures are for the holdout."
        )
    if may_hide_guiding(collection, records):
        notes.append(UNTRACEABLE)
    elif not guided.any() and any(record.images for record in records):
        notes.append("Labelled images guided these packs, but none of those is in this data.")
    if any(record.holdout_opened for record in records):
        notes.append(HOLDOUT_OPENED)
    return notes


def _notes(images: PerImage, repeats: int) -> list[str]:
    notes = guidance_notes(images.packs, images.guided, images.collection)
    if images.repeated.any():
        rows = counted(int(images.repeated.sum()), "row")
        notes.append(f"Left out: {rows} that repeat a file, as they would have changed the verdict.")
    if repeats:
        notes.append(
            f"{counted(repeats, 'row repeats', 'rows repeat')} another's image; each counts as an image."
        )
    return notes
