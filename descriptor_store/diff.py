"""What changed between two packs, by class, variant and descriptor. Origins are not compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from descriptor_store import pairing
from descriptor_store.common.text import counted
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from descriptor_store.pack_json import Document

Kind = Literal["added", "removed", "changed"]
T = TypeVar("T")


@dataclass(frozen=True)
class _ItemDiff(Generic[T]):
    """An item on both sides. `before` is None if it was added, and `after` if it was removed."""

    before: T | None
    after: T | None

    @property
    def kind(self) -> Kind:
        if self.before is None:
            return "added"
        return "removed" if self.after is None else "changed"

    @property
    def latest(self) -> T:
        item = self.after or self.before
        assert item is not None
        return item


class DescriptorDiff(_ItemDiff[Descriptor]):
    """A descriptor that came, went, or has another text or weight."""


@dataclass(frozen=True)
class VariantDiff(_ItemDiff[Variant]):
    descriptors: tuple[DescriptorDiff, ...]
    reordered: bool = False

    @property
    def name(self) -> str | None:
        return self.latest.name

    @property
    def renamed_from(self) -> str | None:
        return self.before.name if self.before and self.before.name != self.name else None

    @property
    def offsets(self) -> tuple[float, float] | None:
        """The offset before and after, if they differ. A new variant starts from 0."""
        old = self.before.offset if self.before else 0.0
        return (old, self.after.offset) if self.after and self.after.offset != old else None


@dataclass(frozen=True)
class ClassDiff(_ItemDiff[PackClass]):
    variants: tuple[VariantDiff, ...]
    reordered: bool = False

    @property
    def name(self) -> str:
        return self.latest.name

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
    """What differs between two packs. At each level, `reordered` says that kept items changed places."""

    settings: tuple[SettingDiff, ...]
    classes: tuple[ClassDiff, ...]
    reordered: bool = False

    def __bool__(self) -> bool:
        return bool(self.settings or self.classes or self.reordered)

    def summary(self) -> str:
        """The changes in a line, such as `1 variant added, 4 descriptors added, template changed`."""
        variants = [v for cls in self.classes for v in cls.variants]
        parts = [
            *_counts([_outward_kind(cls) for cls in self.classes], "class", "classes"),
            *_counts([_outward_kind(v) for v in variants if v.name], "variant"),
            *_counts([d.kind for v in variants for d in v.descriptors], "descriptor"),
            *_counts(["changed" for v in variants if v.offsets], "offset"),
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
                _head(cls) | {"variants": [_variant_document(v) for v in cls.variants]}
                for cls in self.classes
            ],
        }


def diff_packs(before: Pack, after: Pack) -> PackDiff:
    settings = tuple(
        SettingDiff(name, getattr(before, name), getattr(after, name))
        for name in ("template", "model", "normalize")
        if getattr(before, name) != getattr(after, name)
    )
    couples, reordered = _couples(before.classes, after.classes, pairing.pair_classes)
    classes = tuple(diff for old, new in couples if (diff := _class_diff(old, new)))
    return PackDiff(settings, classes, reordered)


def _class_diff(before: PackClass | None, after: PackClass | None) -> ClassDiff | None:
    couples, reordered = _couples(
        before.variants if before else (), after.variants if after else (), pairing.pair_variants
    )
    variants = tuple(changed for old, new in couples if (changed := _variant_diff(old, new)))
    diff = ClassDiff(before, after, variants, reordered)
    return diff if _outward_kind(diff) or variants or reordered else None


def _variant_diff(before: Variant | None, after: Variant | None) -> VariantDiff | None:
    couples, reordered = _couples(
        before.descriptors if before else (), after.descriptors if after else (), pairing.pair_descriptors
    )
    descriptors = tuple(DescriptorDiff(old, new) for old, new in couples if _scored(old) != _scored(new))
    diff = VariantDiff(before, after, descriptors, reordered)
    return diff if _outward_kind(diff) or descriptors or diff.offsets or reordered else None


def _couples(
    before: Sequence[T], after: Sequence[T], pair: Callable[[Sequence[T], Sequence[T]], pairing.Pairs]
) -> tuple[list[tuple[T | None, T | None]], bool]:
    """The items that differ, removed ones first, and whether the kept ones changed places."""
    pairs = pair(before, after)
    removed = [(before[old], None) for old in pairing.unpaired(before, pairs)]
    present = [(before[pairs[new]] if new in pairs else None, item) for new, item in enumerate(after)]
    changed = [(old, new) for old, new in present if old is not new and old != new]
    return [*removed, *changed], pairing.is_reordered(pairs)


def _outward_kind(diff: ClassDiff | VariantDiff) -> str | None:
    """Whether a class or variant was added, removed or renamed. None if only its content changed."""
    if diff.renamed_from:
        return "renamed"
    return None if diff.kind == "changed" else diff.kind


def _counts(kinds: list[str | None], noun: str, plural: str | None = None) -> list[str]:
    order = ("added", "removed", "renamed", "changed")
    return [f"{counted(kinds.count(kind), noun, plural)} {kind}" for kind in order if kind in kinds]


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
