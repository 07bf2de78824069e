import random
from contextlib import suppress
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from audits.engine import Engine
from audits.holdout.dev import DevSet
from descriptor_store import edits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from tests.synthetic import MadeUpModel, World, collection_of, direction

WORDS = ["red", "round", "tall", "wet", "soft", "old"]
WIDTH = 4


def exact_dev(pack):
    """Small whole numbers over 4, so that sums are exact and different rows often tie."""
    engine = Engine(MadeUpModel(WIDTH, lambda text: np.round(2 * direction(text, WIDTH)) / 4), device="cpu")
    engine.check_classes = lambda pack: None  # Whole classes may tie here too.
    rng = np.random.default_rng(0)
    labels = rng.choice(["a", "b", "c", "d", "['a', 'c']"], 300)
    vectors = rng.integers(-1, 2, (300, WIDTH)) / 4
    return DevSet(
        engine, collection_of(engine, vectors, ["g"], label=labels, g=rng.choice(["x", "y", ""], 300)), pack
    )


def random_edit(rng, pack):
    cls = rng.choice(pack.classes)
    name, variant = cls.name, rng.choice(cls.variants).name
    fresh = f"n{rng.randrange(1000)}"
    choices = [
        lambda: edits.add_descriptor(pack, name, rng.choice(WORDS), variant=variant),
        lambda: edits.remove_descriptor(pack, name, rng.choice(WORDS), variant=variant),
        lambda: edits.set_weight(pack, name, rng.choice(WORDS), rng.choice([0, 1, 3]), variant=variant),
        lambda: edits.set_offset(pack, name, rng.choice([0, 0.0625, -0.0625]), variant=variant),
        lambda: edits.add_descriptor(
            edits.add_variant(pack, name, fresh), name, rng.choice(WORDS), variant=fresh
        ),
        lambda: edits.remove_variant(pack, name, variant or name),
        lambda: edits.rename_class(pack, name, fresh),
        lambda: edits.add_class(pack, fresh),
        lambda: edits.remove_class(pack, name) if len(pack.classes) > 2 else pack,
        lambda: replace(pack, classes=tuple(rng.sample(pack.classes, len(pack.classes)))),
        lambda: edits.set_template(pack, rng.choice(["{descriptor}"] * 3 + ["{name}, {clause}"])),
    ]
    with suppress(WorkbenchError):
        return rng.choice(choices)()
    return pack


@pytest.mark.parametrize("seed", range(12))
def test_any_run_of_edits_gives_the_figures_of_a_full_rescoring(seed):
    rng = random.Random(seed)
    classes = (PackClass(name, (Variant(None, (Descriptor(rng.choice(WORDS)),)),)) for name in "abcd")
    pack = Pack(tuple(classes), template="{descriptor}")
    dev = exact_dev(pack)
    first = scored = dev.score(pack)
    for _ in range(60):
        pack = random_edit(rng, pack)
        scored, full = dev.score(pack, scored), dev.score(pack)
        for ours, theirs in zip(scored.winners, full.winners):
            np.testing.assert_array_equal(ours, theirs)
        figures, afresh = dev.figures(first, scored), exact_dev(first.pack).figures(first, full)
        assert (figures.overall, figures.groups, figures.classes) == (
            afresh.overall,
            afresh.groups,
            afresh.classes,
        )


def test_an_edit_encodes_only_its_own_class():
    world = World()
    dev = DevSet(world.engine, world.collection(), world.pack)
    scored = dev.score(world.pack)
    with mock.patch.object(dev.engine, "embed_prompts", wraps=dev.engine.embed_prompts) as embed:
        dev.score(edits.add_descriptor(world.pack, "c3", "stripes"), scored)
    asked = [prompt for call in embed.call_args_list for prompt in call.args[0]]
    assert "c3, which has stripes" in asked
    assert all("c3" in prompt for prompt in asked)


def test_an_edit_that_makes_two_classes_alike_is_not_scored():
    world = World(variants=1)
    dev = DevSet(world.engine, world.collection(), world.pack)
    alike = replace(world.pack, classes=(*world.pack.classes, replace(world.pack.classes[0], name="C0")))
    with pytest.raises(WorkbenchError, match="cannot tell them apart"):
        dev.score(alike, dev.score(world.pack))


def test_an_edit_that_leaves_no_class_is_not_scored():
    world = World()
    dev = DevSet(world.engine, world.collection(), world.pack)
    with pytest.raises(WorkbenchError, match="no classes"):
        dev.score(replace(world.pack, classes=()), dev.score(world.pack))


def test_figures_follow_a_rename_and_name_who_lost():
    world = World()
    dev = DevSet(world.engine, world.collection(), world.pack)
    greedy = edits.set_offset(edits.rename_class(world.pack, "c0", "zero"), "zero", 1)
    figures = dev.figures(dev.score(world.pack), dev.score(greedy))
    assert figures.overall.correct_before == world.right(world.pack)[dev.rows].sum()
    assert figures.overall.correct_after == (world.labels[dev.rows] == 0).sum()
    assert {row.name for row in figures.losers} == {"c1", "c2", "c3", "c4"}
    assert figures.class_gaps["zero"] == 0


def test_mistakes_hold_every_wrong_dev_image_once():
    world = World()
    dev = DevSet(world.engine, world.collection(), world.pack)
    mistakes = dev.mistakes(dev.score(world.pack))
    listed = sorted(row for mistake in mistakes for row in mistake.rows)
    assert listed == np.flatnonzero(dev.mask & ~world.right(world.pack)).tolist() != []
    assert all(f"c{world.labels[row]}" == m.label != m.taken_by for m in mistakes for row in m.rows)
