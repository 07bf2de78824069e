"""Properties of random runs of edits."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from descriptor_store import edits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.diff import diff_packs
from descriptor_store.history import Conflict, Store
from descriptor_store.history.blame import blame
from descriptor_store.history.merge import merge
from descriptor_store.pack_json import pack_hash
from tests.descriptor_store.packs import birds


def random_edit(rng, pack):
    """A changed pack. Every new text and name is unique."""
    while True:
        new = f"new {rng.getrandbits(40):x}"
        if not pack.classes:
            return edits.add_class(pack, new)
        cls = rng.choice(pack.classes)
        name, variant, index = cls.name, rng.choice(cls.variants).name, rng.randrange(3)
        function, *args = rng.choice(
            [
                *[(edits.add_descriptor, new)] * 4,
                *[(edits.edit_descriptor, index, new)] * 2,
                (edits.remove_descriptor, index),
                (edits.move_descriptor, index),
                (edits.set_weight, index, rng.random()),
                (edits.set_offset, rng.random()),
            ]
        )
        with suppress(WorkbenchError):
            if rng.random() < 0.7:
                changed = function(pack, name, *args, variant=variant)
            else:
                function, *args = rng.choice(
                    [
                        *[(edits.add_class, new)] * 2,
                        *[(edits.add_variant, name, new)] * 2,
                        (edits.rename_class, name, new),
                        (edits.remove_class, name),
                        (edits.rename_variant, name, variant, new),
                        (edits.remove_variant, name, variant),
                    ]
                )
                changed = function(pack, *args)
            if changed != pack:
                return changed


def after_edits(rng, pack, count):
    for _ in range(count):
        pack = random_edit(rng, pack)
    return pack


def contents(pack):
    variants = [v for cls in pack.classes for v in cls.variants]
    names = [*pack.class_names, *(v.name for v in variants if v.name)]
    return Counter(names + [d.text for v in variants for d in v.descriptors])


@pytest.mark.parametrize("seed", range(6))
def test_every_version_reads_back_as_it_was_saved(store, seed):
    rng, saved = random.Random(seed), {1: birds()}
    for _ in range(40):
        head, draw = store.head("birds"), rng.random()
        if draw < 0.1:
            number = rng.choice(list(saved))
            expected, version = saved[number], store.revert(store.version("birds", number))
        elif draw < 0.2 and head.number > 1:
            expected, version = saved[head.number - 1], store.undo(head)
        else:
            expected = random_edit(rng, saved[head.number])
            version = store.commit("birds", expected, "Edit", head)
        assert saved.setdefault(version.number, expected) == expected
    with Store() as fresh:
        assert {v.number: fresh.load(v) for v in fresh.log("birds")} == saved
        head = fresh.head("birds")
        for entry in blame(fresh, saved[head.number], head):
            assert entry.descriptor.text in contents(saved[entry.since.number])


def test_a_merge_keeps_what_either_side_added_and_drops_what_either_removed():
    merged_count = 0
    for seed in range(400):
        rng = random.Random(seed)
        base = after_edits(rng, birds(), 12)
        yours, theirs = (after_edits(rng, base, rng.randint(1, 3)) for _ in range(2))
        with suppress(Conflict):
            merged = set(contents(merge(base, yours, theirs, "theirs")))
            was, mine, other = (set(contents(pack)) for pack in (base, yours, theirs))
            assert merged == (mine & other) | ((mine | other) - was), seed
            merged_count += 1
    assert merged_count > 280


def test_a_diff_is_empty_exactly_when_the_content_is_the_same():
    for seed in range(200):
        rng = random.Random(seed)
        old = after_edits(rng, birds(), 8)
        new = after_edits(rng, old, rng.randrange(3))
        assert bool(diff_packs(old, new)) == (pack_hash(old) != pack_hash(new)), seed
