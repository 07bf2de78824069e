import itertools

import numpy as np
import pytest
from fairlearn.metrics import MetricFrame
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from audits.statistics import paired
from audits.statistics.clusters import ClusterCounts
from audits.statistics.comparison import compare
from audits.statistics.gaps import measure_gap
from audits.statistics.grouping import Grouping
from audits.statistics.paired import BROKEN, FIXED, RIGHT, WRONG
from audits.statistics.rows import Outcomes


def covers(interval, truth):
    return interval[0] - 1e-12 <= truth <= interval[1] + 1e-12


def test_rows_match_fairlearn_and_statsmodels():
    random = np.random.default_rng(0)
    labels, groups = random.choice(3, 900, p=[0.6, 0.3, 0.1]), random.integers(0, 4, 900)
    before = np.where(random.random(900) < 0.5 + groups / 10, labels, (labels + 1) % 3)
    after = np.where(random.random(900) < 0.7, before, np.where(random.random(900) < 0.85, labels, 2))
    outcome = paired.outcomes(before == labels, after == labels)
    found = compare(Outcomes(outcome), labels, ["x", "y", "z"], [Grouping(("g",), [*"abcd", None], groups)])

    [gap] = found.gaps
    for side, predictions, spread in (("before", before, gap.before), ("after", after, gap.after)):
        metrics = {"accuracy": accuracy_score, "balanced": balanced_accuracy_score}
        frame = MetricFrame(metrics=metrics, y_true=labels, y_pred=predictions, sensitive_features=groups)
        for metric in metrics:
            assert getattr(found.overall, f"{metric}_{side}") == pytest.approx(frame.overall[metric])
            own = [getattr(row, f"{metric}_{side}") for row in found.groups]
            assert own == pytest.approx(frame.by_group[metric].tolist())
        assert spread.worst == pytest.approx(frame.group_min()["accuracy"])
        assert spread.gap == pytest.approx(frame.difference()["accuracy"])
    for rows in (found.groups, found.classes, found.cells):
        assert sum(row.n for row in rows) == 900
        p = [mcnemar([[0, row.fixed], [row.broken, 0]], exact=True).pvalue for row in rows]
        assert [row.p for row in rows] == pytest.approx(p)
        assert [row.p_holm for row in rows] == pytest.approx(multipletests(p, method="holm")[1])
        for row in rows:
            assert row.interval_after == pytest.approx(
                proportion_confint(row.correct_after, row.n, method="wilson")
            )


def test_known_values():
    assert paired.mcnemar(np.array([5, 0, 3]), np.array([0, 0, 3])).tolist() == [0.0625, 1, 1]
    assert paired.bonett_price(34, 0, 60) == pytest.approx([0.4167, 0.6801], abs=1e-4)
    assert paired.wilson(10, 10)[0] == pytest.approx(0.7225, abs=1e-4)


def test_a_rate_of_no_images_is_undefined():
    [row] = Outcomes(np.array([-1, -1])).rows(np.zeros(2, int), ["gone"])
    assert (row.n, row.skipped, row.accuracy_after, row.change_interval, row.p) == (0, 2, None, None, 1)


def test_balance_uses_only_the_classes_that_all_groups_have():
    labels, groups = np.array([0, 0, 0, 1, 0, 2]), np.array([0, 0, 0, 0, 1, 1])
    outcome = np.array([RIGHT, RIGHT, WRONG, WRONG, FIXED, WRONG])
    a, b = compare(Outcomes(outcome), labels, [*"xyz"], [Grouping(("g",), ["a", "b", None], groups)]).groups
    assert (a.balanced_after, b.balanced_before, b.balanced_after) == (pytest.approx(2 / 3), 0, 1)


@pytest.mark.parametrize("n", [10, 40, 1000])
@pytest.mark.parametrize("shares", [(0.2, 0.15, 0.05, 0.6), (0.02, 0.03, 0, 0.95), (0.1, 0.4, 0.3, 0.2)])
def test_intervals_cover(n, shares):
    counts = np.random.default_rng(n).multinomial(n, shares, 4000)
    change = paired.bonett_price(counts[:, FIXED], counts[:, BROKEN], n)
    accuracy = paired.wilson(counts[:, FIXED] + counts[:, RIGHT], n)
    assert np.mean([covers(own, shares[FIXED] - shares[BROKEN]) for own in change]) > 0.935
    assert np.mean([covers(own, shares[FIXED] + shares[RIGHT]) for own in accuracy]) > 0.92


def test_holm_keeps_false_alarms_over_many_rows_rare():
    counts = np.random.default_rng(0).multinomial(200, [0.2, 0.1, 0.1, 0.6], (1000, 30))
    p = paired.mcnemar(counts[..., FIXED], counts[..., BROKEN])
    assert (p.min(axis=1) < 0.05).mean() > 0.5
    assert np.mean([paired.holm(own).min() < 0.05 for own in p]) <= 0.05


def drawn_gap(random, shares, n, seed=0):
    outcome = np.concatenate([random.choice(4, n, p=own) for own in shares])
    rows = Outcomes(outcome).rows(np.repeat(np.arange(len(shares)), n), [*map(str, range(len(shares)))])
    return measure_gap("g", rows, None, seed)


