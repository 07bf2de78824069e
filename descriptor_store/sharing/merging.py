"""The three-way merge of descriptor files, which also serves as a git merge driver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from descriptor_store.audit_summaries import is_same_audit
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import read_bytes
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.outputs import Guard, Output
from descriptor_store.common.results import Result
from descriptor_store.common.text import counted, listing
from descriptor_store.diff import PackDiff, diff_packs
from descriptor_store.formats import flat, is_sheet, native, read_file, split_source, writing
from descriptor_store.formats.pack_file import PackFile
from descriptor_store.history.merge import merge
from descriptor_store.import_origins import as_imported, without_origins
from descriptor_store.pack import Pack, merged_records
from descriptor_store.pack_json import Document
from descriptor_store.sharing.annotated_sheets import AnnotatedSheet, merged_sheet
from descriptor_store.sharing.rejections import followed


@dataclass(frozen=True)
class Merged(Result):
    """A merged file. `difference` is what it has gained over ours."""

    path: Path
    format: str
    difference: PackDiff
    notes: list[str]


@dataclass(frozen=True)
class _File:
    path: Path
    content: bytes
    file: PackFile
    sheet: AnnotatedSheet | None = None


def merge_files(
    base: str | Path,
    ours: str | Path,
    theirs: str | Path,
    path: str | Path,
    *,
    store: Path,
    force: bool = False,
) -> Merged:
    """Write both sides' changes in the format of `ours`, which `path` may be; or raise `Conflict`."""
    output, our = expanded(path), _read(ours, None)
    if not our.file.pack.classes:
        raise WorkbenchError(f"{our.path}: the file is empty")
    was, their = _read(base, our), _read(theirs, our)
    if not their.file.pack.classes:
        raise WorkbenchError(f"{their.path}: the file is empty")
    was, our, their = _with_like_origins(was, our, their)

    pack = merge(was.file.pack, our.file.pack, their.file.pack, "theirs")
    if not pack.classes:
        raise WorkbenchError("between them the two sides remove every class, so nothing was saved")
    merged, notes = _with_records(pack, was.file, our.file, their.file)
    format_name = our.file.format
    data = native.write(merged) if format_name == "pack" else _as_plain_file(merged, was, our, their)
    if not our.sheet and their.sheet and their.sheet.has_notes:
        raise WorkbenchError(f"{their.path} has notes, for which {format_name} files have no place")

    others = [side.path for side in (was, their) if not side.path.samefile(our.path)]
    target = Output(output, "state of OURS", lambda old: old in (our.content, data))
    Guard([store, *others], force).write(target, data)
    return Merged(output, format_name, diff_packs(our.file.pack, pack), notes)


def _read(source: str | Path, our: _File | None) -> _File:
    """A side. Git gives an empty file as the base of one that both sides added."""
    named, path = split_source(source)
    with located(path):
        content = read_bytes(path, limits.DESCRIPTOR_FILE_BYTES)
        if not content.strip():
            return _File(path, content, PackFile(Pack(), format=our.file.format if our else "pack"))
        sheet = AnnotatedSheet(path, content) if is_sheet(named, path) else None
    if sheet:  # It states no settings, so it changes none.
        settings = our.file.pack if our else Pack()
        pack = replace(settings, classes=sheet.pack.classes, guided_by=())
        return _File(path, content, PackFile(pack, format="csv"), sheet)
    return _File(path, content, read_file(source))


def _with_like_origins(was: _File, our: _File, their: _File) -> list[_File]:
    """Only `pack` files have origins, and to lack them is no change to a descriptor."""

    def like_ours(side: _File) -> Pack:
        if our.file.format != "pack":
            return without_origins(side.file.pack)
        if side.file.format == "pack":
            return side.file.pack
        return as_imported(
            side.file.pack, side.path.name, (was if was.file.format == "pack" else our).file.pack
        )

    return [replace(side, file=replace(side.file, pack=like_ours(side))) for side in (was, our, their)]


def _with_records(pack: Pack, base: PackFile, ours: PackFile, theirs: PackFile) -> tuple[PackFile, list[str]]:
    """The merged pack with all dev records, the audits that still hold, and both sides' rejections."""
    records = merged_records(record for side in (base, ours, theirs) for record in side.pack.guided_by)
    was, our, their = (followed(side.rejections, side.pack, pack) for side in (base, ours, theirs))
    restored = set().union(
        *(was - now for now, side in ((our, ours), (their, theirs)) if side.format == "pack")
    )
    both = PackFile(
        replace(pack, guided_by=records),
        _distinct([*ours.audits, *theirs.audits]),
        frozenset((our | their) - restored),
        ours.lineage | theirs.lineage,
    )
    holding = replace(both, audits=_distinct([*both.audits, *base.audits])).audits_of(pack)
    return replace(both, audits=holding), both.notes_on_void_audits(holding, "the merged pack")


def _distinct(audits: Sequence[Document]) -> list[Document]:
    """Each audit once, the first first."""
    kept: list[Document] = []
    for audit in sorted(audits, key=lambda audit: audit.get("time", "")):
        if not any(is_same_audit(audit, other) for other in kept):
            kept.append(audit)
    return kept


def _as_plain_file(merged: PackFile, was: _File, our: _File, their: _File) -> bytes:
    """The pack in a format that holds less than `pack` files do, if that loses nothing."""
    pack, format_name = merged.pack, our.file.format
    if format_name == "clip-benchmark":
        raise WorkbenchError(f"{our.path}: clip-benchmark files cannot be merged; export it as a pack file")
    lost = writing.losses(pack, format_name)
    records = {"dev record": pack.guided_by, "audit": merged.audits, "rejection": merged.rejections}
    lost += [counted(len(found), noun) for noun, found in records.items() if found]
    if pack.model:
        lost.append(f"the model {pack.model}")
    if lost:
        raise WorkbenchError(
            f"as {format_name}, the merged pack would lose {listing(lost)}; give the pack file as OURS"
        )
    if our.sheet:
        return merged_sheet(pack, was.sheet, our.sheet, their.sheet or was.sheet)
    return flat.write(flat.fragments(pack))
