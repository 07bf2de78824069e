"""Three-way merge of packs: changes to different things all land, and the rest is a conflict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from descriptor_store import pairing
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted, fold, listing
from descriptor_store.pack import Descriptor, Origin, Pack, PackClass, Variant

T = TypeVar("T")
Item = TypeVar("Item", PackClass, Variant, Descriptor)
_Keyed = dict[Hashable, Item]
_MOST_SHOWN = 10


@dataclass(frozen=True)
class Clash:
    """One thing that both sides changed, in words."""

    place: str
    was: str
    yours: str
    theirs: str


class Conflict(WorkbenchError):
    """The error for changes that cannot both be kept."""

    def __init__(self, clashes: Sequence[Clash], theirs: str, advice: str = "") -> None:
        self.clashes = tuple(clashes)
        lines = [f"your change conflicts with {theirs}, so nothing was saved"]
        for clash in clashes[:_MOST_SHOWN]:
            lines += [f"  {clash.place}", f"    was:    {clash.was}"]
            lines += [f"    yours:  {clash.yours}", f"    theirs: {clash.theirs}"]
        if len(clashes) > _MOST_SHOWN:
            lines.append(f"  and {counted(len(clashes) - _MOST_SHOWN, 'more conflict')}")
        super().__init__("\n".join([*lines, advice]).rstrip())


def merge(base: Pack, yours: Pack, theirs: Pack, their_label: str) -> Pack:
    """Both sides' changes to `base`, or a `Conflict` that lists every clash."""
    merger = _Merger()
    merged = merger.pack(base, yours, theirs)
    if clashes := merger.clashes or _crossed_moves(base, yours, theirs, merged):
        raise Conflict(clashes, their_label)
    return merged


def merged_value(clashes: list[Clash], place: str, base: T, yours: T, theirs: T) -> T:
    """The value of the side that changed it. If both did, differently, theirs, and `clashes` gains one."""
    if theirs == base:
        return yours
    if yours not in (base, theirs):
        clashes.append(Clash(place, repr(base), repr(yours), repr(theirs)))
    return theirs


def _crossed_moves(base: Pack, yours: Pack, theirs: Pack, merged: Pack) -> list[Clash]:
    """Descriptors that one side moved, and the other removed or moved elsewhere.

    Variant by variant, that looks like a removal on which both agree and an unrelated addition.
    """
    packs = (base, yours, theirs, merged)
    # Classes that no side edited are the same objects in all four.
    untouched = set.intersection(*({id(cls) for cls in pack.classes} for pack in packs))
    was, your, their, now = (_homes(pack, untouched) for pack in packs)
    clashes = []
    for key, homes in was.items():
        expected = max(len(your[key]) + len(their[key]) - 1, 0)
        if len(homes) == 1 and len(now[key]) > expected:
            sides = [listing(side[key]) or "removed" for side in (was, your, their)]
            clashes.append(Clash(f"descriptor {key[0]!r}", *sides))
    return clashes


def _homes(pack: Pack, untouched: set[int]) -> dict[tuple[str, Origin | None], list[str]]:
    """The variants that hold each descriptor, in words."""
    homes = defaultdict(list)
    for row in pack.rows():
        if id(row.cls) not in untouched:
            for descriptor in row.variant.descriptors:
                homes[descriptor.text, descriptor.origin].append(f"in {row.name!r}")
    return homes


@dataclass(frozen=True)
class _Level(Generic[Item]):
    """How to merge a list of classes, variants or descriptors."""

    noun: str
    pair: Callable[[Sequence[Item], Sequence[Item]], pairing.Pairs]
    blank: Callable[[Item], Item]  # The base of an item that both sides added.
    merge: Callable[[str, Item, Item, Item], Item]


