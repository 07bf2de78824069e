"""Each edit that a person can make, with the message that the log gives it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from descriptor_store import edits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import anchored_model
from descriptor_store.common.text import counted, fold, listing
from descriptor_store.history import Store, Version
from descriptor_store.history.merge import merge
from descriptor_store.pack import Pack, PackClass, Variant

_VERSIONS_BACK = 30


@dataclass(frozen=True)
class Place:
    """A descriptor in a pack or, without `text`, a variant. The default variant stands for its class."""

    class_name: str
    variant: str | None = None
    text: str | None = None
    # The descriptor's position in its variant, which tells repeats apart.
    index: int | None = None

    @property
    def title(self) -> str:
        return f"{self.class_name} / {self.variant}" if self.variant else self.class_name

    def variant_in(self, pack: Pack) -> Variant:
        cls = pack.classes[pack.class_index(self.class_name)]
        return cls.variants[cls.variant_index(self.variant)]

    def which(self, pack: Pack) -> edits.Which:
        """The descriptor's position if the pack still has its text there, else its text."""
        assert self.text is not None
        texts = dict(enumerate(descriptor.text for descriptor in self.variant_in(pack).descriptors))
        return self.index if self.index is not None and texts.get(self.index) == self.text else self.text


@dataclass(frozen=True)
class Change:
    """An edit that can be applied to any version. `result` is the place of what it makes or moves."""

    apply: Callable[[Pack], Pack]
    message: str
    result: Place | None = None


def save(store: Store, name: str, change: Change, *, create: bool = False) -> Version:
    """Apply a change to the latest version. If someone has just changed that descriptor, raise `Conflict`."""
    try:
        return store.edit(name, change.apply, change.message, create=create)
    except edits.NoSuchDescriptor:
        for later, earlier in pairwise(store.log(name, _VERSIONS_BACK)):
            base = store.load(earlier)
            try:
                yours = change.apply(base)
            except WorkbenchError:
                continue
            merge(base, yours, store.load(later), f"{later.ref} by {later.author}")
            break
        raise


def add(at: Place, texts: Sequence[str] = (), weight: float = 1.0, *, refuse_typos: bool = False) -> Change:
    """Add descriptors, and their class and variant if those are missing."""

    def apply(pack: Pack) -> Pack:
        pack = edits.ensure(pack, at.class_name, at.variant, refuse_typos=refuse_typos)
        for text in texts:
            pack = edits.add_descriptor(pack, at.class_name, text, variant=at.variant, weight=weight)
        return pack

    added = f"{listing([*map(repr, texts)])} to " if texts else ""
    result = Place(at.class_name, at.variant, texts[-1] if texts else None)
    return Change(apply, f"Add {added}{at.title}", result)


def add_new(at: Place) -> Change:
    """Add an empty class or variant, which must not exist yet."""

    def apply(pack: Pack) -> Pack:
        if at.variant is None:
            return edits.add_class(pack, at.class_name)
        return edits.add_variant(pack, at.class_name, at.variant)

    return replace(add(at), apply=apply)


def add_classes(names: Sequence[str]) -> Change:
    """Add those of the classes that the pack lacks."""

    def apply(pack: Pack) -> Pack:
        present = set(map(fold, pack.class_names))
        missing = [PackClass(name) for name in names if fold(name) not in present]
        return replace(pack, classes=(*pack.classes, *missing))

    return Change(apply, f"Add {counted(len(names), 'class', 'classes')}")


def edit(
    at: Place, *, text: str | None = None, weight: float | None = None, offset: float | None = None
) -> Change:
    """Reword a descriptor or set its weight, or set its variant's offset."""

    def apply(pack: Pack) -> Pack:
        if weight is not None:
            pack = edits.set_weight(pack, at.class_name, at.which(pack), weight, variant=at.variant)
        if text is not None:
            pack = edits.edit_descriptor(pack, at.class_name, at.which(pack), text, variant=at.variant)
        return pack if offset is None else edits.set_offset(pack, at.class_name, offset, variant=at.variant)

    values = {repr(at.text): text, f"the weight of {at.text!r}": weight, "the offset": offset}
    result = None if text is None else replace(at, text=text)
    return Change(apply, f"Change {_assignments(values)} in {at.title}", result)


def unread(pack: Pack) -> list[Place]:
    """The descriptors that `improve` added and that nobody has accepted or reworded since."""
    return [
        Place(cls.name, variant.name, descriptor.text, index)
        for cls in pack.classes
        for variant in cls.variants
        for index, descriptor in enumerate(variant.descriptors)
        if descriptor.is_unread
    ]


def mark_read(at: Place) -> Change:
    """Accept an unread descriptor as it is."""
    return Change(
        lambda pack: edits.mark_read(pack, at.class_name, at.which(pack), variant=at.variant),
        f"Accept {at.text!r} in {at.title}",
        at,
    )


def rename(at: Place, name: str) -> Change:
    """Rename a variant, or a class."""
    message, variant = f"Rename {at.title} to {name}", at.variant
    if variant is None:
        return Change(lambda pack: edits.rename_class(pack, at.class_name, name), message, Place(name))
    result = Place(at.class_name, name)
    return Change(lambda pack: edits.rename_variant(pack, at.class_name, variant, name), message, result)


def remove(at: Place) -> Change:
    """Remove a descriptor, a variant or a class."""
    if at.text is not None:
        return Change(
            lambda pack: edits.remove_descriptor(pack, at.class_name, at.which(pack), variant=at.variant),
            f"Remove {at.text!r} from {at.title}",
        )
    if (variant := at.variant) is not None:
        message = f"Remove the variant {at.title}"
        return Change(lambda pack: edits.remove_variant(pack, at.class_name, variant), message)
    return Change(lambda pack: edits.remove_class(pack, at.class_name), f"Remove the class {at.title}")


def remove_addition(pack: Pack, at: Place) -> Change:
    """Remove a descriptor. An added variant goes with its last one, or its bare name would go on scoring."""
    is_last = at.variant is not None and len(at.variant_in(pack).descriptors) == 1
    return remove(Place(at.class_name, at.variant) if is_last else at)


def move(at: Place, to: Place) -> Change:
    """Move a descriptor to the end of another variant."""

    def apply(pack: Pack) -> Pack:
        which = at.which(pack)
        return edits.move_descriptor(
            pack, at.class_name, which, variant=at.variant, to_class=to.class_name, to_variant=to.variant
        )

    return Change(apply, f"Move {at.text!r} from {at.title} to {to.title}", replace(to, text=at.text))


def shift(at: Place, step: int) -> Change:
    """Move a descriptor up (-1) or down (1) in its variant."""

    def apply(pack: Pack) -> Pack:
        return edits.shift_descriptor(pack, at.class_name, at.which(pack), step, variant=at.variant)

    direction = "up" if step < 0 else "down"
    return Change(apply, f"Move {at.text!r} {direction} in {at.title}", replace(at, index=None))


def configure(template: str | None = None, model: str | None = None, normalize: bool | None = None) -> Change:
    """Set those of a pack's settings that are not None. A blank model is no model."""

    def apply(pack: Pack) -> Pack:
        pack = pack if template is None else edits.set_template(pack, template)
        pack = pack if model is None else edits.set_model(pack, anchored_model(model))
        return pack if normalize is None else edits.set_normalize(pack, normalize)

    values = {"the template": template, "the model": model, "normalize": normalize}
    return Change(apply, f"Set {_assignments(values)}")


def _assignments(values: Mapping[str, object]) -> str:
    return listing([f"{what} to {value!r}" for what, value in values.items() if value is not None])
