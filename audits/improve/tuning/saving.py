"""Which pack may get a tuning, and saving it there."""

from dataclasses import dataclass

from audits.improve.tuning.selection import Tuning
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted
from descriptor_store.history import Store, Version
from descriptor_store.pack import Pack
from descriptor_store.refs import Resolved


@dataclass(frozen=True)
class Tuned:
    """A tuning and the `version` that holds it. `source` names the pack before, and `base` is its version."""

    source: str
    base: Version | None
    tuning: Tuning
    version: Version | None

    @property
    def pack(self) -> Pack:
        return self.tuning.pack


def check_target(store: Store, name: str, source: Resolved, overwrite: bool) -> None:
    """Refuse another pack, unless it is a copy of the source or an earlier tuning of it."""
    head = store.find(name)
    if head is None:
        store.check_new_name(name)
    elif not overwrite and not (source.version and source.version.pack == name):
        target = store.load(head)
        is_tuning = (
            any(r.tuned for r in target.guided_by) and target.all_prompts() == source.pack.all_prompts()
        )
        if not is_tuning and target.classes != source.pack.classes:
            raise WorkbenchError(
                f"there is already a pack {name!r}, and it differs from {source.label}; choose another name, "
                "or give --overwrite to make this its next version"
            )


def save_tuning(
    store: Store, name: str, source: Resolved, tuning: Tuning, message: str | None, overwrite: bool
) -> Version:
    """Save a tuning. Edits that the source's own pack has had meanwhile are merged in, unless `overwrite`."""
    images = counted(tuning.fitted.overall.n, "dev image")
    done = (
        f"Tune {source.label} on {images}" if tuning.changed else f"Keep {source.label} untuned on {images}"
    )
    with store.transaction():
        check_target(store, name, source, overwrite)
        return store.commit(name, tuning.pack, message or done, None if overwrite else source.version)