class _Merger:
    """One merge and its clashes. After a clash it goes on with their side, so that all are found."""

    def __init__(self) -> None:
        self.clashes: list[Clash] = []

    def pack(self, base: Pack, yours: Pack, theirs: Pack) -> Pack:
        level = _Level("class", pairing.pair_classes, lambda cls: PackClass(cls.name), self.pack_class)
        return Pack(
            self.items("", level, base.classes, yours.classes, theirs.classes),
            self.value("the template", base.template, yours.template, theirs.template),
            self.value("the model", base.model, yours.model, theirs.model),
            self.value("normalising", base.normalize, yours.normalize, theirs.normalize),
            theirs.guided_by + yours.guided_by,
        )

    def pack_class(self, place: str, base: PackClass, yours: PackClass, theirs: PackClass) -> PackClass:
        level = _Level("variant", pairing.pair_variants, lambda v: Variant(v.name), self.variant)
        name = self.value(f"{place}: its name", base.name, yours.name, theirs.name)
        variants = self.items(f"{place}, ", level, base.variants, yours.variants, theirs.variants)
        former_names = (theirs if yours.former_names == base.former_names else yours).former_names
        return self.valid(place, lambda: PackClass(name, variants, former_names), base, yours, theirs)

    def variant(self, place: str, base: Variant, yours: Variant, theirs: Variant) -> Variant:
        level = _Level("descriptor", pairing.pair_descriptors, lambda d: Descriptor(d.text), self.descriptor)
        name = self.value(f"{place}: its name", base.name, yours.name, theirs.name)
        offset = self.value(f"{place}: its offset", base.offset, yours.offset, theirs.offset)
        descriptors = self.items(f"{place}, ", level, base.descriptors, yours.descriptors, theirs.descriptors)
        return self.valid(place, lambda: Variant(name, descriptors, offset), base, yours, theirs)

    def descriptor(self, place: str, base: Descriptor, yours: Descriptor, theirs: Descriptor) -> Descriptor:
        for one, other in ((yours, theirs), (theirs, yours)):
            # With no word in common it may be a removal and an addition, which the weight was not for.
            is_replaced = set(fold(one.text).split()).isdisjoint(fold(base.text).split())
            if is_replaced and other.text == base.text and other.weight != base.weight:
                self.clash(place, base, yours, theirs)
                return theirs
        is_theirs = theirs.text != base.text or (yours.text == base.text and theirs.origin != base.origin)
        return replace(
            theirs if is_theirs else yours,  # The origin goes with the text.
            text=self.value(place, base.text, yours.text, theirs.text),
            weight=self.value(f"{place}: its weight", base.weight, yours.weight, theirs.weight),
        )

    def value(self, place: str, base: T, yours: T, theirs: T) -> T:
        return merged_value(self.clashes, place, base, yours, theirs)

    def valid(self, place: str, build: Callable[[], Item], base: Item, yours: Item, theirs: Item) -> Item:
        """The built item, or a clash if two fine changes break a rule, as by leaving only weights of 0."""
        try:
            return build()
        except WorkbenchError as error:
            self.clash(f"{place}: {error}", base, yours, theirs)
            return theirs

    def clash(self, place: str, base: Item | None, yours: Item | None, theirs: Item | None) -> None:
        was = _shown(base) if base else "absent"
        sides = (_shown(side, base) if side else "removed" for side in (yours, theirs))
        self.clashes.append(Clash(place, was, *sides))

    def items(
        self,
        within: str,
        level: _Level[Item],
        base: Sequence[Item],
        yours: Sequence[Item],
        theirs: Sequence[Item],
    ) -> tuple[Item, ...]:
        if yours == base or theirs == base:
            return tuple(theirs if yours == base else yours)
        your_pairs, their_pairs = level.pair(base, yours), level.pair(base, theirs)
        your_items, their_items = _identified(yours, your_pairs), _identified(theirs, their_pairs)
        first, second = list(their_items), list(your_items)
        if pairing.is_reordered(your_pairs):
            first, second = second, first
            your_order = [key for key in your_items if key in their_items]
            their_order = [key for key in their_items if key in your_items]
            if your_order != their_order and pairing.is_reordered(their_pairs):
                orders = (listing([_label(item) for item in side], 20) for side in (base, yours, theirs))
                self.clashes.append(Clash(f"{within}the {level.noun} order", *orders))

        merged: _Keyed[Item] = {}
        for key in _interleaved(first, second):
            was = base[key] if isinstance(key, int) else None
            your, their = your_items.get(key), their_items.get(key)
            if was in (your, their) or your == their:
                item = your if their == was else their
            else:
                some = was or your or their
                assert some is not None
                place = f"{within}{level.noun} {_label(some)}"
                if your and their:
                    item = level.merge(place, was or level.blank(some), your, their)
                else:
                    item = their
                    self.clash(place, was, your, their)
            if item:
                merged[key] = item
        return self.distinct(within, level.noun, merged, your_items, their_items)

    def distinct(
        self, within: str, noun: str, merged: _Keyed[Item], yours: _Keyed[Item], theirs: _Keyed[Item]
    ) -> tuple[Item, ...]:
        """The merged items, or a clash if each side gave the same name or text to a different item."""

        def spelling(item: Item) -> str:
            return _label(item) if isinstance(item, Descriptor) else fold(item.name or "")

        your_counts, their_counts = (Counter(map(spelling, side.values())) for side in (yours, theirs))
        for label, count in Counter(map(spelling, merged.values())).items():
            if count > max(1, your_counts[label], their_counts[label]):
                your = next(item for item in yours.values() if spelling(item) == label)
                their = next(item for item in theirs.values() if spelling(item) == label)
                self.clash(f"{within}{noun} {_label(your)}: both sides made one", None, your, their)
                return tuple(theirs.values())
        return tuple(merged.values())


