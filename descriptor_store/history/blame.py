"""Each descriptor's origin, and the version in which it entered its class."""

from collections.abc import Iterator
from dataclasses import dataclass

from descriptor_store.history.objects import fetch
from descriptor_store.history.store import Store
from descriptor_store.history.versions import Version
from descriptor_store.pack import Descriptor, Origin, Pack, PackClass
from descriptor_store.pack_json import class_from_document

_VERSIONS_A_READ = 200  # Writers wait while a read lasts.


@dataclass(frozen=True)
class Blame:
    """`since` is None for a pack that is not in the store."""

    class_name: str
    variant: str | None
    descriptor: Descriptor
    since: Version | None


def blame(store: Store, pack: Pack, version: Version | None, class_name: str | None = None) -> list[Blame]:
    """A new weight, a rename or a revert does not make a descriptor new; a rewording does."""
    classes = pack.classes if class_name is None else (pack.classes[pack.class_index(class_name)],)
    first: dict[tuple[str, str, Origin | None], Version] = {}
    for seen_in, cls in _distinct_classes(store, version) if version else ():
        for variant in cls.variants:
            for d in variant.descriptors:
                first.setdefault((cls.name, d.text, d.origin), seen_in)

    def since(cls: PackClass, d: Descriptor) -> Version | None:
        found = (first.get((name, d.text, d.origin)) for name in (cls.name, *cls.former_names))
        return min(filter(None, found), key=lambda version: version.number, default=None)

    return [Blame(c.name, v.name, d, since(c, d)) for c in classes for v in c.variants for d in v.descriptors]


def _distinct_classes(store: Store, last: Version) -> Iterator[tuple[Version, PackClass]]:
    """Every state that any class has had up to `last`, once, with the first version that had it."""
    versions = [version for version in reversed(store.log(last.pack)) if version.number <= last.number]
    seen: set[str] = set()

    def unseen(keys: list[str]) -> list[str]:
        fresh = [key for key in keys if key not in seen]
        seen.update(fresh)
        return fresh

    for start in range(0, len(versions), _VERSIONS_A_READ):
        with store.read() as db:
            documents = [
                (version, fetch(db, key))
                for version in versions[start : start + _VERSIONS_A_READ]
                for run in unseen(fetch(db, version.hash)["runs"])
                for key in unseen(fetch(db, run))
            ]
        yield from ((version, class_from_document(document)) for version, document in documents)
