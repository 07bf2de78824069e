import numpy as np
import pytest

from audits.compare.gate import gate
from audits.reports.audit.charts import sections
from descriptor_store.common.errors import WorkbenchError
from tests.audits.compare.simulation import GAINS, HARMLESS, LOSSES, Truth, audit_of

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


@pytest.mark.parametrize(("size", "blocked"), [((4, 10, 1_500), 0.01), ((50, 10, 5_000), 0.15)])
def test_noise_is_seldom_taken_for_a_possible_loss(size, blocked):
    truth = Truth(*size, fixed=0.02, broken=0.02)
    assert np.mean([bool(truth.audit(seed).obstacles) for seed in range(40)]) <= blocked + 0.1


def test_the_best_of_many_useless_edits_is_no_improvement():
    def best_of_100(seed):
        random = np.random.default_rng(seed)
        before = random.random(400) < 0.5
        tries = before ^ (random.random((100, 400)) < 0.1)
        return np.arange(400) % 2, np.zeros(400, int), before, tries[tries.sum(axis=1).argmax()]

    def improved(earlier_packs):
        results = (audit_of(*best_of_100(seed), earlier_packs=earlier_packs) for seed in range(20))
        return sum(result.verdict == "improved" for result in results)

    assert improved(0) >= 15 and improved(99) == 0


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
    assert "With each file counted once: With 1 of 11 right" in str(gate(padded, min_class=0.5))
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


def test_an_allowance_passes_nothing_that_would_fail_without_the_loss():
    def codes(images, **options):
        loss = cell(1, -1, broken=30, right=70)
        return [
            gate(audit(images + more, allow_loss={"c1": 0.3}, **options)).exit_code for more in ([], loss)
        ]

    assert codes(GAIN) == [0, 0]
    assert codes(GAIN + cell(2, 1, wrong=20), added=True) == [4, 4]
    # The worst group's fall is confirmed by neither Holm's correction nor the rule for 5 points.
    others = [image for group in range(1, 31) for image in cell(0, group, fixed=5, right=1000)]
    fall = others + cell(1, 1, right=100) + cell(0, 0, broken=140, fixed=103, wrong=700, right=100)
    assert codes(fall) == [4, 4]
    assert gate(audit(fall + cell(1, -1, broken=30, right=70), allow_loss={"c1": 0.3, "g0": 0.05})).passed


def test_an_allowance_for_a_group_spares_its_namesake_in_another_column():
    def result(allowed):
        rest = np.array(GAIN + cell(2, 2, broken=20, right=80) + cell(3, 3, broken=20, right=80)).T
        labels, groups, before, after = rest
        columns = {"hat": groups, "coat": np.array([0, 1, 3, 2])[groups]}
        return audit_of(labels, columns, before > 0, after > 0, allow_loss={None: 0.2, **allowed})

    with pytest.raises(WorkbenchError, match="write 'coat:g2' or 'hat:g2'"):
        result({"g2": 0.2, "g3": 0.2})
    allowed = {"hat:g2": 0.2, "coat:g3": 0.2, "hat:g3": 0.2}
    assert "'g2' of coat was harmed" in str(gate(result(allowed)))
    assert gate(result(allowed | {"group:coat:g2": 0.2})).passed


def test_an_allowance_for_the_images_without_a_group_covers_their_cells():
    images = GAIN + cell(2, -1, broken=15, right=85) + cell(2, 1, fixed=15, right=85)
    assert gate(audit(images, allow_loss={"(no group)": 0.15})).passed


def test_without_groups_the_gate_claims_nothing_about_groups():
    labels, _, before, after = np.array(GAIN).T
    result = gate(audit_of(labels, {}, before > 0, after > 0), max_loss=0.02)
    assert result.reasons[-1].endswith("ruled out for the whole.")


def test_every_harmed_class_shows_its_precision_and_takers():
    images = [image for label in range(120) for image in cell(label, 0, broken=20, right=5)]
    result = audit(images + cell(120, 0, broken=19))
    lines = [line for section in sections(result, everything=True) for line in section.lines]
    assert sum("Its precision" in line for line in lines) == 121
    assert any("19 broken images of 'c120' went to 'c0' (19)" in line for line in lines)
