"""Edits, as pure functions from a pack to a pack. Classes that an edit does not touch keep their identity.

Names match whatever their case, spacing or underscores. A variant of None is the default one. A
descriptor is picked by its text or by its position in the variant, counted from 0.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import did_you_mean, fold, listing
from descriptor_store.origins import current_author, person
from descriptor_store.pack import Descriptor, Origin, Pack, PackClass, Variant
from descriptor_store.prompts import caption

T = TypeVar("T")
Which = str | int


class NoSuchDescriptor(WorkbenchError):
    """The error for a text that is not in the variant, perhaps because someone has just changed it."""


def add_class(pack: Pack, name: str) -> Pack:
    _check_free(name, pack.class_names, "class")
    return replace(pack, classes=(*pack.classes, PackClass(name.strip())))


def rename_class(pack: Pack, name: str, new_name: str) -> Pack:
    index = pack.class_index(name)
    cls, new_name = pack.classes[index], new_name.strip()
    _check_free(new_name, _without(pack.class_names, index), "class")
    _check_free(new_name, [v.name for v in cls.variants if v.name], f"variant of {cls.name!r} called")
    former_names = tuple(former for former in (*cls.former_names, cls.name) if former != new_name)
    # Or the class would go on being scored by its old name.
    variants = tuple(replace(v, name=caption(new_name)) if cls.is_caption(v) else v for v in cls.variants)
    return _with_class(pack, index, PackClass(new_name, variants, former_names))


def remove_class(pack: Pack, name: str) -> Pack:
    return replace(pack, classes=_without(pack.classes, pack.class_index(name)))


def add_variant(pack: Pack, class_name: str, name: str) -> Pack:
    index = pack.class_index(class_name)
    cls = pack.classes[index]
    _check_free(name, cls.variant_names, f"variant of {cls.name!r} called")
    return _with_class(pack, index, replace(cls, variants=(*cls.variants, Variant(name.strip()))))


def rename_variant(pack: Pack, class_name: str, name: str, new_name: str) -> Pack:
    place = _Slot(pack, class_name, name)
    if place.variant.name is None:
        raise WorkbenchError(
            f"the default variant goes by its class's name; rename the class {place.cls.name!r}"
        )
    others = _without(place.cls.variant_names, place.variant_index)
    _check_free(new_name, others, f"variant of {place.cls.name!r} called")
    return place.with_variant(replace(place.variant, name=new_name.strip()))


def remove_variant(pack: Pack, class_name: str, name: str) -> Pack:
    place = _Slot(pack, class_name, name)
    if place.variant.name is None:
        raise WorkbenchError(f"the default variant of {place.cls.name!r} can only go with its class")
    variants = _without(place.cls.variants, place.variant_index)
    return _with_class(pack, place.class_index, replace(place.cls, variants=variants))


def set_offset(pack: Pack, class_name: str, offset: float, *, variant: str | None = None) -> Pack:
    place = _Slot(pack, class_name, variant)
    return place.with_variant(replace(place.variant, offset=offset))


def ensure(pack: Pack, class_name: str, variant: str | None = None, *, refuse_typos: bool = False) -> Pack:
    """Add the class and the variant if they are missing."""
    if not _has(class_name, pack.class_names):
        if refuse_typos:
            _check_no_typo(class_name, pack.class_names, "class")
        pack = add_class(pack, class_name)
    names = pack.classes[pack.class_index(class_name)].variant_names
    if variant is not None and not _has(variant, names):
        if refuse_typos:
            _check_no_typo(variant, names, "variant")
        pack = add_variant(pack, class_name, variant)
    return pack


def add_descriptor(
    pack: Pack,
    class_name: str,
    text: str,
    *,
    variant: str | None = None,
    weight: float = 1.0,
    origin: Origin | None = None,
) -> Pack:
    """Append a descriptor to a variant that exists (see `ensure`). Its origin defaults to the user."""
    place = _Slot(pack, class_name, variant)
    place.check_new(text)
    return place.with_descriptors((*place.descriptors, Descriptor(text.strip(), weight, origin or person())))


def edit_descriptor(
    pack: Pack, class_name: str, which: Which, text: str, *, variant: str | None = None
) -> Pack:
    """Reword a descriptor. It keeps its place and weight, and becomes the user's work."""
    place = _Slot(pack, class_name, variant)
    index = place.index(which)
    old = place.descriptors[index]
    if text.strip() == old.text:
        return pack
    place.check_new(text)
    return place.with_descriptor(index, Descriptor(text.strip(), old.weight, person()))


