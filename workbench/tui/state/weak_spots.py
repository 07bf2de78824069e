"""Slices, confusions and margins under the live figures. This brings in NumPy, so only jobs import it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from audits.arrays import Float32Array, Indices
from audits.improve.vocabulary import Vocabulary
from audits.improve.weak_slices import NamedSlice, rank_slices
from audits.statistics.rows import Outcomes, Row
from workbench.tui.state.live import LiveFigures

_MOST = 8


@dataclass(frozen=True, eq=False)
class Spot:
    """Dev images worth a look: a slice with its `figures`, or a confusion. `members` index the dev set."""

    title: str
    members: Indices
    found: NamedSlice | None = None
    figures: Row | None = None


def find_slices(live: LiveFigures) -> list[NamedSlice]:
    return rank_slices(live.dev, live.now.scored, Vocabulary.embed(live.dev.engine)).slices


def weakest_slices(live: LiveFigures, slices: list[NamedSlice]) -> list[Spot]:
    """The slices that are weakest now or at the reference, so that one stays in sight as it is mended."""
    if not slices:
        return []
    members = [np.searchsorted(live.dev.rows, found.rows) for found in slices]
    codes = np.repeat(np.arange(len(slices)), [found.n for found in slices])
    rows = Outcomes(live.total.outcome[np.concatenate(members)]).rows(
        codes, [found.title for found in slices]
    )
    lowest = [min(row.correct_before, row.correct_after) / row.n for row in rows]
    order = sorted((index for index, share in enumerate(lowest) if share < 1), key=lowest.__getitem__)
    return [Spot(slices[index].title, members[index], slices[index], rows[index]) for index in order[:_MOST]]


def commonest_confusions(live: LiveFigures) -> list[Spot]:
    names, labels, predicted = live.total.class_names, live.total.labels, live.now.scored.winners.classes
    wrong = ~live.total.right
    pairs = Counter(zip(labels[wrong].tolist(), predicted[wrong].tolist()))
    return [
        Spot(
            f"{names[label]} → {names[taker]}",
            np.flatnonzero(wrong & (labels == label) & (predicted == taker)),
        )
        for label, taker in sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:_MOST]
    ]


def live_margins(live: LiveFigures, members: Indices) -> Float32Array:
    dev, figures = live.dev, live.total
    return dev.matrix.take(members).margins(
        live.now.scored.prototypes, figures.labels[members], figures.right[members]
    )


def class_margins(live: LiveFigures, names: list[str]) -> dict[str, float]:
    """The mean margin of each of these classes' dev images."""
    indices = {name: live.total.class_names.index(name) for name in names}
    members = np.flatnonzero(np.isin(live.total.labels, list(indices.values())))
    found, labels = live_margins(live, members), live.total.labels[members]
    return {name: float(np.nan_to_num(found[labels == index].mean())) for name, index in indices.items()}
