"""Comparing two packs, and reporting on it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from audits.compare.audit import run_audit
from audits.compare.findings import Audit
from audits.compare.gate import gate as gate
from audits.holdout.collection import Collection
from audits.options import DataOptions
from audits.reports import report_format, save_report
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history import Store
from descriptor_store.refs import Resolved, resolve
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
    """Compare two packs on labelled images. Without `before`, compare with the bare class names."""
    with Store(settings.get("store")) as store:
        later = resolve(after, store)
        earlier = None if before is None else resolve(before, store)
        packs = [side.pack for side in (earlier, later) if side]
        collection = collection_for(packs, data, by, cluster, reading, settings)
        return audit_collection(store, collection, later, earlier, controls, seed)


def audit_collection(
    store: Store,
    collection: Collection,
    after: Resolved,
    before: Resolved | None,
    controls: int = 3,
    seed: int = 0,
) -> Audit:
    """Run an audit, and record it with the version that it is of, if that is a stored one."""
    result = run_audit(collection, after, before, controls=controls, seed=seed)
    if after.version:
        try:
            store.record_audit(result.to_json(), before.version if before else None, after.version)
        except WorkbenchError as error:  # A read-only store is no reason to withhold the result.
            return replace(result, notes=[*result.notes, f"This audit was not recorded: {error}"])
    return result


def report(
    result: Audit,
    path: str | Path,
    *,
    format: str | None = None,
    thumbnails: bool = False,
    open_holdout: bool = False,
    store: str | Path | None = None,
) -> bool:
    """Save an audit as `html`, `markdown` or `csv`; by default, as the file's name ends.

    Returns whether that laid open a holdout. Audits of a stored pack's later edits then mention it.
    """
    format = format or report_format(path)
    version = result.images.version
    with Store(store) as opened:
        if Path(path).expanduser().resolve() == opened.path.resolve():
            raise WorkbenchError(f"{path} is the store; choose another name for the report")
        save_report(result, path, thumbnails, format_name=format, open_holdout=open_holdout)
        if not (format == "csv" or (format == "html" and open_holdout)):
            return False
        records = [*result.images.packs[1].guided_by, *(opened.guidance(version.pack) if version else ())]
        if version:
            for record in records:
                opened.mark_guided(version.pack, replace(record, holdout_opened=True))
    return bool(records)
