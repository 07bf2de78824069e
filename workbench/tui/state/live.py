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


def measure(study: Study, current: Resolved, reference: Resolved, last: LiveFigures | None) -> LiveFigures:
    """The figures of the latest version, reusing the `last` ones."""
    is_new_reference = last is None or last.reference.source is not reference
    dev = study.dev(current, beside=[reference] if is_new_reference else [])
    now = Measured(current, dev.score(current.pack, last.now.scored if last else None))
    previous = now if last is None else last.previous if last.now.source is current else last.now
    if last and not is_new_reference:
        base = last.reference
    elif reference.pack is current.pack:
        base = Measured(reference, now.scored)
    else:
        try:
            study.engine(current.pack, reference.pack)  # Refuses a reference that runs another model.
            base = Measured(reference, dev.score(reference.pack, now.scored))
        except WorkbenchError:  # Such as a prompt too long, since mended. The heading names the stand-in.
            base = last.reference if last else now
    step = dev.figures(previous.scored, now.scored)
    total = step if base.scored is previous.scored else dev.figures(base.scored, now.scored)
    return LiveFigures(dev, now, previous, base, step, total, total.class_gaps)
