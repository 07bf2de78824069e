"""What the API's functions have in common: their keywords, and turning those into an engine and data."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from audits.data import read_dataset
from audits.engine import Engine, model_for
from audits.holdout.collection import Collection
from audits.options import DataOptions
from descriptor_store.common.progress import Progress, silent
from descriptor_store.history import Store
from descriptor_store.pack import Pack
from descriptor_store.refs import resolve

Ref = str | Path | Pack


class Settings(TypedDict, total=False):
    """Keywords that every function here takes. Each defaults as its command-line option does."""

    model: str | None
    device: str | None
    precision: str | None
    decoder: str | None
    store: str | Path | None
    progress: Progress


def load_pack(ref: Ref, **settings: Unpack[Settings]) -> Pack:
    """A stored version (`pack`, `pack@3`, `pack@tag`), or the pack in a file."""
    with Store(settings.get("store")) as store:
        return resolve(ref, store).pack


def engine_for(packs: Sequence[Pack], settings: Settings) -> Engine:
    if unknown := settings.keys() - Settings.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    model = settings.get("model")
    return Engine(
        model_for(packs, model and str(model)),
        device=settings.get("device"),
        precision=settings.get("precision"),
        decoder=settings.get("decoder"),
        progress=settings.get("progress", silent),
    )


def collection_for(
    packs: Sequence[Pack],
    data: str | Path,
    by: str | Sequence[str],
    cluster: str | None,
    reading: DataOptions | None,
    settings: Settings,
) -> Collection:
    return Collection(read_dataset(data, reading), engine_for(packs, settings), as_columns(by), cluster)


def as_columns(by: str | Sequence[str]) -> Sequence[str]:
    return [by] if isinstance(by, str) else by


def as_paths(images: str | Path | Iterable[str | Path]) -> Iterable[str | Path]:
    return [images] if isinstance(images, str | Path) else images
