from types import SimpleNamespace

import numpy as np
import pytest

from audits.improve.tuning.protection import Protection


def shift(monkeypatch, before, after):
    """The logits by which a class rises, given its margins on 100 images. The five nearest stand in."""
    monkeypatch.setattr(Protection, "_margins", lambda _, margins: np.array([*margins, *[-20] * 95])[:, None])
    engine = SimpleNamespace(model=SimpleNamespace(logit_scale=100))
    lesson = SimpleNamespace(engine=engine, protected=np.array([True]), vectors=range(100), start=before)
    return Protection(lesson)._shifts(after)[0]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([0, 0, 0, 0, 0], [-1, -1, -1, -1, -1], 1),  # An even loss is made up.
        ([0, 0, 0, 0, 0], [0, 0, 0, -2.5, -2.5], 1.6),  # A close class gets a little more for an uneven one.
        ([-4, -4, -4, -4, -4], [1, -5, -5, -5, -6], -1.5),  # A distant one gives back a new error,
        ([1, -5, -5, -5, -6], [1, -5, -5, -5, -6], -1.5),  # and an old one,
        ([-4, -4, -4, -4, -4], [-4, -4, -4, -4, -4], 0),  # stays if it takes none,
        ([-4, -4, -4, -4, -4], [4, -6, -6, -6, -6], -2),  # and sinks only so far.
    ],
)
def test_a_close_class_gets_care_and_a_distant_one_gives_slack(monkeypatch, before, after, expected):
    assert shift(monkeypatch, before, after) == pytest.approx(expected)
