import numpy as np
import pytest

from audits.compare.gate import gate
from descriptor_store.common.errors import WorkbenchError
from tests.audits.compare.simulation import GAINS, HARMLESS, LOSSES, audit_of

OUTCOMES = {"wrong": (0, 0), "fixed": (0, 1), "broken": (1, 0), "right": (1, 1)}


def cell(label, group, **counts):
    return [(label, group, *OUTCOMES[name]) for name, count in counts.items() for _ in range(count)]


def audit(images, **options):
    labels, groups, before, after = np.array(images).T
    return audit_of(labels, groups, before > 0, after > 0, **options)


def pass_rate(truth, **limits):
    seeds = range(20 if truth.images > 10_000 else 60)
    return np.mean([gate(truth.audit(seed), **limits).passed for seed in seeds])


@pytest.mark.parametrize("truth", GAINS, ids=str)
def test_a_gain_of_three_points_everywhere_passes(truth):
    assert pass_rate(truth) >= 0.9


@pytest.mark.parametrize("truth", HARMLESS, ids=str)
def test_a_harmless_edit_with_ample_data_passes_a_limit_of_five_points(truth):
    assert pass_rate(truth, max_loss=0.05) >= 0.85


@pytest.mark.parametrize("truth", LOSSES, ids=str)
def test_a_planted_loss_is_stopped(truth):
    assert 1 - pass_rate(truth) >= LOSSES[truth] - 0.1


GAIN = cell(0, 0, fixed=60, wrong=100, right=200) + cell(1, 1, right=400)


def test_a_limit_binds_also_on_an_improvement():
    result = audit(GAIN + cell(1, 2, broken=4, right=6))
    assert (result.verdict, gate(result).exit_code) == ("improved", 0)
    assert gate(result, max_loss=0.02).reasons[-1].startswith("For g2, a loss of over 2 points")
    assert gate(audit(GAIN), max_loss=0.02).passed


def test_repeated_rows_earn_no_pass_and_hide_no_harm():
    def repeated(images, extra, times):
        files = np.concatenate([np.arange(len(images)), len(images) + np.tile(np.arange(len(extra)), times)])
        return audit(images + extra * times, files=files)

    few = cell(0, 0, right=9, fixed=1) + cell(1, 1, right=10)
    assert gate(audit(few * 50), max_loss=0.02).passed
    assert gate(repeated([], few, 50), max_loss=0.02).exit_code == 4
    assert gate(repeated([], few, 50)).exit_code == 4
    padded = repeated(GAIN + cell(2, 1, wrong=10), cell(2, 1, right=1), 100)
    assert gate(padded, min_class=0.5).exit_code == 3
    assert repeated(GAIN + cell(2, 1, broken=20), cell(2, 1, fixed=1), 20).verdict == "harmed"


# The class c2, whose images have no group, loses 30 points.
TRADE = GAIN + cell(2, -1, broken=30, right=70) + cell(3, -1, right=100)


@pytest.mark.parametrize(
    ("images", "allowed", "code"),
    [
        (TRADE, None, 3),
        (TRADE, {"c2": 0.3}, 0),
        (TRADE, 0.3, 0),
        (TRADE, {"c2": 0.29}, 3),
        (TRADE, {"c2": 0.2, None: 0.5}, 3),
        (TRADE, {"c3": 0.5}, 3),
        (GAIN + cell(2, 2, broken=30, right=70), 1.0, 3),
        (GAIN + cell(2, 2, broken=30, right=70), {"c2": 0.3, "G2": 0.3}, 0),
        (GAIN + cell(2, 1, broken=12) + cell(2, 0, right=100), {"c2": 0.2, "g1": 0.2}, 3),
        (GAIN + cell(2, 1, broken=12) + cell(2, 0, right=100), {"c2": 0.2, "g1": 0.2, "c2 x g1": 1}, 0),
        (cell(0, 0, right=400) + cell(1, -1, broken=30, right=70), {None: 0.3, "overall": 0.1}, 4),
    ],
)
def test_an_allowance_lets_just_that_loss_pass(images, allowed, code):
    result = audit(images, allow_loss=allowed)
    assert (result.verdict, gate(result).exit_code) == ("harmed", code)


def test_an_allowance_covers_no_other_class_among_images_without_a_group():
    result = audit(
        GAIN + cell(2, -1, broken=1, right=99) + cell(3, -1, broken=5, right=15), allow_loss={"c2": 0.3}
    )
    assert not gate(result).passed and not gate(result, max_loss=0.02).passed


def test_an_allowance_leaves_the_other_limits_binding():
    result = audit(TRADE, allow_loss={"c2": 0.3})
    assert gate(result, max_loss=0.06).passed
    assert gate(result, max_loss=0.001).exit_code == 4
    assert gate(result, min_class=0.71).exit_code == 3
    with pytest.raises(WorkbenchError, match="no audited class, group or cell is called 'c9'"):
        audit(TRADE, allow_loss={"c9": 0.3})
