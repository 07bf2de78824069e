"""A before/after audit: two packs and labelled images in, findings out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from audits.compare.allowances import Allowed
from audits.compare.assessment import assess
from audits.compare.controls import run_baseline, run_controls
from audits.compare.findings import Audit
from audits.compare.gate import gate
from audits.compare.invocation import Invocation
from audits.compare.next_step import next_step
from audits.compare.notes import NO_GROUPS, alike_names
from audits.compare.predictions import Side, predict
from audits.compare.trials import earlier_packs, keep_trial
from audits.engine import Engine
from descriptor_store.audit_summaries import is_same_audit, summarize
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.limits import CONTROLS, check_limit
from descriptor_store.common.local_paths import without_folders
from descriptor_store.history import Store
from descriptor_store.history.data_sets import AuditedPair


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
    """Compare two packs in the light of those that the store has seen tried, and record that there.

    This settles the verdict. `with_controls` adds what cannot change it.
    """
    images = predict(before, after)
    trial = AuditedPair(before.hashes, after.hashes, images.data.hash)
    audit = assess(
        images,
        seed=options.seed,
        allow_loss=options.allow_loss,
        earlier_packs=earlier_packs(store, trial, images),
    )
    images = audit.images
    if options.limits is not None:
        audit = replace(audit, gate=gate(audit, **options.limits), limits=options.limits)
    audit = replace(
        audit,
        notes=[
            *audit.notes,
            *alike_names(before.source.pack, before.engine),
            *([] if audit.by else [NO_GROUPS]),
        ],
        filters=_filters(invocation.reading.where, invocation.reading.map),
        next_step=next_step(audit, invocation, slices=options.slices) if after.source.ref else None,
        store=store.path,
    )
    # A summary has no classes and no cells, of which there can be 100,000.
    document = replace(audit, classes=[], cells=[]).to_json()
    version, summary = after.source.version, summarize(document)
    others = [
        other for other in store.audits_of(audit.after.hash, version) if not is_same_audit(other, summary)
    ]
    try:
        with store.transaction():
            keep_trial(store, trial, images.collection)
            if version:
                store.record_audit(document, before.source.version, version)
    except WorkbenchError as error:  # A read-only store is no reason to withhold the result.
        audit = replace(audit, notes=[*audit.notes, f"This audit was not recorded: {error}"])
    return replace(audit, other_audits=others)


def with_controls(audit: Audit, engine: Engine, options: AuditOptions) -> Audit:
    """The audit with its random-text controls and its plain prompt, which may have much text to encode."""
    controls, notes = run_controls(engine, audit.images, options.controls, options.seed)
    baseline = run_baseline(engine, audit.images)
    return replace(audit, controls=controls, baseline=baseline, notes=[*audit.notes, *notes])


def _filters(where: Sequence[str], renames: Sequence[str]) -> list[str]:
    return [
        *(f"where {without_folders(test)}" for test in where),
        *(f"map {without_folders(rule)}" for rule in renames),
    ]
