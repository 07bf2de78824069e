"""An audit as a pass or a failure, for continuous integration."""

from collections.abc import Iterator

from audits.compare.allowances import excused_cells, is_allowed
from audits.compare.findings import HARMED, INCONCLUSIVE, PASSED, Audit, GateResult
from audits.statistics.comparison import Comparison
from audits.statistics.rows import Finding, Row
from audits.statistics.verdict import blind_spots, doubts, harms, has_gained, subject
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import listing


def gate(
    audit: Audit,
    *,
    min_overall: float | None = None,
    min_worst: float | None = None,
    min_class: float | None = None,
    max_loss: float | None = None,
) -> GateResult:
    """Pass or fail an audit. Floors are accuracies after the edit, and `max_loss` a change, from 0 to 1."""
    if not all(
        0 <= share <= 1 for share in (min_overall, min_worst, min_class, max_loss) if share is not None
    ):
        raise WorkbenchError("the gate's floors and its largest loss must lie between 0 and 1")
    counts, edit = audit.evidence.counts, audit.evidence.edit
    if min_worst is not None and not counts[0].whole.named_groups and not audit.unaudited_groups:
        raise WorkbenchError("a floor for the worst group needs groups; name their column with --by")
    if not edit.edited:  # Packs that score alike can lose nothing.
        max_loss = None
    verdict = [f"The verdict is {audit.verdict}."]
    allowed = (
        [f"The gate allows a loss of {listing([*map(str, audit.allowances)], 20)}."]
        if audit.allowances
        else []
    )

    def result(exit_code: int, reasons: list[str]) -> GateResult:
        return GateResult(exit_code, [*verdict, *allowed, *reasons])

    for count in counts:
        lost = _not_allowed(audit, count.paired, "lost")
        missed = list(_missed_floors(count.whole, min_overall, min_worst, min_class))
        if lost or missed:
            return result(HARMED, [*(harms(count.paired, lost) if allowed else []), *missed])

    unseen = []
    if min_worst is not None or max_loss is not None:
        unseen += audit.unaudited_groups
    if min_class is not None:
        unseen += audit.unaudited_classes
    if unseen:
        return result(INCONCLUSIVE, [f"No image of {listing(unseen)} is left to check the limits on."])
    for rows in (count.paired for count in counts):
        if obstacles := [*doubts(rows, _not_allowed(audit, rows, "may have lost")), *blind_spots(rows, edit)]:
            return result(INCONCLUSIVE, obstacles[:1])

    if max_loss is not None:
        limit = f"a loss of over {100 * max_loss:g} points"
        if unsure := [row.title for count in counts for row in _unbounded(audit, count.paired, max_loss)]:
            return result(
                INCONCLUSIVE, [f"For {listing([*dict.fromkeys(unsure)])}, {limit} is not ruled out."]
            )
        return result(
            PASSED,
            [
                f"Otherwise, {limit} is ruled out for every group."
                if allowed
                else f"Nothing was harmed, and {limit} is ruled out for every group."
            ],
        )
    if audit.verdict in ("improved", "unchanged"):
        return result(PASSED, [])
    if not any(count.paired.found("lost") or count.paired.found("may have lost") for count in counts):
        return result(INCONCLUSIVE, [])
    if all(any(has_gained(row, edit.earlier_packs) for row in count.earned.every_row) for count in counts):
        return result(PASSED, ["Every loss is within that."])
    return result(INCONCLUSIVE, ["Every loss is within that, but nothing clearly gained in return."])


def _not_allowed(audit: Audit, rows: Comparison, finding: Finding) -> list[Row]:
    return [row for row in rows.found(finding) if not is_allowed(row, rows, audit.allowances)]


def _unbounded(audit: Audit, rows: Comparison, max_loss: float) -> list[Row]:
    """The groups, or else the whole, whose interval leaves room for a larger loss that is not allowed."""
    unbounded = []
    for row in rows.groups or [rows.overall]:
        excused = sum(cell.broken - cell.fixed for cell in excused_cells(row, rows, audit.allowances))
        is_named = row.broken > row.fixed and any(allowance.covers(row) for allowance in audit.allowances)
        if not is_named and (not row.change_interval or row.change_interval[0] + excused / row.n < -max_loss):
            unbounded.append(row)
    return unbounded


def _missed_floors(
    rows: Comparison, overall: float | None, group: float | None, cls: float | None
) -> Iterator[str]:
    for of_kind, floor in (([rows.overall], overall), (rows.named_groups, group), (rows.classes, cls)):
        worst = min((row for row in of_kind if row.n), key=lambda row: row.accuracy_after or 0, default=None)
        if floor is not None and worst and worst.correct_after / worst.n < floor - 1e-12:
            right = f"{worst.correct_after:,} of {worst.n:,}"
            yield f"With {right} right, {subject(worst, rows)} is below the floor of {100 * floor:g}%."
