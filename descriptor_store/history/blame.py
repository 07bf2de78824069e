"""Each descriptor's origin, and the version in which it entered its class."""

from collections.abc import Iterator
from dataclasses import dataclass

from descriptor_store.history.objects import new_classes
from descriptor_store.history.store import Store
from descriptor_store.history.versions import Version
from descriptor_store.pack import Descriptor, Origin, Pack, PackClass
from descriptor_store.pack_json import class_from_document

_VERSIONS_A_READ = 200  # Writers wait while a read lasts.


@dataclass(frozen=True)
class Blame:
    """A descriptor and the version that brought it in. `since` is None for a pack that is not stored."""

    class_name: str
    variant: str | None
    descriptor: Descriptor
    since: Version | None


def blame(store: Store, pack: Pack, version: Version | None, class_name: str | None = None) -> list[Blame]:
    """Each descriptor's blame. A rewording makes one new; a new weight, a rename or a revert does not."""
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
    for start in range(0, len(versions), _VERSIONS_A_READ):
        with store.read() as db:
            batch = versions[start : start + _VERSIONS_A_READ]
            documents = [(version, cls) for version in batch for cls in new_classes(db, version.hash, seen)]
        yield from ((version, class_from_document(document)) for version, document in documents)
