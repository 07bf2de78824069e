"""Exporting a pack. It is here, above the text formats, because `safetensors` needs the model."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from audits.engine import Engine
from audits.models.backend import ModelChoice, find_model
from audits.models.open_clip import open_clip_arguments
from descriptor_store import pack_json
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import LOCAL_MODEL, anchored_model, portable_model
from descriptor_store.common.outputs import Guard, Output
from descriptor_store.common.progress import Progress
from descriptor_store.common.text import listing
from descriptor_store.formats import writing
from descriptor_store.formats.native import audit_fields
from descriptor_store.history import Store
from descriptor_store.history.proposals import classes_ever_held
from descriptor_store.pack import Pack
from descriptor_store.pack_json import Document
from descriptor_store.refs import Resolved


@dataclass(frozen=True)
class Exported:
    """The files that an export wrote. `lost` is what a lossy one left out, and `notes` are for the user."""

    label: str
    format: str
    paths: list[Path]
    lost: list[str]
    notes: list[str]


def export_pack(
    store: Store,
    source: Resolved,
    path: Path,
    guard: Guard,
    *,
    format_name: str | None,
    lossy: bool,
    model: ModelChoice,
    dataset: str | None,
    progress: Progress,
) -> Exported:
    """Write the file whole or not at all. Unless `lossy`, one that would predict differently is refused."""
    format_name = writing.format_for(path, format_name)
    if not source.pack.classes:
        raise WorkbenchError(f"{source.label} has no classes")
    version = source.version
    audits = store.audits(version.pack).get(version.number, []) if version else []
    audited_model = audits[-1].get("model", {}) if audits else {}
    pack = replace(source.pack, model=_name_of(model) or source.pack.model or audited_model.get("name"))
    lost = writing.losses(pack, format_name)
    if writing.is_tuned(pack) and not _is_same_model(source.pack.model, pack.model):
        lost.append(f"the model that it was tuned for, {source.pack.model}")
    if lost and not lossy:
        raise WorkbenchError(
            f"as {format_name}, {source.label} would lose {listing(lost)}, and could predict differently; "
            "the pack and safetensors formats keep everything, or --lossy accepts the loss"
        )

    if format_name == "safetensors":
        engine = Engine(model or pack.model, progress=progress)
        if audited_model and not (model or source.pack.model):
            _check_unchanged(engine, audited_model)
        files = {path: _safetensors(pack, audits, engine)}
        outputs = [Output(path, "safetensors export", _is_our_safetensors)]
    else:
        name = version.pack if version else Path(source.label).stem
        files = writing.render(pack, format_name, path, audits, dataset or name)
        outputs = writing.outputs(
            files, format_name, lambda: classes_ever_held(store, name) if version else []
        )
    guard.check(*outputs)
    for output in reversed(outputs):  # The file that was asked for is replaced last.
        guard.write(output, files[output.path])
    return Exported(source.label, format_name, list(files), lost, _notes(pack, format_name, lost))


def _name_of(model: ModelChoice) -> str | None:
    if not model:
        return None
    return anchored_model(str(model)) if isinstance(model, str | Path) else model.name


def _is_same_model(one: str | None, other: str | None) -> bool:
    if not one or not other or portable_model(one) == portable_model(other):
        return True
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


def _check_unchanged(engine: Engine, audited: Document) -> None:
    """A model that is known only from an audit must still be the one that was audited."""
    name = audited["name"]
    is_missing = name.startswith(LOCAL_MODEL) and not Path(name.removeprefix(LOCAL_MODEL)).is_dir()
    if is_missing or engine.model.hash != audited["hash"]:
        raise WorkbenchError(f"the audited model, {name}, is not here or has changed; name it with --model")


def _is_our_safetensors(old: bytes) -> bool:
    return b'"pack_hash":' in old[8 : 8 + int.from_bytes(old[:8], "little")] and old[8:9] == b"{"


def _safetensors(pack: Pack, audits: list[Document], engine: Engine) -> bytes:
    from safetensors.numpy import save

    prototypes, model = engine.prototypes(pack), engine.model
    architecture, pretrained = open_clip_arguments(model.name)
    metadata = {
        "model": portable_model(model.name),
        "architecture": portable_model(architecture),
        "pretrained": pretrained,
        "model_hash": model.hash,
        "pack_hash": pack_json.pack_hash(pack),
        "classes": json.dumps(pack.class_names),
        "variants": json.dumps([row.name for row in pack.rows()]),
        "guided_by": json.dumps([*map(pack_json.dev_record_to_document, pack.guided_by)]),
    }
    with_this_model = [audit for audit in audits if audit.get("model", {}).get("hash") == model.hash]
    metadata |= {key: json.dumps(value) for key, value in audit_fields(with_this_model).items()}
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
