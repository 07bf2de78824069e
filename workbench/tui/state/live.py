"""The figures that follow every edit. This brings in NumPy, so only jobs import it."""

from dataclasses import dataclass, replace

import numpy as np

from audits.holdout.dev import DevSet, Figures, Scored
from audits.statistics.rows import Outcomes, Row
from audits.study import Study
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.refs import Resolved


@dataclass(frozen=True)
class Measured:
    """A version with its winners on dev."""

    source: Resolved
    scored: Scored


@dataclass(frozen=True)
class LiveFigures:
    """Dev figures of one version: against the one shown before it (`step`), and against the reference."""

    dev: DevSet
    now: Measured
    previous: Measured
    reference: Measured
    step: Figures
    total: Figures
    gaps: dict[str, float]
    # The reference that was asked for. If that cannot be scored, the first figures carry a `warning`.
    chosen: Resolved
    warning: str | None

    def cells(self, class_name: str) -> list[Row]:
        """One class in each group of the first column, against the reference, the worst first."""
        members = np.flatnonzero(self.total.labels == self.total.class_names.index(class_name))
        images = Outcomes(self.total.outcome[members])
        rows = [
            row
            for by in self.dev.groupings[:1]
            for row in images.groups(by.take(members))
            if row.n and row.name
        ]
        return sorted(
            (replace(row, label=class_name) for row in rows), key=lambda row: row.accuracy_after or 0
        )


def measure(
    study: Study, dev: DevSet, current: Resolved, reference: Resolved, last: LiveFigures | None
) -> LiveFigures:
    """The figures of the latest version, reusing the `last` ones: of this dev set, or of a part of it."""
    kept = last.reference if last and last.chosen is reference else None
    is_same_dev = last is not None and last.dev is dev
    if not (kept and is_same_dev):
        study.show(dev, reference)
    now = Measured(current, dev.score(current.pack, last.now.scored if last and is_same_dev else None))

    def on_dev(side: Measured) -> Measured:
        return side if is_same_dev else _beside(now, side.source, dev)

    previous = now
    if last:
        previous = on_dev(last.previous if last.now.source is current else last.now)
    try:
        base, warning = on_dev(kept) if kept else _score_reference(study, dev, now, reference), None
    except WorkbenchError as error:  # Such as a prompt too long, since mended.
        base, warning = now, f"The figures compare with {current.label}, not {reference.label}: {error}"
    step = dev.figures(previous.scored, now.scored)
    total = step if base.scored is previous.scored else dev.figures(base.scored, now.scored)
    return LiveFigures(dev, now, previous, base, step, total, total.class_gaps, reference, warning)


def with_last_edit(live: LiveFigures, parent: Resolved) -> LiveFigures:
    """The first figures of a version, with what its own edit did to the version before it."""
    if parent.pack.model != live.now.source.pack.model:
        return live
    previous = _beside(live.now, parent, live.dev)
    return replace(live, previous=previous, step=live.dev.figures(previous.scored, live.now.scored))


def _score_reference(study: Study, dev: DevSet, now: Measured, reference: Resolved) -> Measured:
    # The model under which an audit would compare the two.
    if study.engine(now.source.pack, reference.pack).model.hash != dev.engine.model.hash:
        raise WorkbenchError(f"it names another model, {reference.pack.model}")
    return _beside(now, reference, dev)


def _beside(now: Measured, other: Resolved, dev: DevSet) -> Measured:
    is_same = other.pack is now.source.pack
    return Measured(other, now.scored if is_same else dev.score(other.pack, now.scored))
