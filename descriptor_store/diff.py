"""What changed between two packs, by class, variant and descriptor. Origins are not compared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from descriptor_store import pairing
from descriptor_store.common.text import counted
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from descriptor_store.pack_json import Document

Kind = Literal["added", "removed", "changed"]
T = TypeVar("T")


@dataclass(frozen=True)
class DescriptorDiff:
    """`before` is None for an added descriptor and `after` for a removed one, as in the classes below."""

    before: Descriptor | None
    after: Descriptor | None

    @property
    def kind(self) -> Kind:
        return _kind(self.before, self.after)


@dataclass(frozen=True)
class VariantDiff:
    before: Variant | None
    after: Variant | None
    descriptors: tuple[DescriptorDiff, ...]
    reordered: bool = False

    @property
    def kind(self) -> Kind:
        return _kind(self.before, self.after)

    @property
    def name(self) -> str | None:
        return _latest(self.before, self.after).name

    @property
    def renamed_from(self) -> str | None:
        return self.before.name if self.before and self.before.name != self.name else None

    @property
    def offsets(self) -> tuple[float, float] | None:
        """The offset before and after, if they differ. A new variant starts from 0."""
        old = self.before.offset if self.before else 0.0
        return (old, self.after.offset) if self.after and self.after.offset != old else None


@dataclass(frozen=True)
class ClassDiff:
    before: PackClass | None
    after: PackClass | None
    variants: tuple[VariantDiff, ...]
    reordered: bool = False

    @property
    def kind(self) -> Kind:
        return _kind(self.before, self.after)

    @property
    def name(self) -> str:
        return _latest(self.before, self.after).name

    @property
    def renamed_from(self) -> str | None:
        return self.before.name if self.before and self.before.name != self.name else None


@dataclass(frozen=True)
class SettingDiff:
    name: str
    before: str | bool | None
    after: str | bool | None


@dataclass(frozen=True)
class PackDiff:
    """Only what differs. `reordered`, at each level, says that the kept items changed places."""

    settings: tuple[SettingDiff, ...]
    classes: tuple[ClassDiff, ...]
    reordered: bool = False

    def __bool__(self) -> bool:
        return bool(self.settings or self.classes or self.reordered)

    def summary(self) -> str:
        """Such as `1 variant added, 4 descriptors added, template changed`."""
        variants = [v for cls in self.classes for v in cls.variants]
        kinds: dict[tuple[str, str | None], list[str]] = {
            ("class", "classes"): [_shown_kind(cls) for cls in self.classes],
            ("variant", None): [_shown_kind(v) for v in variants if v.name],
            ("descriptor", None): [d.kind for v in variants for d in v.descriptors],
            ("offset", None): ["changed" for v in variants if v.offsets],
        }
        parts = [
            f"{counted(count, *noun)} {kind}"
            for noun, found in kinds.items()
            for kind in ("added", "removed", "renamed", "changed")
            if (count := found.count(kind))
        ]
        parts += [f"{setting.name} changed" for setting in self.settings]
        if self.reordered or any(c.reordered for c in self.classes) or any(v.reordered for v in variants):
            parts.append("order changed")
        return ", ".join(parts) or "no difference"

    def to_document(self) -> Document:
        return {
            "settings": [vars(setting) for setting in self.settings],
            "reordered": self.reordered,
            "classes": [
                _head(cls) | {"variants": [*map(_variant_document, cls.variants)]} for cls in self.classes
            ],
        }


def diff_packs(before: Pack, after: Pack) -> PackDiff:
    settings = tuple(
        SettingDiff(name, getattr(before, name), getattr(after, name))
        for name in ("template", "model", "normalize")
        if getattr(before, name) != getattr(after, name)
    )
    couples, reordered = _couples(before.classes, after.classes, pairing.pair_classes)
    return PackDiff(settings, tuple(filter(None, (_class_diff(*couple) for couple in couples))), reordered)


def _class_diff(before: PackClass | None, after: PackClass | None) -> ClassDiff | None:
    sides = before.variants if before else (), after.variants if after else ()
    couples, reordered = _couples(*sides, pairing.pair_variants)
    diff = ClassDiff(before, after, tuple(filter(None, (_variant_diff(*c) for c in couples))), reordered)
    return diff if diff.kind != "changed" or diff.variants or diff.renamed_from or reordered else None


def _variant_diff(before: Variant | None, after: Variant | None) -> VariantDiff | None:
    sides = before.descriptors if before else (), after.descriptors if after else ()
    couples, reordered = _couples(*sides, pairing.pair_descriptors)
    descriptors = tuple(DescriptorDiff(old, new) for old, new in couples if _scored(old) != _scored(new))
    diff = VariantDiff(before, after, descriptors, reordered)
    return (
        diff
        if diff.kind != "changed" or descriptors or diff.renamed_from or diff.offsets or reordered
        else None
    )


def _couples(
    before: Sequence[T], after: Sequence[T], pair: Callable[[Sequence[T], Sequence[T]], pairing.Pairs]
) -> tuple[Iterator[tuple[T | None, T | None]], bool]:
    """The items that differ, removed ones first, and whether the kept ones changed places."""
    pairs = pair(before, after)
    couples: list[tuple[T | None, T | None]] = [
        (before[old], None) for old in pairing.unpaired(before, pairs)
    ]
    couples += [(before[pairs[new]] if new in pairs else None, item) for new, item in enumerate(after)]
    return ((old, new) for old, new in couples if old is not new and old != new), pairing.is_reordered(pairs)


def _kind(before: object, after: object) -> Kind:
    return "added" if before is None else "removed" if after is None else "changed"


def _latest(before: T | None, after: T | None) -> T:
    latest = after or before
    assert latest is not None
    return latest


def _shown_kind(diff: ClassDiff | VariantDiff) -> str:
    """A class or variant counts only if it came, went or was renamed; other changes are its descriptors'."""
    return "renamed" if diff.renamed_from else "" if diff.kind == "changed" else diff.kind


def _scored(descriptor: Descriptor | None) -> Document | None:
    return {"text": descriptor.text, "weight": descriptor.weight} if descriptor else None


def _head(diff: ClassDiff | VariantDiff) -> Document:
    return {
        "name": diff.name,
        "change": diff.kind,
        "renamed_from": diff.renamed_from,
        "reordered": diff.reordered,
    }


def _variant_document(diff: VariantDiff) -> Document:
    return _head(diff) | {
        "offset": dict(zip(("before", "after"), diff.offsets)) if diff.offsets else None,
        "descriptors": [
            {"change": d.kind, "before": _scored(d.before), "after": _scored(d.after)}
            for d in diff.descriptors
        ],
    }
