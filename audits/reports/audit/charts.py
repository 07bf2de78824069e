"""The charts that every report shares: which rows they show, and the lines under them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from audits.compare.findings import Audit
from audits.reports.audit.sentences import percent, points, span
from audits.statistics.gaps import Gap
from audits.statistics.rows import Finding, Row
from descriptor_store.common.text import counted, listing

_MOST_GROUPS, _MOST_CLASSES, _MOST_CELLS = 30, 14, 8
_MOST_NAMED = 3


@dataclass(frozen=True)
class Section:
    """A chart. `rest` sums up the rows that it has no room for, and `lines` go under it."""

    title: str
    rows: list[Row]
    rest: str
    lines: list[str]


def sections(audit: Audit, everything: bool = False) -> list[Section]:
    """The charts in their order. `everything` lists every row, not only the notable ones."""

    def section(title: str, rows: list[Row], most: int, lines: list[str]) -> Section:
        return Section(title, *notable(rows, None if everything else most), lines)

    groups = _groups_by_column(audit).items()
    found = [
        section("Overall", [audit.overall], 1, _overall_lines(audit)),
        *(
            section(f"By {by}", rows, _MOST_GROUPS, _balance_lines(rows) + _gap_lines(audit, by))
            for by, rows in groups
        ),
        section("By class", by_change(audit.classes), _MOST_CLASSES, _cost_lines(audit, everything)),
        section("By class and group", audit.cells if everything else _telling_cells(audit), _MOST_CELLS, []),
    ]
    return [section for section in found if section.rows]


def _groups_by_column(audit: Audit) -> dict[str, list[Row]]:
    """Each grouping's rows, the worst served before the edit first. Binned columns keep their order."""
    found: dict[str, list[Row]] = {}
    for row in audit.groups:
        found.setdefault(row.by or "", []).append(row)
    for by, rows in found.items():
        if by not in audit.images.collection.data.orders:
            rows.sort(key=lambda row: (row.name is None, row.accuracy_before or 0))
    return found


def notable(rows: Sequence[Row], most: int | None) -> tuple[list[Row], str]:
    """At most `most` rows, in their order: losses first get a place, then gains. And a word on the rest."""
    if most is None or len(rows) <= most:
        return list(rows), ""
    priority: dict[Finding | None, int] = {"lost": 0, "may have lost": 1, "gained": 2, None: 3}
    ranked = sorted(rows, key=lambda row: (priority[row.finding], row.p, -abs(row.change or 0)))
    shown = {id(row) for row in ranked[:most]}
    findings = Counter(row.finding for row in ranked[most:])
    parts = [
        f"{findings[finding]:,} {finding or 'with no clear change'}"
        for finding in priority
        if findings[finding]
    ]
    return [row for row in rows if id(row) in shown], f"{len(rows) - most:,} more: {listing(parts)}."


def by_change(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.change or 0)


def _telling_cells(audit: Audit) -> list[Row]:
    """The cells with a finding that are not simply a whole class or a whole group."""
    wholes = {(row.label, row.by, row.group): row.n for row in (*audit.classes, *audit.groups)}
    return by_change(
        [
            cell
            for cell in audit.cells
            if cell.finding
            and cell.n not in (wholes[cell.label, None, None], wholes[None, cell.by, cell.group])
        ]
    )


def _overall_lines(audit: Audit) -> list[str]:
    row = audit.overall
    if not row.n:
        return []
    return [
        f"{row.fixed:,} fixed, {row.broken:,} broken. Class-balanced accuracy: "
        f"{percent(row.balanced_before, 1)} → {percent(row.balanced_after, 1)}."
    ]


def _gap_lines(audit: Audit, by: str) -> list[str]:
    lines = [line for gap in audit.gaps if gap.by == by for line in _gap(gap)]
    named = [row for row in audit.named_groups if row.by == by]
    if len(named) > 1 and named[0].balanced_after is None:
        lines.append(
            "No class appears in every group, so the groups' figures also reflect their mix of classes."
        )
    return lines


def _balance_lines(rows: Sequence[Row]) -> list[str]:
    """Class-balanced accuracy, where it says anything that the raw figure does not."""
    rows = [row for row in rows if row.balanced_after is not None]
    if all((r.balanced_before, r.balanced_after) == (r.accuracy_before, r.accuracy_after) for r in rows):
        return []
    figures = [f"{row.title} {percent(row.balanced_before)} → {percent(row.balanced_after)}" for row in rows]
    return [f"Class-balanced, on the classes that all groups have: {listing(figures, _MOST_GROUPS)}."]


def _gap(gap: Gap) -> list[str]:
    before, after = gap.before, gap.after
    return [
        f"Worst group: {before.worst_group} at {percent(before.worst)} → {after.worst_group} at "
        f"{percent(after.worst)} ({points(gap.worst_change)}, interval {span(gap.worst_change_interval)}).",
        f"Gap from best to worst: {100 * before.gap:.0f} → {100 * after.gap:.0f} points "
        f"({points(gap.gap_change)}, interval {span(gap.gap_change_interval)}). Noise floor: equal groups of "
        f"these sizes would show {100 * before.noise_floor:.0f} → {100 * after.noise_floor:.0f} by chance.",
    ]


def _cost_lines(audit: Audit, everything: bool) -> list[str]:
    """Who paid: the edited classes that take more wrong images than before, and where broken images went."""
    greedy = [cls for cls in audit.edited_classes if cls.false_positives_after > cls.false_positives_before]
    greedy.sort(key=lambda cls: cls.false_positives_before - cls.false_positives_after)
    counts = [
        f"{cls.name!r} {cls.false_positives_before:,} → {cls.false_positives_after:,}" for cls in greedy
    ]
    lines = [f"False positives into edited classes rose: {listing(counts, _MOST_NAMED)}."] if counts else []
    losers = by_change(audit.losing_classes)
    for row in losers if everything else losers[:_MOST_CLASSES]:
        names = takers(audit, row, _MOST_NAMED)
        lines.append(
            f"The {counted(row.broken, 'broken image')} of {row.name!r} went to {names}. "
            f"Its precision: {precision_change(row)}."
        )
    return lines


def precision_change(row: Row) -> str:
    return f"{percent(row.precision_before)} → {percent(row.precision_after)}"


def takers(audit: Audit, row: Row, most: int = 5) -> str:
    """The variants that took a class's broken images."""
    flows = [flow for flow in audit.flows if flow.label == row.name]
    return listing([f"{flow.variant or flow.taken_by!r} ({flow.n:,})" for flow in flows], most)
