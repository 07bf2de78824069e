"""Which class, variant or descriptor of one version became which of another.

Each function maps positions in `after` to positions in `before`. What has no partner was added or removed.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from itertools import product

from descriptor_store.common.text import fold
from descriptor_store.pack import Descriptor, PackClass, Variant

Pairs = dict[int, int]
# Past this many changed texts in a row the list was rewritten, and comparing each with each is wasted.
_MOST_REWORDED = 50


def pair_classes(before: Sequence[PackClass], after: Sequence[PackClass]) -> Pairs:
    """Pair classes by name, following renames both ways, also if another class has since taken the name."""
    pairs = _renamed(before, after)
    for old, new in _renamed(after, before).items():
        if new not in pairs and old not in pairs.values():
            pairs[new] = old
    return _pair_equal([c.name for c in before], [c.name for c in after], pairs)


def _renamed(before: Sequence[PackClass], after: Sequence[PackClass]) -> Pairs:
    positions = {cls.name: index for index, cls in enumerate(before)}
    free = dict(positions)
    pairs = {}
    for new, cls in enumerate(after):
        known = before[positions[cls.name]].former_names if cls.name in positions else ()
        for name in reversed(cls.former_names):
            if name in free and name not in known:
                pairs[new] = free.pop(name)
                break
    return pairs


def pair_variants(before: Sequence[Variant], after: Sequence[Variant]) -> Pairs:
    """Pair variants by name. One under a new name is the same if it kept most of its descriptors."""
    pairs = _pair_equal([v.name for v in before], [v.name for v in after], {})
    gone = {old: {d.text for d in before[old].descriptors} for old in unpaired(before, pairs)}
    for new, variant in enumerate(after):
        if new not in pairs:
            texts = {d.text for d in variant.descriptors}
            old = next((old for old, had in gone.items() if _overlap(had, texts) > 0.5), None)
            if old is not None:
                pairs[new] = old
                del gone[old]
    return pairs


def pair_descriptors(before: Sequence[Descriptor], after: Sequence[Descriptor]) -> Pairs:
    """Pair descriptors by text. A new text that stands where an old one stood is its rewording."""
    pairs = _pair_equal([d.text for d in before], [d.text for d in after], {})
    kept = set(pairs.values())
    gone = _gaps(len(before), {old: old for old in kept})
    for anchor, added in _gaps(len(after), pairs).items():
        if max(len(gone[anchor]), len(added)) <= _MOST_REWORDED:
            for old, new in _likeliest_first(before, after, gone[anchor], added):
                if old not in kept and new not in pairs:
                    pairs[new] = old
                    kept.add(old)
    return pairs


def _gaps(count: int, pairs: Pairs) -> dict[int, list[int]]:
    """The unpaired positions, by the partner of the last paired one ahead of them, or -1."""
    gaps, anchor = defaultdict(list), -1
    for position in range(count):
        if position in pairs:
            anchor = pairs[position]
        else:
            gaps[anchor].append(position)
    return gaps


def _likeliest_first(
    before: Sequence[Descriptor], after: Sequence[Descriptor], olds: list[int], news: list[int]
) -> list[tuple[int, int]]:
    """Every pair of an old and a new position, ordered by shared words and then by place."""
    old_words = {old: set(fold(before[old].text).split()) for old in olds}
    new_words = {new: set(fold(after[new].text).split()) for new in news}
    least = 0.3 if len(olds) == len(news) else 0.0  # If as many came as went, a stray word does not count.
    likeness = {(old, new): _overlap(old_words[old], new_words[new]) for old, new in product(olds, news)}
    return sorted(likeness, key=lambda pair: max(least, likeness[pair]), reverse=True)


def unpaired(before: Sequence[object], pairs: Pairs) -> list[int]:
    kept = set(pairs.values())
    return [old for old in range(len(before)) if old not in kept]


def is_reordered(pairs: Pairs) -> bool:
    order = [pairs[new] for new in sorted(pairs)]
    return order != sorted(order)


def _pair_equal(before: Sequence[Hashable], after: Sequence[Hashable], pairs: Pairs) -> Pairs:
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for old in unpaired(before, pairs):
        waiting[before[old]].append(old)
    for new, key in enumerate(after):
        if new not in pairs and waiting.get(key):
            pairs[new] = waiting[key].popleft()
    return pairs


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1.0
