"""Tests and intervals for images that come in clusters, such as the photos of one household."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from audits.arrays import Float64Array, Indices, positions_by_value
from audits.statistics.paired import ALPHA, BROKEN, FIXED, tally

# The Fourier transform cannot resolve smaller tails.
_SMALLEST_P = 1e-12


@dataclass(frozen=True)
class ClusterCounts:
    """The four counts of each cluster within each row, sorted by row."""

    rows: Indices
    clusters: Indices
    counts: Indices
    row_count: int

    @classmethod
    def of(cls, rows: Indices, clusters: Indices, outcome: Indices, row_count: int) -> "ClusterCounts":
        stride = int(clusters.max(initial=0)) + 1
        pairs, position = np.unique(rows * stride + clusters, return_inverse=True)
        return cls(pairs // stride, pairs % stride, tally(position, outcome, len(pairs)), row_count)

    def sums(self, values: Indices | Float64Array) -> Float64Array:
        return np.bincount(self.rows, values, self.row_count).astype(float)

    @property
    def per_row(self) -> Indices:
        return np.bincount(self.rows, minlength=self.row_count)

    def critical_values(self) -> Float64Array:
        """Student's t in place of z, as the spread is estimated from the clusters."""
        return np.asarray(special.stdtrit(np.maximum(self.per_row - 1, 1), 1 - ALPHA / 2))

    def worth(self, values: tuple[int, int, int, int]) -> Float64Array:
        """An image's worth in independent ones (1 / design effect), for a mean of `values[outcome]`."""
        sizes, totals = self.counts.sum(axis=1), self.counts @ np.array(values)
        n, clusters = np.maximum(self.sums(sizes), 1), self.per_row
        mean = self.sums(totals) / n
        alone = self.sums(self.counts @ np.square(values)) - n * mean**2
        together = self.sums((totals - sizes * mean[self.rows]) ** 2) * clusters / np.maximum(clusters - 1, 1)
        # With nothing to estimate from, assume the worst: each cluster's images are copies.
        worst = np.maximum(self.sums(sizes**2) / n, 1)
        known = (alone > 1e-9) & (clusters > 1)
        return np.asarray(1 / np.where(known, together / np.where(known, alone, 1), worst).clip(1, worst))

    def sign_flip_p(self) -> Float64Array:
        """The exact chance of each row's net change, or more, if each cluster's sign were a coin toss."""
        net = self.counts[:, FIXED] - self.counts[:, BROKEN]
        rows, net = self.rows[net != 0], net[net != 0]
        p = np.ones(self.row_count)
        for row, positions in positions_by_value(rows).items():
            p[row] = _sign_flip(net[positions])
        return p


def _sign_flip(net: Indices) -> float:
    """The total on one side is a sum of scaled binomials, so their Fourier transforms multiply."""
    total = int(np.abs(net).sum())
    angles = -2j * np.pi * np.fft.rfftfreq(total + 1)
    transform = np.ones(len(angles), complex)
    for size, times in zip(*np.unique(np.abs(net), return_counts=True)):
        transform *= ((1 + np.exp(angles * size)) / 2) ** times
    lesser_side = (total - abs(int(net.sum()))) // 2
    return float(np.clip(2 * np.fft.irfft(transform, total + 1)[: lesser_side + 1].sum(), _SMALLEST_P, 1))
