"""Writing a pack in any format, with the checks that keep the file true to it."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from audits.engine import Engine
from audits.engines import Engines
from audits.export import onnx_file, safetensors_file
from audits.export.metadata import metadata_of
from audits.models.backend import ModelChoice, find_model
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import LOCAL_MODEL, anchored_model, portable_model
from descriptor_store.common.outputs import Guard, Output
from descriptor_store.common.results import Result
from descriptor_store.common.text import listing
from descriptor_store.formats import writing
from descriptor_store.history import Store
from descriptor_store.history.blame import classes_ever_held
from descriptor_store.pack import Pack
from descriptor_store.pack_json import Document
from descriptor_store.refs import Resolved
from descriptor_store.sharing.carrying import as_file

_BINARY = {"safetensors": safetensors_file, "onnx": onnx_file}


@dataclass(frozen=True)
class Exported(Result):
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
    engines: Engines,
) -> Exported:
    """Write the file whole or not at all. Unless `lossy`, one that would predict differently is refused."""
    format_name = writing.format_for(path, format_name)
    if dataset and format_name != "clip-benchmark":
        raise WorkbenchError("--dataset is only for clip-benchmark files")
    if not source.pack.classes:
        raise WorkbenchError(f"{source.label} has no classes")
    version = source.version
    file = as_file(store, source)
    audits = list(file.audits)
    audited_model = audits[-1].get("model", {}) if audits else {}
    pack = replace(source.pack, model=_name_of(model) or source.pack.model or audited_model.get("name"))
    lost = writing.losses(pack, format_name)
    if writing.is_tuned(pack) and not _is_same_model(source.pack.model, pack.model):
        lost.append(f"the model that it was tuned for, {source.pack.model}")
    if lost and not lossy:
        raise WorkbenchError(
            f"as {format_name}, {source.label} would lose {listing(lost)}, and could predict differently; "
            "the pack, safetensors and onnx formats keep everything, or --lossy accepts the loss"
        )

    if binary := _BINARY.get(format_name):
        outputs = [Output(path, f"{format_name} export", binary.is_ours)]
        guard.check(*outputs)  # Before the wait for the model.
        engine = engines.named(model or pack.model)
        if audited_model and not (model or source.pack.model):
            _check_unchanged(engine, audited_model)
        files = {path: binary.render(pack, engine, metadata_of(pack, audits, engine.model))}
    else:
        name = version.pack if version else Path(source.label).stem
        files = writing.render(replace(file, pack=pack), format_name, path, dataset or name)
        outputs = writing.outputs(
            pack, files, format_name, partial(classes_ever_held, store, name) if version else None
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
    if format_name in writing.LOSSLESS:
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