@pytest.mark.parametrize("n", [10, 100])
@pytest.mark.parametrize(
    "shares",
    [
        [(0.15, 0.05, 0.05, 0.75)] * 6,
        [(0.3, 0.4, 0.0, 0.3), (0.2, 0.1, 0.05, 0.65), (0.02, 0.01, 0.02, 0.95)],
        [(0.1, 0.5, 0.0, 0.4)] + [(0.08, 0.02, 0.02, 0.88)] * 5,
    ],
    ids=["equal", "apart", "closed"],
)
def test_gap_intervals_cover(shares, n):
    table, random = np.array(shares), np.random.default_rng(n)
    before, after = table[:, RIGHT] + table[:, BROKEN], table[:, RIGHT] + table[:, FIXED]
    truths = [after.min(), np.ptp(after), after.min() - before.min(), np.ptp(after) - np.ptp(before)]
    hits = []
    for seed in range(200):
        gap = drawn_gap(random, shares, n, seed)
        found = [
            gap.after.worst_interval,
            gap.after.gap_interval,
            gap.worst_change_interval,
            gap.gap_change_interval,
        ]
        hits.append([*map(covers, found, truths)])
    # Three standard errors of 200 trials below 95%, or below the 92% that groups of ten reach.
    assert np.mean(hits, axis=0).min() > (0.86 if n == 10 else 0.9)


def test_gap_intervals_are_narrow_enough_to_show_a_real_change():
    gap = drawn_gap(np.random.default_rng(0), [(0.2, 0.4, 0, 0.4), (0.1, 0, 0, 0.9)], 200)
    assert -0.5 < gap.gap_change_interval[0] < gap.gap_change_interval[1] < -0.25


def test_the_noise_floor_of_six_equal_groups_of_30_is_18_points():
    rows = Outcomes(np.tile([RIGHT] * 24 + [WRONG] * 6, 6)).rows(np.repeat(np.arange(6), 30), [*"abcdef"])
    spread = measure_gap("g", rows, None, 0).after
    assert (spread.gap, spread.noise_floor) == (0, pytest.approx(0.18, abs=0.01))


@pytest.mark.parametrize("net", [[3, 1, -2, 5, 5, 1, 0], [1] * 9, [4], [2, -2], [-7, -1, -1, 2]])
def test_sign_flipping_matches_enumeration(net):
    outcome = np.concatenate([[FIXED if own > 0 else BROKEN] * abs(own) + [RIGHT] for own in net])
    clusters = np.repeat(np.arange(len(net)), np.abs(net) + 1)
    sums = np.array(list(itertools.product([1, -1], repeat=len(net)))) @ net
    p = ClusterCounts.of(np.zeros_like(outcome), clusters, outcome, 1).sign_flip_p()
    assert p == pytest.approx([(np.abs(sums) >= abs(sum(net))).mean()])


def households(random, count, size, concentration):
    """Outcomes that run in households, with a true accuracy of 0.7 on both sides."""
    shares = random.dirichlet(concentration * np.array([0.2, 0.1, 0.1, 0.6]), count)
    counts = random.multinomial(size, shares)
    return np.tile(np.arange(4), count).repeat(counts.ravel()), np.repeat(np.arange(count), size)


@pytest.mark.parametrize(("count", "size", "concentration"), [(20, 25, 8), (8, 10, 2), (60, 4, 1000)])
def test_clusters_keep_false_alarms_rare_and_intervals_honest(count, size, concentration):
    trials = 600
    outcome, clusters = households(np.random.default_rng(count), count * trials, size, concentration)
    trial, names = clusters // count, ["trial"] * trials
    rows, naive = Outcomes(outcome, clusters).rows(trial, names), Outcomes(outcome).rows(trial, names)
    assert np.mean([row.p < 0.05 for row in rows]) < 0.065
    assert np.mean([covers(row.change_interval, 0) for row in rows]) > 0.93
    assert np.mean([covers(row.interval_after, 0.7) for row in rows]) > 0.93
    assert concentration == 1000 or np.mean([row.p < 0.05 for row in naive]) > 0.15


def test_gap_intervals_cover_with_clusters():
    random, hits = np.random.default_rng(0), []
    for seed in range(150):
        images = Outcomes(*households(random, 30, 20, 4))
        groups = images.clusters // 10
        gap = measure_gap("g", images.rows(groups, [*"abc"]), images.by_cluster(groups, 3), seed)
        hits.append([covers(gap.gap_change_interval, 0), gap.after.gap <= gap.after.noise_floor_95])
    assert np.mean(hits, axis=0).min() > 0.9


@pytest.mark.parametrize("in_pairs", [0, 2, 200])
def test_clusters_of_one_image_give_the_gap_of_independent_images(in_pairs):
    outcome, groups = np.random.default_rng(0).integers(0, 4, 3000), np.arange(3000) // 1000
    clusters = np.arange(3000)
    clusters[:in_pairs] //= 2
    alone, clustered = (
        measure_gap("g", images.rows(groups, [*"abc"]), images.by_cluster(groups, 3), 0)
        for images in (Outcomes(outcome), Outcomes(outcome, clusters))
    )
    assert clustered.worst_change_interval == pytest.approx(alone.worst_change_interval, abs=0.006)
    assert clustered.after.worst_interval == pytest.approx(alone.after.worst_interval, abs=0.006)


def test_the_estimate_of_images_needed_gives_the_power_that_it_promises():
    needed = paired.images_to_confirm(fixed=9, broken=3, n=100, tests=1)
    counts = np.random.default_rng(0).multinomial(needed, [0.88, 0.09, 0.03], 2000)
    assert 0.7 < (paired.mcnemar(counts[:, 1], counts[:, 2]) < 0.05).mean() < 0.9
