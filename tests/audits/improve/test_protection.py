from types import SimpleNamespace

import numpy as np
import pytest

from audits.improve.tuning.protection import Protection


def shift(monkeypatch, before, after, classes=10):
    """The logits by which a class rises, given its margins on 100 images. The five nearest stand in."""
    others = [-20] * (100 - len(before))
    monkeypatch.setattr(Protection, "_margins", lambda _, margins: np.array([*margins, *others])[:, None])
    engine = SimpleNamespace(model=SimpleNamespace(logit_scale=100))
    lesson = SimpleNamespace(engine=engine, protected=np.array([True]), vectors=range(100), start=before)
    lesson.seen, lesson.scarce = np.ones(classes, bool), np.array([False])
    lesson.guarded = lesson.protected
    return Protection(lesson)._shifts(after)[0]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([0, 0, 0, 0, 0], [-1, -1, -1, -1, -1], 1),  # An even loss is made up.
        ([0, 0, 0, 0, 0], [0, 0, 0, -2.5, -2.5], 1.6),  # A close class gets a little more for an uneven one.
        ([-4, -4, -4, -4, -4], [1, -5, -5, -5, -6], 0),  # A distant one that took nothing stays level.
        ([1, -5, -5, -5, -6], [1, -5, -5, -5, -6], -1.5),  # One that took an image gives it back,
        ([4, -6, -6, -6, -6], [4, -6, -6, -6, -6], -2),  # and sinks only so far.
    ],
)
def test_a_close_class_gets_care_and_a_distant_one_gives_slack(monkeypatch, before, after, expected):
    assert shift(monkeypatch, before, after) == pytest.approx(expected)


def test_care_stops_at_a_class_that_takes_many_images_anyway(monkeypatch):
    assert shift(monkeypatch, [0] * 20, [0, 0, 0, -2.5, -2.5, *[0] * 15]) == pytest.approx(0.5)


def test_among_many_classes_one_close_rival_makes_a_class_close(monkeypatch):
    margins = [1, -6, -6, -6, -6]
    assert shift(monkeypatch, margins, margins) < -1 and shift(monkeypatch, margins, margins, classes=50) == 0
