"""An audit as a pass or a failure, for continuous integration."""

from collections.abc import Iterator

from audits.compare.allowances import allowance_lines, excused_cells, is_allowed
from audits.compare.findings import HARMED, INCONCLUSIVE, PASSED, Audit, GateResult
from audits.statistics.comparison import Comparison
from audits.statistics.rows import Finding, Row
from audits.statistics.verdict import (
    blind_spots,
    confirmed_gains,
    doubts,
    fallen_worst,
    harms,
    has_gained,
    incomparable,
    subject,
)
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
    limits = (min_overall, min_worst, min_class, max_loss)
    if not all(0 <= share <= 1 for share in limits if share is not None):
        raise WorkbenchError("the gate's floors and its largest loss must lie between 0 and 1")
    if min_worst is not None and not audit.named_groups and not audit.unaudited_groups:
        raise WorkbenchError("a floor for the worst group needs groups; name their column with --by")
    if not audit.evidence.edit.edited:  # Packs that score alike can lose nothing.
        max_loss = None
    unseen = [
        *(audit.unaudited_groups if min_worst is not None or max_loss is not None else []),
        *(audit.unaudited_classes if min_class is not None else []),
    ]
    result = (
        _harm(audit, min_overall, min_worst, min_class)
        or _obstacle(audit, unseen)
        or (_gain(audit) if max_loss is None else _harmless(audit, max_loss))
    )
    reasons = [f"The verdict is {audit.verdict}.", *allowance_lines(audit.allowances), *result.reasons]
    return GateResult(result.exit_code, reasons)


def _harm(audit: Audit, overall: float | None, group: float | None, cls: float | None) -> GateResult | None:
    """A failure if a row lost more than is allowed, or is below its floor."""
    for count in audit.evidence.counts:
        lost = _not_allowed(audit, count.paired, "lost")
        missed = list(_missed_floors(count.whole, overall, group, cls))
        if lost or missed:
            # Without allowances, the verdict has named these rows.
            named = harms(count.paired, lost) if audit.allowances else []
            return GateResult(HARMED, count.introduced([*named, *missed]))
    return None


def _obstacle(audit: Audit, unseen: list[str]) -> GateResult | None:
    """A failure if the data could not show a harm, or leaves one open."""
    if unseen:
        return GateResult(INCONCLUSIVE, [f"No image of {listing(unseen)} is left to check the limits on."])
    for count in audit.evidence.counts:
        rows = count.paired
        doubtful = _not_allowed(audit, rows, "may have lost")
        if obstacles := [*doubts(rows, doubtful), *blind_spots(rows, audit.evidence.edit)]:
            return GateResult(INCONCLUSIVE, count.introduced(obstacles[:1]))
    return None


def _harmless(audit: Audit, max_loss: float) -> GateResult:
    """A pass if a larger loss is ruled out, be there a gain or not."""
    limit = f"a loss of over {100 * max_loss:g} points"
    for count in audit.evidence.counts:
        if unsure := dict.fromkeys(row.title for row in _unbounded(audit, count.paired, max_loss)):
            reason = f"For {listing([*unsure])}, {limit} is not ruled out."
            return GateResult(INCONCLUSIVE, count.introduced([reason]))
    lead = "Otherwise," if audit.allowances else "Nothing was harmed, and"
    where = "every group" if audit.groups else "the whole"
    return GateResult(PASSED, [f"{lead} {limit} is ruled out for {where}."])


def _gain(audit: Audit) -> GateResult:
    """A pass if the verdict is good, or if a gain makes up for losses that are all allowed."""
    counts, edit = audit.evidence.counts, audit.evidence.edit
    if audit.verdict in ("improved", "unchanged"):
        return GateResult(PASSED, [])
    if not any(count.paired.found("lost") or count.paired.found("may have lost") for count in counts):
        return GateResult(INCONCLUSIVE, [])
    within = "Every loss is within that"
    if edit.added:
        return GateResult(INCONCLUSIVE, [f"{within}.", incomparable(edit)])
    for rows in (count.earned for count in counts):
        if confirmed_gains(rows, edit.earlier_packs):
            continue
        if not any(has_gained(row, edit.earlier_packs) for row in rows.every_row):
            return GateResult(INCONCLUSIVE, [f"{within}, but nothing clearly gained in return."])
        if fell := [row.title for row in fallen_worst(rows) if not is_allowed(row, rows, audit.allowances)]:
            reason = f"{within}, but the worst group fell by more than its noise: {listing(fell)}."
            return GateResult(INCONCLUSIVE, [reason])
    return GateResult(PASSED, [f"{within}."])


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
