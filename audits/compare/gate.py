"""An audit as a pass or a failure, for continuous integration."""

from dataclasses import dataclass

from audits.compare.findings import Audit
from audits.statistics.rows import Row
from audits.statistics.verdict import subject
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import listing

PASSED, HARMED, INCONCLUSIVE = 0, 3, 4


@dataclass(frozen=True)
class GateResult:
    exit_code: int
    reasons: list[str]

    @property
    def passed(self) -> bool:
        return self.exit_code == PASSED


def gate(
    audit: Audit,
    *,
    min_overall: float | None = None,
    min_worst: float | None = None,
    min_class: float | None = None,
    max_loss: float | None = None,
) -> GateResult:
    """Floors are accuracies after the edit, and `max_loss` a change in accuracy, all from 0 to 1."""
    if not all(
        0 <= share <= 1 for share in (min_overall, min_worst, min_class, max_loss) if share is not None
    ):
        raise WorkbenchError("the gate's floors and its largest loss must lie between 0 and 1")
    groups = [row for row in audit.groups if row.name is not None]
    if min_worst is not None and not groups and not audit.unaudited_groups:
        raise WorkbenchError("a floor for the worst group needs groups; name their column with --by")
    floors = (([audit.overall], min_overall), (groups, min_worst), (audit.classes, min_class))
    missed = [line for rows, floor in floors if floor is not None for line in _below(audit, rows, floor)]
    if audit.verdict == "harmed" or missed:
        return GateResult(HARMED, ["The verdict is harmed."] * (audit.verdict == "harmed") + missed)
    needs_groups = min_worst is not None or (max_loss is not None and audit.verdict == "inconclusive")
    if unseen := audit.unaudited_groups * needs_groups + audit.unaudited_classes * (min_class is not None):
        return GateResult(INCONCLUSIVE, [f"No image of {listing(unseen)} is left to check the limits on."])
    if audit.verdict != "inconclusive":
        return GateResult(PASSED, [f"The verdict is {audit.verdict}."])
    if max_loss is None or audit.obstacles:
        return GateResult(INCONCLUSIVE, ["The verdict is inconclusive.", *audit.obstacles[:1]])
    limit = f"a loss of over {100 * max_loss:g} points"
    rows = audit.groups or [audit.overall]
    if unsure := [row for row in rows if not row.change_interval or row.change_interval[0] < -max_loss]:
        return GateResult(
            INCONCLUSIVE, [f"For {listing([row.title for row in unsure])}, {limit} is not ruled out."]
        )
    return GateResult(PASSED, [f"Nothing was harmed, and {limit} is ruled out for every group."])


def _below(audit: Audit, rows: list[Row], floor: float) -> list[str]:
    worst = min((row for row in rows if row.n), key=lambda row: row.correct_after / row.n, default=None)
    if worst is None or worst.correct_after / worst.n >= floor - 1e-12:
        return []
    right = f"{worst.correct_after:,} of {worst.n:,}"
    return [f"With {right} right, {subject(worst, audit)} is below the floor of {100 * floor:g}%."]
