"""Exporting a pack. It is here, above the text formats, because `safetensors` needs the model."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from descriptor_store import pack_json, refs
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import check_outputs, write_bytes
from descriptor_store.common.local_paths import LOCAL_MODEL, anchored_model, portable_model
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.tables import WORKBOOK_SUFFIXES
from descriptor_store.common.text import listing
from descriptor_store.formats import READABLE, split_source, writing
from descriptor_store.formats.native import portable_audit
from descriptor_store.history import Store
from descriptor_store.pack import Pack
from descriptor_store.pack_json import Document

if TYPE_CHECKING:
    from audits.engine import Engine

FORMATS = (*READABLE, "safetensors")
_BY_SUFFIX = {".csv": "csv", ".safetensors": "safetensors"}


@dataclass(frozen=True)
class Exported:
    """`lost` is what a lossy export left out. `notes` are for the user to read."""

    label: str
    format: str
    paths: list[Path]
    lost: list[str]
    notes: list[str]


def export(
    ref: str | Path | Pack,
    path: str | Path,
    format_name: str | None = None,
    *,
    store: Store | None = None,
    lossy: bool = False,
    model: str | None = None,
    dataset: str | None = None,
    progress: Progress = silent,
) -> Exported:
    """Write the file whole or not at all. The format defaults to the one that the suffix names, else `pack`.

    Unless `lossy`, a file that would predict differently from the pack is refused.
    """
    if store is None:
        with Store() as opened:
            return export(
                ref,
                path,
                format_name,
                store=opened,
                lossy=lossy,
                model=model,
                dataset=dataset,
                progress=progress,
            )
    path = Path(path)
    format_name = format_name or _BY_SUFFIX.get(path.suffix.lower(), "pack")
    if format_name not in FORMATS:
        raise WorkbenchError(f"no format {format_name!r}; there are {listing(FORMATS, len(FORMATS))}")
    _check_target(path, store)
    if (suffix := path.suffix.lower()) in (".tsv", *WORKBOOK_SUFFIXES):
        raise WorkbenchError(f"no format writes {suffix} files; spreadsheets open {path.with_suffix('.csv')}")
    source = refs.resolve(ref, store)
    if not source.pack.classes:
        raise WorkbenchError(f"{source.label} has no classes")
    audit = store.audits(source.version.pack).get(source.version.number) if source.version else None
    own_model = source.pack.model or (audit or {}).get("model", {}).get("name")
    pack = replace(source.pack, model=anchored_model(model) if model else own_model)

    lost = writing.losses(pack, format_name)
    if writing.is_tuned(pack) and not _is_same_model(source.pack.model, pack.model):
        lost.append(f"the model that it was tuned for, {source.pack.model}")
    if lost and not lossy:
        raise WorkbenchError(
            f"as {format_name}, {source.label} would lose {listing(lost)}, and could predict differently; "
            "the pack and safetensors formats keep everything, or --lossy accepts the loss"
        )
    if format_name == "safetensors":
        audited_hash = (
            audit["model"]["hash"] if audit and own_model and not (model or source.pack.model) else None
        )
        files = {path: _safetensors(pack, audit, _engine(pack.model, audited_hash, progress))}
    else:
        name = source.version.pack if source.version else Path(source.label).stem
        files = writing.render(pack, format_name, path, audit, dataset or name)
    for target in files:
        _check_target(target, store)
    check_outputs(files, [] if source.version or isinstance(ref, Pack) else [split_source(ref)[1]])
    for target, data in reversed(files.items()):  # The file that was asked for is replaced last.
        write_bytes(target, data)
    return Exported(source.label, format_name, list(files), lost, _notes(pack, format_name, lost))


def _check_target(path: Path, store: Store) -> None:
    real, kept = os.path.realpath(path), os.path.realpath(store.path)
    both_exist = all(map(os.path.exists, (real, kept)))
    if real in (kept, f"{kept}-journal") or (both_exist and Path(real).samefile(kept)):
        raise WorkbenchError(f"{path} is the store itself; export to another file")
    if os.path.isdir(real):  # noqa: PTH112 (never raises)
        raise WorkbenchError(f"{path} is a folder; name a file in it")


def _is_same_model(one: str | None, other: str | None) -> bool:
    if not one or not other or portable_model(one) == portable_model(other):
        return True
    from audits.models.backend import find_model

    return find_model(one).hash == find_model(other).hash


def _notes(pack: Pack, format_name: str, lost: list[str]) -> list[str]:
    notes = [f"left out, as asked: {listing(lost)}"] if lost else []
    model = pack.model and portable_model(pack.model)
    if format_name in ("pack", "safetensors"):
        if model and model.startswith(LOCAL_MODEL):
            notes.append(f"the model is a local folder; the file names it {model}, without its path")
    elif not writing.is_tuned(pack):
        if model:
            notes.append(f"{format_name} files name no model; use this one with {model}")
        if pack.guided_by:
            notes.append(f"{format_name} files do not record which images guided the edits; pack files do")
    return notes


def _engine(model: str | None, audited_hash: str | None, progress: Progress) -> "Engine":
    """A model that is known only from an audit must still be the one that was audited."""
    from audits.engine import Engine

    engine = Engine(model, progress=progress)
    if model and audited_hash:
        is_missing = model.startswith(LOCAL_MODEL) and not Path(model.removeprefix(LOCAL_MODEL)).is_dir()
        if is_missing or engine.model.hash != audited_hash:
            raise WorkbenchError(
                f"the audited model, {model}, is not here or has changed; name it with --model"
            )
    return engine


def _safetensors(pack: Pack, audit: Document | None, engine: "Engine") -> bytes:
    from safetensors.numpy import save

    prototypes, model = engine.prototypes(pack), engine.model
    metadata = {
        "model": portable_model(model.name),
        "architecture": portable_model(model.architecture),
        "pretrained": model.pretrained or "",
        "model_hash": model.hash,
        "pack_hash": pack_json.pack_hash(pack),
        "classes": json.dumps(pack.class_names),
        "variants": json.dumps([v.name or cls.name for cls in pack.classes for v in cls.variants]),
        "guided_by": json.dumps([*map(pack_json.dev_record_to_document, pack.guided_by)]),
    }
    if audit and audit.get("model", {}).get("hash") == model.hash:
        metadata["audit"] = json.dumps(portable_audit(audit))
    tensors: dict[str, Any] = {
        "prototypes": prototypes.vectors,
        "offsets": prototypes.offsets,
        "row_class": prototypes.classes,
    }
    return _with_sorted_header(save(tensors, metadata))


def _with_sorted_header(data: bytes) -> bytes:
    """The library orders metadata at random, and one pack must always give the same bytes."""
    end = 8 + int.from_bytes(data[:8], "little")
    header = pack_json.canonical_json(json.loads(data[8:end]))
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + data[end:]
