"""The text that a person took out of a pack."""

from collections import defaultdict
from typing import NamedTuple

from descriptor_store.authoring.similarity import wording
from descriptor_store.history import Store, Version
from descriptor_store.history.blame import classes_ever_held
from descriptor_store.pack import Origin, PackClass
from descriptor_store.pack_json import class_from_document


class Held(NamedTuple):
    """A descriptor that a class had, or its caption, which has no `origin`."""

    class_name: str
    variant: str | None
    text: str
    origin: Origin | None
    is_unread: bool


def removed_text(store: Store, version: Version) -> list[Held]:
    """What the classes once had and lack at this version, under the names that they have there.

    Unread text also goes with a revert, an undo or another fit, which is no judgement of it. Those change
    the class's fitted offset too, so such text counts only if it went while that offset stayed.
    """
    pack = store.load(version)
    today = pack.current_names()
    unread_by_fit: dict[tuple[str, float], dict[str, Held]] = defaultdict(dict)
    gone: dict[tuple[str, str], Held] = {}
    for document in classes_ever_held(store, version.pack, version.number):
        if name := today.get(document["name"]):
            cls = class_from_document(document)
            held, unread = _held(cls, name), unread_by_fit[name, cls.variants[0].offset]
            gone |= {(name, key): text for key, text in unread.items() if key not in held}
            gone |= {(name, key): text for key, text in held.items() if not text.is_unread}
            unread |= {key: text for key, text in held.items() if text.is_unread}
    present = {(cls.name, key) for cls in pack.classes for key in _held(cls, cls.name)}
    return [text for place, text in gone.items() if place not in present]


def _held(cls: PackClass, name: str) -> dict[str, Held]:
    """By wording. Nobody reads a caption, so it counts as unread."""
    held = [Held(name, v.name, d.text, d.origin, d.is_unread) for v in cls.variants for d in v.descriptors]
    held += [Held(name, v.name, cls.caption, None, True) for v in cls.variants if cls.is_caption(v)]
    return {wording(text.text): text for text in held}
