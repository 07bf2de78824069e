"""Working on dev images: what each descriptor is worth, what to add, and tuning."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from audits.holdout.dev import DevSet
from audits.improve.suggest import Suggested, suggest_edits
from audits.improve.tuning import Tuning, tune_pack
from audits.improve.worth import Appraisal, appraise
from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import silent
from descriptor_store.common.text import counted
from descriptor_store.history import Store, Version
from descriptor_store.history.versions import check_name
from descriptor_store.pack import Pack
from descriptor_store.providers import Provider, parse_provider
from descriptor_store.refs import Resolved, resolve
from workbench.api.settings import Ref, Settings, collection_for


@dataclass(frozen=True)
class Tuned:
    """`source` names the pack that was tuned, and `base` is its version if it is a stored one."""

    source: str
    base: Version | None
    tuning: Tuning
    version: Version | None

    @property
    def pack(self) -> Pack:
        return self.tuning.pack


def worth(
    ref: Ref,
    data: str | Path,
    *,
    by: str | Sequence[str] = (),
    only: str | None = None,
    cluster: str | None = None,
    salt: str | None = None,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Appraisal:
    """What leaving out each descriptor and variant does on dev, and which variants take whose images.

    `only` narrows it to one class. A stored pack's next version records that these images guided it.
    """
    with Store(settings.get("store")) as store:
        source = with_guidance(store, resolve(ref, store))
        if only is not None:
            source.pack.class_index(only)  # A typing mistake fails before the wait for the images.
        dev = DevSet(collection_for([source.pack], data, by, cluster, reading, settings), source.pack, salt)
        result = appraise(dev, source.pack, only)
        if source.version:
            store.mark_guided(source.version.pack, dev.record)
            return result
    unrecorded = (
        f"{source.label} is not in the store, so later audits cannot know that these images guided your "
        "edits. Import it first, and edit it there."
    )
    return replace(result, notes=[*result.notes, unrecorded])


def suggest(
    pack: str,
    data: str | Path,
    providers: str | Sequence[str | Provider],
    *,
    by: str | Sequence[str] = (),
    only: str | None = None,
    cells: int = 5,
    cluster: str | None = None,
    salt: str | None = None,
    hint: str | None = None,
    fresh: bool = False,
    cancel: threading.Event | None = None,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Suggested:
    """Ask LLMs about a stored pack's worst cells on dev, and queue their proposals with measured effects."""
    named = [providers] if isinstance(providers, str) else providers
    chosen = [parse_provider(own) if isinstance(own, str) else own for own in named]
    with Store(settings.get("store")) as store:
        head = store.head(pack)
        latest = with_guidance(store, Resolved(store.load(head), head.ref, head)).pack
        if only is not None:
            latest.class_index(only)
        dev = DevSet(collection_for([latest], data, by, cluster, reading, settings), latest, salt)
        progress = settings.get("progress", silent)
        return suggest_edits(
            store,
            pack,
            dev,
            chosen,
            cells=cells,
            only=only,
            hint=hint,
            fresh=fresh,
            progress=progress,
            cancel=cancel,
        )


def tune(
    ref: Ref,
    data: str | Path,
    save_as: str | None = None,
    *,
    by: str | Sequence[str] = (),
    cluster: str | None = None,
    salt: str | None = None,
    message: str | None = None,
    overwrite: bool = False,
    cancel: threading.Event | None = None,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Tuned:
    """Fit weights and offsets on dev, and save the result as the next version of the pack `save_as`."""
    with Store(settings.get("store")) as store:
        source = with_guidance(store, resolve(ref, store))
        if save_as is not None:
            _check_target(store, save_as, source, overwrite)
        dev = DevSet(collection_for([source.pack], data, by, cluster, reading, settings), source.pack, salt)
        tuning = tune_pack(dev, source.pack, progress=settings.get("progress", silent), cancel=cancel)
        if source.version:
            store.mark_guided(source.version.pack, dev.record)
        saved = None if save_as is None else save_tuning(store, save_as, source, tuning, message, overwrite)
        return Tuned(source.label, source.version, tuning, saved)


def save_tuning(
    store: Store,
    name: str,
    source: Resolved,
    tuning: Tuning,
    message: str | None = None,
    overwrite: bool = False,
) -> Version:
    """Edits that the source's own pack has had meanwhile are merged in, unless `overwrite`."""
    images = counted(tuning.fitted.overall.n, "dev image")
    done = (
        f"Tune {source.label} on {images}" if tuning.changed else f"Keep {source.label} untuned on {images}"
    )
    with store.transaction():
        _check_target(store, name, source, overwrite)
        return store.commit(name, tuning.pack, message or done, None if overwrite else source.version)


def with_guidance(store: Store, source: Resolved) -> Resolved:
    """The pack with the dev records that its next version will gain, so that their split is kept to."""
    waiting = store.guidance(source.version.pack) if source.version else []
    return replace(source, pack=replace(source.pack, guided_by=(*source.pack.guided_by, *waiting)))


def _check_target(store: Store, name: str, source: Resolved, overwrite: bool) -> None:
    """Another pack may get the result only if it is a copy of the source, or an earlier tuning of it."""
    check_name(name, "pack")
    head = store.find(name)
    if head is None or overwrite or (source.version and source.version.pack == name):
        return
    target = store.load(head)
    is_tuning = any(r.tuned for r in target.guided_by) and target.all_prompts() == source.pack.all_prompts()
    if not is_tuning and target.classes != source.pack.classes:
        raise WorkbenchError(
            f"there is already a pack {name!r}, and it differs from {source.label}; choose another name, "
            "or give --overwrite to make this its next version"
        )
