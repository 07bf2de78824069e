"""The edits that a key starts, and that wait for a line of text."""

from collections.abc import Callable
from dataclasses import dataclass

from descriptor_store import changes
from descriptor_store.changes import Change, Place
from descriptor_store.common.tables import parse_number
from descriptor_store.pack import Pack


@dataclass(frozen=True)
class TypedEdit:
    """An edit that waits for a line of text."""

    title: str
    initial: str
    edit: Callable[[str], Change]


def add_descriptor(at: Place) -> TypedEdit:
    title = f"New descriptor of {at.variant or at.class_name}"
    return TypedEdit(title, "", lambda text: changes.add(at, [text]))


def add_variant(at: Place) -> TypedEdit:
    title = f"New variant, such as Japanese {at.class_name}"
    return TypedEdit(title, "", lambda name: changes.add_new(Place(at.class_name, name)))


def add_class() -> TypedEdit:
    return TypedEdit("New class", "", lambda name: changes.add_new(Place(name)))


def reword(at: Place) -> TypedEdit:
    if at.text is not None:
        return TypedEdit("Edit the descriptor", at.text, lambda text: changes.edit(at, text=text))
    title = "Rename the variant" if at.variant else "Rename the class"
    return TypedEdit(title, at.variant or at.class_name, lambda name: changes.rename(at, name))


def reweigh(at: Place, pack: Pack) -> TypedEdit:
    """A descriptor's weight, or a variant's offset."""
    variant = at.variant_in(pack)
    if at.index is None:
        title, offset = "The variant's offset, such as -0.005", f"{variant.offset:g}"
        return TypedEdit(title, offset, lambda text: changes.edit(at, offset=parse_number(text, "offset")))
    title, weight = "The descriptor's weight", f"{variant.descriptors[at.index].weight:g}"
    return TypedEdit(title, weight, lambda text: changes.edit(at, weight=parse_number(text, "weight")))
