from types import SimpleNamespace

import numpy as np
import pytest

from audits.engine import Engine
from audits.holdout.dev import DevSet
from audits.improve.loop.additions import pruned
from audits.improve.tuning.fitting import Objective
from audits.improve.tuning.protection import Protection
from audits.improve.tuning.selection import lesson_of
from descriptor_store.pack import Pack, PackClass, Variant
from tests.synthetic import MadeUpModel, collection_of, direction, unit


def shift(monkeypatch, before, after, classes=10):
    """The logits by which a class rises, given its margins on 100 images. The five nearest stand in."""
    others = [-20] * (100 - len(before))
    monkeypatch.setattr(Protection, "_margins", lambda _, margins: np.array([*margins, *others])[:, None])
    engine = SimpleNamespace(model=SimpleNamespace(logit_scale=100))
    lesson = SimpleNamespace(engine=engine, protected=np.array([True]), vectors=range(100), start=before)
    lesson.seen, lesson.scarce = np.ones(classes, bool), np.array([False])
    lesson.guarded, lesson.protected_fit = lesson.protected, None
    return Protection(lesson)._shifts(after)[0]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([0, 0, 0, 0, 0], [-1, -1, -1, -1, -1], 1),  # An even loss is made up.
        ([0, 0, 0, 0, 0], [0, 0, 0, -2.5, -2.5], 1.6),  # A close class gets a little more for an uneven one.
        ([-4, -4, -4, -4, -4], [1, -5, -5, -5, -6], 0),  # A distant one that took nothing stays level.
        ([1, -5, -5, -5, -6], [1, -5, -5, -5, -6], -1.5),  # One that took an image gives it back,
        ([4, -8, -8, -8, -8], [4, -8, -8, -8, -8], -2),  # and sinks only so far.
        ([1, -4, -4, -4, -4], [1, -4, -4, -4, -4], 0),  # One that is not far enough keeps it.
    ],
)
def test_a_close_class_gets_care_and_a_distant_one_gives_slack(monkeypatch, before, after, expected):
    assert shift(monkeypatch, before, after) == pytest.approx(expected)


def test_care_stops_at_a_class_that_takes_many_images_anyway(monkeypatch):
    assert shift(monkeypatch, [0] * 20, [0, 0, 0, -2.5, -2.5, *[0] * 15]) == pytest.approx(0.5)


def test_among_many_classes_one_close_rival_makes_a_class_close(monkeypatch):
    margins = [1, -6, -6, -6, -6]
    assert shift(monkeypatch, margins, margins) < -1 and shift(monkeypatch, margins, margins, classes=50) == 0


def test_a_close_class_rises_by_what_the_average_image_loses(monkeypatch):
    assert shift(monkeypatch, [0] * 5 + [-3] * 95, [0] * 5 + [-3.4] * 95) == pytest.approx(0.38)


@pytest.mark.parametrize(("likeness", "expected"), [(0.9, {1}), (0.2, set())])
def test_a_variant_that_wins_some_stand_ins_by_far_intrudes_on_a_close_class(likeness, expected, monkeypatch):
    """The axes are cat, dog, fox and stripes. Half of the cats that are nearest to a fox have stripes."""
    meanings = {"cat": [1, 0, 0, 0], "dog": [0, 1, 0, 0], "fox": [0, 0, 1, 0]}
    meanings |= {"striped cat": [1, 0, 0, 1], "barking dog": [0, 1.2, 0, 0]}
    looks = [[1, 0, likeness, 0], [1, 0, likeness, 1], *[[1, 0, 0, 0]] * 4, *[[0, 1, 0, 0]] * 6] * 25

    def vector(axes, noise=0):
        return unit(np.array([1, *0.2 * np.array(axes)]) + noise)

    engine = Engine(MadeUpModel(5, lambda text: vector(meanings[text])), device="cpu")
    vectors = np.array([vector(look, 0.005 * direction(str(n), 5)) for n, look in enumerate(looks)])
    collection = collection_of(engine, vectors, label=(["cat"] * 6 + ["dog"] * 6) * 25)
    start = Pack(tuple(map(PackClass, ["cat", "dog", "fox"])))
    lesson = lesson_of(DevSet(engine, collection, start), start, False, None)
    new = [PackClass(name.split()[1], (Variant(), Variant(name))) for name in ("striped cat", "barking dog")]
    pack = Pack((*new, PackClass("fox")))
    assert Protection(lesson).intruders(pack, [1, 3]) == expected
    monkeypatch.setattr(Objective, "idle_rows", lambda *_: set())
    assert len(pruned(pack, start, lesson).classes[0].variants) == 2 - len(expected)
