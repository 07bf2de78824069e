"""A REF is `pack`, `pack@3`, `pack@tag`, `PATH` or `FORMAT:PATH`."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.formats import pack_of_dict, read_pack, split_source
from descriptor_store.history import Store, Version
from descriptor_store.history.versions import LATEST
from descriptor_store.pack import Pack, merged_records


@dataclass(frozen=True)
class Resolved:
    """A pack and where it came from. `label` is `pack@3`, or a file's name without its folders."""

    pack: Pack
    label: str
    version: Version | None = None
    file: Path | None = field(default=None, compare=False)
    # What names it on a command line. Blank for a pack that is only in memory.
    ref: str = field(default="", compare=False)


CLASS_NAMES = "class names"
Ref = str | Path | Pack | Resolved | Mapping[str, Any]


def resolve(ref: Ref, store: Store | None = None) -> Resolved:
    if isinstance(ref, Resolved):
        return ref
    if isinstance(ref, Mapping):
        ref = pack_of_dict(ref)
    if isinstance(ref, Pack):
        return Resolved(ref, "unsaved pack")
    format_name, path = split_source(ref)
    if isinstance(ref, str) and format_name is None and not set(ref) & set("/\\"):
        with nullcontext(store) if store else Store() as opened:
            is_file = os.path.isfile(ref)
            is_stored = opened.find(ref.partition("@")[0]) is not None
            if is_file and is_stored:
                as_pack = "rename the file" if "@" in ref else f"{ref}@{LATEST}"
                raise WorkbenchError(
                    f"{ref!r} is both a file and a pack: for the file ./{ref}, for the pack {as_pack}"
                )
            if is_stored or not (is_file or path.suffix[1:].isalpha()):
                return loaded(opened, stored_version(ref, opened))
    return Resolved(read_pack(ref), path.name, file=path.absolute(), ref=str(ref))


def class_names_of(source: Resolved) -> Resolved:
    return Resolved(source.pack.baseline(), CLASS_NAMES)


def loaded(store: Store, version: Version) -> Resolved:
    return Resolved(store.load(version), version.ref, version, ref=version.ref)


def with_seen(store: Store, source: Resolved) -> Resolved:
    """The pack with the dev records that wait for its next version, which any copy of it must carry."""
    seen = store.seen(source.version.pack) if source.version else ()
    records = merged_records([*source.pack.guided_by, *seen])
    return replace(source, pack=replace(source.pack, guided_by=records))


def stored_version(ref: str, store: Store) -> Version:
    """The version that `pack`, `pack@3` or `pack@tag` names."""
    name, at, which = ref.partition("@")
    if os.path.isfile(ref) and store.find(name) is None:
        raise WorkbenchError(f"{ref} is a file, which has no history; name a pack in the store")
    return store.version(name, which if at else LATEST)