def _identified(items: Sequence[Item], pairs: pairing.Pairs) -> _Keyed[Item]:
    """Items by their position in the base or, if new, by their label and its count so far."""
    seen: Counter[str] = Counter()
    identified: _Keyed[Item] = {}
    for index, item in enumerate(items):
        if index in pairs:
            identified[pairs[index]] = item
        else:
            label = _label(item)
            seen[label] += 1
            identified[label, seen[label]] = item
    return identified


def _interleaved(first: list[Hashable], second: list[Hashable]) -> list[Hashable]:
    """The keys of `first` in order. Those that only `second` has go before what follows them there."""
    known = set(first)
    ahead_of: dict[Hashable, list[Hashable]] = {}
    waiting: list[Hashable] = []
    for key in second:
        if key in known:
            ahead_of[key], waiting = waiting, []
        else:
            waiting.append(key)
    return [each for key in first for each in [*ahead_of.get(key, []), key]] + waiting


def _label(item: PackClass | Variant | Descriptor) -> str:
    name = item.text if isinstance(item, Descriptor) else item.name
    return "(default)" if name is None else repr(name)


def _shown(item: PackClass | Variant | Descriptor, base: object = None) -> str:
    """An item in a line. What it does not share with `base` comes first, as the line is short."""
    if isinstance(item, Descriptor):
        return _label(item) + (f" with weight {item.weight:g}" if item.weight != 1 else "")
    old = set(_parts(base)) if isinstance(base, PackClass | Variant) else set()
    parts = sorted(_parts(item), key=lambda part: part in old)
    return f"{_label(item)} with {listing(parts) or 'no descriptors'}"


def _parts(item: PackClass | Variant) -> list[str]:
    if isinstance(item, Variant):
        descriptors = [_shown(descriptor) for descriptor in item.descriptors]
        return [*descriptors, f"offset {item.offset:g}"] if item.offset else descriptors
    names = [f"variant {_label(variant)}" for variant in item.variants[1:]]
    return [part for variant in item.variants for part in _parts(variant)] + names
