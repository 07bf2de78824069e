"""Which pack may get a tuning, and saving it there."""

from dataclasses import dataclass, replace

from audits.improve.tuning.numbers import set_by_a_person
from audits.improve.tuning.selection import Tuning
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.results import Result
from descriptor_store.common.text import counted
from descriptor_store.edits import without_unread
from descriptor_store.history import Store, Version
from descriptor_store.pack import Pack
from descriptor_store.prompts import TEMPLATES
from descriptor_store.refs import Resolved
from descriptor_store.sharing.rejections import pass_on


@dataclass(frozen=True)
class Tuned(Result):
    """A tuning and the `version` that holds it. `source` names the pack before, and `base` is its version."""

    source: str
    base: Version | None
    tuning: Tuning
    version: Version | None

    @property
    def pack(self) -> Pack:
        return self.tuning.pack


def check_target(store: Store, name: str, source: Resolved, overwrite: bool) -> None:
    """Refuse another pack, unless it is a copy of the source, or was made from it with no person's help."""
    head = store.find(name)
    if head is None:
        store.check_new_name(name)
    elif not overwrite and not (source.version and source.version.pack == name):
        target = store.load(head)
        if target.classes != source.pack.classes and not _was_fitted_from(target, source.pack):
            raise WorkbenchError(
                f"there is already a pack {name!r}, and it differs from {source.label}; choose another name, "
                "or give --overwrite to make this its next version"
            )


def _was_fitted_from(target: Pack, source: Pack) -> bool:
    def prompts(pack: Pack) -> list[str]:
        return replace(without_unread(pack), template=source.template).all_prompts()

    return (
        any(record.tuned for record in target.guided_by)
        and target.template in (source.template, *TEMPLATES)
        and prompts(target) == prompts(source)
        and set_by_a_person(target) <= set_by_a_person(source)
    )


def save_tuning(
    store: Store, name: str, source: Resolved, pack: Pack, message: str, overwrite: bool
) -> Version:
    """Save a fitted pack. Edits made to the source's pack meanwhile are merged in, unless `overwrite`."""
    with store.transaction():
        check_target(store, name, source, overwrite)
        saved = store.commit(name, pack, message, None if overwrite else source.version)
        if source.version and source.version.pack != name:
            pass_on(store, source.version, saved)
    return saved


def log_message(verb: str, source: Resolved, tuning: Tuning) -> str:
    images = counted(tuning.fitted.overall.n, "dev image")
    if not tuning.changed:
        return f"Keep {source.label} untuned on {images}"
    return f"{verb} {source.label} on {images}" + (", unprotected" if tuning.record.unprotected else "")