def set_weight(
    pack: Pack, class_name: str, which: Which, weight: float, *, variant: str | None = None
) -> Pack:
    place = _Slot(pack, class_name, variant)
    index = place.index(which)
    return place.with_descriptor(index, replace(place.descriptors[index], weight=weight))


def mark_read(pack: Pack, class_name: str, which: Which, *, variant: str | None = None) -> Pack:
    """Record that the user has read and accepted a descriptor that `improve` added."""
    place = _Slot(pack, class_name, variant)
    index = place.index(which)
    old = place.descriptors[index]
    if old.origin is None or not old.origin.unread:
        return pack
    origin = replace(old.origin, by=current_author(), unread=False)
    return place.with_descriptor(index, replace(old, origin=origin))


def without_unread(pack: Pack, spared: Collection[tuple[str, str | None, str | None]] = ()) -> Pack:
    """Remove the unread descriptors, the variants that had no others, and a caption that alone remains.

    `spared` names a descriptor by its class, variant and text, or a whole variant with None for the text.
    """

    def cleared(cls: PackClass) -> Iterator[Variant]:
        for variant in cls.variants:
            place = cls.name, variant.name
            kept = tuple(d for d in variant.descriptors if not d.is_unread or (*place, d.text) in spared)
            if kept == variant.descriptors or ((*place, None) in spared and variant.name):
                yield variant
            elif kept and not any(d.weight for d in kept):
                yield variant  # It needs some descriptor with a weight.
            elif kept or variant.name is None:
                yield replace(variant, descriptors=kept)

    def cleared_class(cls: PackClass) -> PackClass:
        default, *named = cleared(cls)
        is_bare = not default.descriptors and all(map(cls.is_caption, named))
        kept = [variant for variant in named if not is_bare or (cls.name, variant.name, None) in spared]
        return replace(cls, variants=(default, *kept))

    return replace(pack, classes=tuple(map(cleared_class, pack.classes)))


def remove_descriptor(pack: Pack, class_name: str, which: Which, *, variant: str | None = None) -> Pack:
    place = _Slot(pack, class_name, variant)
    return place.with_descriptors(_without(place.descriptors, place.index(which)))


def move_descriptor(
    pack: Pack,
    class_name: str,
    which: Which,
    *,
    variant: str | None = None,
    to_class: str | None = None,
    to_variant: str | None = None,
    position: int | None = None,
) -> Pack:
    """Move a descriptor, with its weight and origin, to `position` (default: last) in `to_variant`."""
    source = _Slot(pack, class_name, variant)
    index = source.index(which)
    moved = source.descriptors[index]
    target = _Slot(pack, to_class or class_name, to_variant)
    if (target.class_index, target.variant_index) == (source.class_index, source.variant_index):
        others = _without(source.descriptors, index)
    else:
        target.check_new(moved.text)
        pack = source.with_descriptors(_without(source.descriptors, index))
        target = _Slot(pack, target.cls.name, to_variant)
        others = target.descriptors
    at = len(others) if position is None else max(position, 0)
    return target.with_descriptors((*others[:at], moved, *others[at:]))


def shift_descriptor(
    pack: Pack, class_name: str, which: Which, step: int, *, variant: str | None = None
) -> Pack:
    position = _Slot(pack, class_name, variant).index(which) + step
    return move_descriptor(pack, class_name, which, variant=variant, to_variant=variant, position=position)


