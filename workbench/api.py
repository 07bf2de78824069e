"""The Python API, which the command line and the TUI call too. docs/python.md shows it in use."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from audits.audit import run_audit
from audits.classify import Prediction, classify_images
from audits.collection import Collection
from audits.datasets import read_dataset
from audits.engine import Engine, model_for
from audits.findings import Audit
from audits.options import DataOptions
from audits.prefill import Embedded, prefill
from descriptor_store.errors import WorkbenchError
from descriptor_store.history import Store
from descriptor_store.pack import Pack
from descriptor_store.progress import Progress, silent
from descriptor_store.refs import resolve

Ref = str | Path | Pack


class Settings(TypedDict, total=False):
    """Keywords that every function here takes. Each defaults as its command-line option does."""

    model: str | None
    device: str | None
    precision: str | None
    store: str | Path | None
    progress: Progress


def load_pack(ref: Ref, **settings: Unpack[Settings]) -> Pack:
    """A stored version (`pack`, `pack@3`, `pack@tag`), or the pack in a file."""
    with Store(settings.get("store")) as store:
        return resolve(ref, store).pack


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
        engine = _engine([side.pack for side in (earlier, later) if side], settings)
        collection = Collection(read_dataset(data, reading), engine, _columns(by), cluster)
        result = run_audit(collection, later, earlier, controls=controls, seed=seed)
        if later.version:
            try:
                store.record_audit(result.to_json(), earlier.version if earlier else None, later.version)
            except WorkbenchError as error:  # A read-only store is no reason to withhold the result.
                result = replace(result, notes=[*result.notes, f"This audit was not recorded: {error}"])
    return result


def classify(
    ref: Ref, images: str | Path | Iterable[str | Path], *, top: int = 1, **settings: Unpack[Settings]
) -> list[Prediction]:
    """A prediction for each image. A folder or a manifest stands for all of its images."""
    pack = load_pack(ref, **settings)
    return classify_images(_engine([pack], settings), pack, _paths(images), top)


def embed(data: str | Path, *, reading: DataOptions | None = None, **settings: Unpack[Settings]) -> Embedded:
    """Fill the cache, so that later audits of this data start at once."""
    return prefill(_engine([], settings), read_dataset(data, reading))


def _engine(packs: Sequence[Pack], settings: Settings) -> Engine:
    if unknown := settings.keys() - Settings.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    model = settings.get("model")
    return Engine(
        model_for(packs, model and str(model)),
        device=settings.get("device"),
        precision=settings.get("precision"),
        progress=settings.get("progress", silent),
    )


def _columns(by: str | Sequence[str]) -> Sequence[str]:
    return [by] if isinstance(by, str) else by


def _paths(images: str | Path | Iterable[str | Path]) -> Iterable[str | Path]:
    return [images] if isinstance(images, str | Path) else images
