from functools import partial

import pytest

from descriptor_store import edits as e
from descriptor_store.history.merge import Conflict, merge
from tests.descriptor_store.packs import birds, texts

BASE = e.add_descriptor(e.add_variant(birds(), "owl", "barn owl"), "owl", "white", variant="barn owl")


def edit(function, *args, **options):
    return lambda pack: function(pack, *args, **options)


def add_class(name, text):
    return lambda pack: e.add_descriptor(e.add_class(pack, name), name, text)


reword = partial(edit, e.edit_descriptor, "hen")
remove = partial(edit, e.remove_descriptor, "hen")
move = partial(edit, e.move_descriptor, "hen")
weigh = partial(edit, e.set_weight, "hen")


@pytest.mark.parametrize(
    ("yours", "theirs"),
    [
        (reword(0, "a comb"), reword(1, "feathers")),
        (reword(0, "a comb"), weigh(0, 2)),
        (remove("a red comb"), reword("brown feathers", "feathers")),
        (edit(e.add_descriptor, "hen", "x"), edit(e.add_descriptor, "hen", "y")),
        (edit(e.add_descriptor, "hen", "x"), remove(2)),
        (edit(e.add_class, "emu"), edit(e.add_class, "kiwi")),
        (edit(e.rename_class, "hen", "chicken"), reword(0, "a comb")),
        (edit(e.rename_variant, "owl", "barn owl", "tyto"), edit(e.set_offset, "owl", 1, variant="barn owl")),
        (edit(e.move_descriptor, "hen", 2, position=0), reword(0, "a comb")),
        (edit(e.set_template, "{descriptor}"), edit(e.remove_class, "owl")),
        (move("a red comb", to_class="owl"), remove("brown feathers")),
    ],
)
def test_different_things_merge_as_if_done_in_turn(yours, theirs):
    assert merge(BASE, yours(BASE), theirs(BASE), "theirs") == yours(theirs(BASE))


def test_both_sides_may_add_the_same_class_or_text():
    assert texts(merge(BASE, add_class("emu", "x")(BASE), add_class("emu", "y")(BASE), ""), "emu") == [
        "y",
        "x",
    ]
    same = e.add_descriptor(BASE, "hen", "x")
    assert texts(merge(BASE, same, weigh(0, 2)(same), ""), "hen").count("x") == 1


@pytest.mark.parametrize(
    ("yours", "theirs", "shown"),
    [
        (reword(0, "a comb"), reword(0, "wattles"), ["'a comb'", "'wattles'"]),
        (reword(0, "a comb"), remove(0), ["'a comb'", "removed"]),
        (reword(0, "wattles"), weigh(0, 2), ["'wattles'", "weight 2"]),
        (weigh(0, 2), weigh(0, 3), ["2", "3"]),
        (move(0, to_class="owl"), remove(0), ["in 'owl'", "removed"]),
        (
            move(0, to_class="owl"),
            move(0, to_class="owl", to_variant="barn owl"),
            ["in 'owl'", "in 'barn owl'"],
        ),
        (edit(e.add_class, "Emu"), edit(e.add_class, "emu"), ["'Emu'", "'emu'"]),
        (
            edit(e.add_variant, "hen", "Bantam"),
            edit(e.add_variant, "hen", "bantam"),
            ["'Bantam'", "'bantam'"],
        ),
        (edit(e.add_descriptor, "hen", "new"), edit(e.remove_class, "hen"), ["'new'", "removed"]),
        (edit(e.rename_class, "hen", "a"), edit(e.rename_class, "hen", "b"), ["'a'", "'b'"]),
        (edit(e.rename_class, "hen", "emu"), add_class("emu", "tall"), ["red comb", "tall"]),
        (edit(e.set_model, "a"), edit(e.set_model, "b"), ["'a'", "'b'"]),
        (edit(e.set_weight, "owl", 0, 0), edit(e.set_weight, "owl", 1, 0), ["eyes' with", "face' with"]),
    ],
)
def test_a_conflict_shows_both_sides(yours, theirs, shown):
    for (one, other), (mine, their) in zip([(yours, theirs), (theirs, yours)], [shown, shown[::-1]]):
        with pytest.raises(Conflict) as caught:
            merge(BASE, one(BASE), other(BASE), "birds@9")
        [clash] = caught.value.clashes
        assert mine in clash.yours
        assert their in clash.theirs