def set_template(pack: Pack, template: str) -> Pack:
    return replace(pack, template=template)


def set_model(pack: Pack, model: str | None) -> Pack:
    return replace(pack, model=(model or "").strip() or None)


def set_normalize(pack: Pack, normalize: bool) -> Pack:
    return replace(pack, normalize=normalize)


class _Slot:
    """A variant's place in a pack. The `with_` methods return the whole pack, changed there."""

    def __init__(self, pack: Pack, class_name: str, variant: str | None) -> None:
        self.pack = pack
        self.class_index = pack.class_index(class_name)
        self.cls = pack.classes[self.class_index]
        self.variant_index = self.cls.variant_index(variant)
        self.variant = self.cls.variants[self.variant_index]
        self.descriptors = self.variant.descriptors
        self.name = self.variant.name or self.cls.name

    def with_variant(self, variant: Variant) -> Pack:
        variants = _with(self.cls.variants, self.variant_index, variant)
        return _with_class(self.pack, self.class_index, replace(self.cls, variants=variants))

    def with_descriptors(self, descriptors: tuple[Descriptor, ...]) -> Pack:
        return self.with_variant(replace(self.variant, descriptors=descriptors))

    def with_descriptor(self, index: int, descriptor: Descriptor) -> Pack:
        return self.with_descriptors(_with(self.descriptors, index, descriptor))

    def index(self, which: Which) -> int:
        texts = [descriptor.text for descriptor in self.descriptors]
        if isinstance(which, int):
            if not 0 <= which < len(texts):
                raise WorkbenchError(f"{self.name!r} has no descriptor number {which + 1}")
            return which
        if which in texts:
            return texts.index(which)
        alike = {text for text in texts if fold(text) == fold(which)}
        if len(alike) == 1:
            return texts.index(alike.pop())
        homes = [
            repr(variant.name or self.cls.name)
            for variant in self.cls.variants
            if variant is not self.variant and _has(which, (d.text for d in variant.descriptors))
        ]
        hint = f"; it is in the variant {listing(homes)}" if homes else did_you_mean(which, texts)
        raise NoSuchDescriptor(f"{self.name!r} has no descriptor {which!r}{hint}")

    def check_new(self, text: str) -> None:
        if any(descriptor.text == text.strip() for descriptor in self.descriptors):
            raise WorkbenchError(f"{self.name!r} already has {text!r}; to count it more, raise its weight")


def _has(name: str, names: Iterable[str]) -> bool:
    return fold(name) in map(fold, names)


def _check_free(name: str, names: Iterable[str], what: str) -> None:
    for other in names:
        if fold(other) == fold(name):
            raise WorkbenchError(f"there is already a {what} {other!r}")


def _check_no_typo(name: str, names: Iterable[str], what: str) -> None:
    words = fold(name).split()
    for other in names:
        # Shared words would make "Chinese wedding" a typo of "Japanese wedding"; digits tell names apart.
        other_words = fold(other).split()
        typed = "".join(word for word in words if word not in other_words)
        meant = "".join(word for word in other_words if word not in words)
        same_digits = re.findall(r"\d", typed) == re.findall(r"\d", meant)
        same_letters = sorted(typed) == sorted(meant)
        if same_digits and (same_letters or difflib.SequenceMatcher(None, typed, meant).ratio() >= 0.75):
            raise WorkbenchError(
                f"no {what} {name!r} (did you mean {other!r}?); --new adds it as a new {what}"
            )


def _with_class(pack: Pack, index: int, cls: PackClass) -> Pack:
    return replace(pack, classes=_with(pack.classes, index, cls))


def _with(items: Sequence[T], index: int, item: T) -> tuple[T, ...]:
    return (*items[:index], item, *items[index + 1 :])


def _without(items: Sequence[T], index: int) -> tuple[T, ...]:
    return (*items[:index], *items[index + 1 :])
