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
    """Follows renames forwards and backwards, also when another class has since taken the old name."""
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
    """A variant under a new name is the same one if it kept most of its descriptors."""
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
    """Equal texts pair first. A new text that stands where an old one stood is its rewording."""
    pairs = _pair_equal([d.text for d in before], [d.text for d in after], {})
    kept = set(pairs.values())
    gaps: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    anchor = -1
    for old in range(len(before)):
        if old in kept:
            anchor = old
        else:
            gaps[anchor][0].append(old)
    anchor = -1
    for new in range(len(after)):
        if new in pairs:
            anchor = pairs[new]
        else:
            gaps[anchor][1].append(new)
    for olds, news in gaps.values():
        if max(len(olds), len(news)) <= _MOST_REWORDED:
            for old, new in _likeliest_first(before, after, olds, news):
                if old not in kept and new not in pairs:
                    pairs[new] = old
                    kept.add(old)
    return pairs


def _likeliest_first(
    before: Sequence[Descriptor], after: Sequence[Descriptor], olds: list[int], news: list[int]
) -> list[tuple[int, int]]:
    """By shared words, then by place. If as many came as went, a stray shared word does not outrank place."""
    old_words = {old: set(fold(before[old].text).split()) for old in olds}
    new_words = {new: set(fold(after[new].text).split()) for new in news}
    least = 0.3 if len(olds) == len(news) else 0.0
    return sorted(product(olds, news), key=lambda p: -max(least, _overlap(old_words[p[0]], new_words[p[1]])))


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
