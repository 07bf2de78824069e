"""The worst group and the gap between best and worst, by a paired bootstrap on the counts."""

from dataclasses import dataclass

import numpy as np

from audits.arrays import Float64Array, Indices
from audits.statistics.clusters import ClusterCounts
from audits.statistics.paired import ALPHA, BROKEN, FIXED, RIGHT, tally
from audits.statistics.rows import Interval, Row

DRAWS = 2000
# Half an image more of each outcome, so that a group at 10 of 10 does not draw 10 of 10 for ever.
_PRIOR = 0.5
_WEIGHTS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Spread:
    """How unevenly one pack serves the groups. The noise floor is the gap that equal groups would show."""

    worst_group: str
    worst: float
    worst_interval: Interval
    gap: float
    gap_interval: Interval
    noise_floor: float
    noise_floor_95: float


@dataclass(frozen=True)
class Gap:
    """The spread of one grouping before and after, and how it changed."""

    by: str
    before: Spread
    after: Spread
    worst_change: float
    worst_change_interval: Interval
    gap_change: float
    gap_change_interval: Interval


def measure_gap(by: str, rows: list[Row], clustered: ClusterCounts | None, seed: int) -> Gap | None:
    """The gap among one grouping's rows, which are in the order of `clustered`. None without two groups."""
    kept = np.array([index for index, row in enumerate(rows) if row.n and row.name is not None], np.int64)
    if len(kept) < 2:
        return None
    groups = [rows[index] for index in kept]
    n = np.array([row.n for row in groups])
    flips = np.array([(row.fixed, row.broken, row.correct_before - row.broken) for row in groups])
    counts = np.column_stack([n - flips.sum(axis=1), flips])
    random = np.random.default_rng(seed)
    if clustered:
        drawn = _cluster_draws(clustered, kept, random)
    else:
        drawn = random.multinomial(n, (counts + _PRIOR) / (n + 4 * _PRIOR)[:, None], (DRAWS, len(n))).astype(
            float
        )

    spreads, worst_draws, gap_draws = [], [], []
    for flip, values in ((BROKEN, (0, 0, 1, 1)), (FIXED, (0, 1, 0, 1))):
        right = counts[:, RIGHT] + counts[:, flip]
        accuracy, draws = right / n, (drawn[..., RIGHT] + drawn[..., flip]) / drawn.sum(axis=2)
        independent = np.rint(n * clustered.worth(values)[kept]).astype(np.int64).clip(1) if clustered else n
        equal = np.ptp(random.binomial(independent, right.sum() / n.sum(), draws.shape) / independent, axis=1)
        worst, gap = float(accuracy.min()), float(np.ptp(accuracy))
        worst_draws.append(draws.min(axis=1))
        gap_draws.append(np.ptp(draws, axis=1))
        floor_95 = float(np.quantile(equal, 1 - ALPHA))
        low, high = _interval(gap, gap_draws[-1], 0)
        spreads.append(
            Spread(
                worst_group=groups[int(accuracy.argmin())].title,
                worst=worst,
                worst_interval=_interval(worst, worst_draws[-1], 0),
                gap=gap,
                # No draw has a gap near 0, however equal the groups are. Noise alone may explain this much.
                gap_interval=(min(low, max(0.0, gap - floor_95)), high),
                noise_floor=float(equal.mean()),
                noise_floor_95=floor_95,
            )
        )
    before, after = spreads
    worst, gap = after.worst - before.worst, after.gap - before.gap
    worst_interval = _interval(worst, worst_draws[1] - worst_draws[0], -1)
    return Gap(by, before, after, worst, worst_interval, gap, _interval(gap, gap_draws[1] - gap_draws[0], -1))


def _interval(estimate: float, draws: Float64Array, lowest: float) -> Interval:
    """The percentile interval joined with its mirror image about the estimate.

    The worst of several noisy groups looks worse than it is, and each draw adds that bias again;
    the mirror image errs the other way.
    """
    reach = float(np.abs(np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2]) - estimate).max())
    return max(estimate - reach, lowest), min(estimate + reach, 1.0)


def _cluster_draws(clustered: ClusterCounts, kept: Indices, random: np.random.Generator) -> Float64Array:
    """Counts with whole clusters reweighted (the Bayesian bootstrap, in which no group can vanish)."""
    from scipy import sparse

    # The weights of k clusters of one image add up to a gamma, so those need no draw each.
    is_single = np.bincount(clustered.clusters, clustered.counts.sum(axis=1))[clustered.clusters] == 1
    singles = tally(
        clustered.rows[is_single], clustered.counts[is_single].argmax(axis=1), clustered.row_count
    )
    larger, clusters = np.unique(clustered.clusters[~is_single], return_inverse=True)
    columns = (4 * clustered.rows[~is_single, None] + np.arange(4)).ravel()
    shape = (len(larger), 4 * clustered.row_count)
    counts = sparse.csr_array(
        (clustered.counts[~is_single].ravel(), (clusters.repeat(4), columns)), shape, float
    )
    counts.eliminate_zeros()
    step = max(1, _WEIGHTS_AT_ONCE // max(1, len(larger)))
    sizes = [min(step, DRAWS - start) for start in range(0, DRAWS, step)]
    drawn = np.concatenate([random.standard_exponential((size, len(larger))) @ counts for size in sizes])
    drawn += random.gamma(singles.ravel(), size=drawn.shape)
    # The prior counts in clusters too.
    mean_size = clustered.sums(clustered.counts.sum(axis=1))[kept] / clustered.per_row[kept]
    prior = random.gamma(_PRIOR / 2, size=(DRAWS, len(kept), 4)) * mean_size[:, None]
    return np.asarray(drawn.reshape(DRAWS, -1, 4)[:, kept] + prior)
