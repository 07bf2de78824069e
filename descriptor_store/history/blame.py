"""All that a pack's classes have ever held, and the version in which each descriptor entered its class."""

from collections.abc import Iterator
from dataclasses import dataclass

from descriptor_store.history.objects import new_classes
from descriptor_store.history.store import Store
from descriptor_store.history.versions import Version
from descriptor_store.pack import Descriptor, Origin, Pack, PackClass
from descriptor_store.pack_json import Document, class_from_document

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
    if version:
        numbered = {each.number: each for each in store.log(version.pack)}
        for number, document in _class_states(store, version.pack, version.number):
            cls = class_from_document(document)
            for variant in cls.variants:
                for d in variant.descriptors:
                    first.setdefault((cls.name, d.text, d.origin), numbered[number])

    def since(cls: PackClass, d: Descriptor) -> Version | None:
        found = (first.get((name, d.text, d.origin)) for name in (cls.name, *cls.former_names))
        return min(filter(None, found), key=lambda version: version.number, default=None)

    return [Blame(c.name, v.name, d, since(c, d)) for c in classes for v in c.variants for d in v.descriptors]


def classes_ever_held(store: Store, pack: str, up_to: int | None = None) -> list[Document]:
    return [document for _, document in _class_states(store, pack, up_to)]


def _class_states(store: Store, pack: str, up_to: int | None) -> Iterator[tuple[int, Document]]:
    """Every state that any class has had, once, with the number of the first version that had it."""
    query = "SELECT number, hash FROM versions WHERE pack = ? AND number <= coalesce(?, number)"
    with store.read() as db:
        roots = sorted(db.execute(query, (pack, up_to)))
    seen: set[str] = set()
    for start in range(0, len(roots), _VERSIONS_A_READ):
        with store.read() as db:
            batch = roots[start : start + _VERSIONS_A_READ]
            states = [(number, cls) for number, root in batch for cls in new_classes(db, root, seen)]
        yield from states
