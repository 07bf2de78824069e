"""Edits that name a descriptor by the text that their author last saw."""

from itertools import pairwise

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.edits import NoSuchDescriptor
from descriptor_store.history.merge import merge
from descriptor_store.history.store import Change, Store
from descriptor_store.history.versions import Version

_VERSIONS_BACK = 30


def edit_or_conflict(store: Store, name: str, change: Change, message: str) -> Version:
    """`store.edit`, but if a recent version changed that descriptor, raise a `Conflict` with both sides."""
    try:
        return store.edit(name, change, message)
    except NoSuchDescriptor:
        recent = store.log(name, _VERSIONS_BACK)
        for later, earlier in pairwise(recent):
            base = store.load(earlier)
            try:
                yours = change(base)
            except WorkbenchError:
                continue
            merge(base, yours, store.load(later), f"{later.ref} by {later.author}")
            break
        raise
