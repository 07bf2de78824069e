"""Comparing two packs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from audits.audit import run_audit
from audits.findings import Audit
from audits.options import DataOptions
from descriptor_store.errors import WorkbenchError
from descriptor_store.history import Store
from descriptor_store.refs import resolve
from workbench.api.settings import Ref, Settings, collection_for


def audit(
    data: str | Path,
    after: Ref,
    before: Ref | None = None,
    *,
    by: str | Sequence[str] = (),
    cluster: str | None = None,
    controls: int = 3,
    seed: int = 0,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Audit:
    """Compare two packs on labelled images. An audit of a stored version is recorded with it."""
    with Store(settings.get("store")) as store:
        later = resolve(after, store)
        earlier = None if before is None else resolve(before, store)
        packs = [side.pack for side in (earlier, later) if side]
        collection = collection_for(packs, data, by, cluster, reading, settings)
        result = run_audit(collection, later, earlier, controls=controls, seed=seed)
        if later.version:
            try:
                store.record_audit(result.to_json(), earlier.version if earlier else None, later.version)
            except WorkbenchError as error:  # A read-only store is no reason to withhold the result.
                result = replace(result, notes=[*result.notes, f"This audit was not recorded: {error}"])
    return result
