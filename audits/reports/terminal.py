"""An audit as text for a terminal. Marks and words carry the meaning; colour only repeats it."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from audits.findings import Audit
from audits.reports import wording
from audits.statistics.rows import Row
from descriptor_store.text import counted, printable

VERDICT_COLOURS = {"improved": "green", "unchanged": "blue", "harmed": "red", "inconclusive": "yellow"}
FINDING_COLOURS = {"gained": "green", "lost": "red", "may have lost": "yellow", None: ""}
_MOST_GROUPS, _MOST_CLASSES, _MOST_CELLS, _MOST_SKIPPED = 30, 14, 8, 10


def render(audit: Audit, width: int, *, everything: bool = False) -> RenderableType:
    """`everything` lists every row and skipped image, not only the notable ones."""
    groups = wording.groups_by_column(audit)
    sections = [
        ("Overall", [audit.overall], None, wording.overall_lines(audit)),
        *((f"By {by}", rows, _MOST_GROUPS, wording.gap_lines(audit, by)) for by, rows in groups.items()),
        ("By class", wording.by_change(audit.classes), _MOST_CLASSES, wording.cost_lines(audit)),
        ("By class and group", audit.cells if everything else wording.telling_cells(audit), _MOST_CELLS, []),
    ]
    shown = [
        (title, *wording.notable(rows, None if everything else most), lines)
        for title, rows, most, lines in sections
    ]
    chart = _Chart([row for _, rows, _, _ in shown for row in rows], width)
    parts = list(verdict(audit))
    for title, rows, rest, lines in shown:
        if rows:
            parts += [
                "",
                chart.table(title, rows),
                *paragraphs([f"{rest} --all lists them."] if rest else [], "dim"),
            ]
            if rows[0].label is None and rows[0].by and wording.needs_balance(rows):
                parts.append(_balanced(rows))
            parts += paragraphs(lines)
    parts += ["", Text(wording.LEGEND, "dim")]
    skipped = [f"{item['path']}: {item['reason']}" for item in audit.skipped]
    if not everything and len(skipped) > _MOST_SKIPPED:
        skipped[_MOST_SKIPPED:] = [f"{len(skipped) - _MOST_SKIPPED:,} more; --all lists them."]
    for title, lines in (
        ("Is it the meaning?", wording.control_lines(audit)),
        (f"Skipped {counted(len(audit.skipped), 'image')}", skipped),
        ("Keep in mind", [*audit.cautions, *audit.notes, *wording.accounting_lines(audit)]),
    ):
        if lines:
            parts += ["", Text(title, "bold"), *paragraphs(lines)]
    return Group(*parts)


def verdict(audit: Audit) -> Iterator[RenderableType]:
    badge = (f" {audit.verdict.upper()} ", f"bold reverse {VERDICT_COLOURS[audit.verdict]}")
    yield Text.assemble(badge, " ", (wording.HEADLINES[audit.verdict], "bold"))
    yield from paragraphs(audit.reasons)
    yield from paragraphs([f"{wording.heading(audit)} on {wording.setting(audit)}"], "dim")


def paragraphs(lines: Iterable[str], style: str = "") -> list[RenderableType]:
    return [
        Padding(Text(printable(line), style, overflow="fold"), (0, 0, 0, 2), expand=False) for line in lines
    ]


def bar(share: float | None, width: int, style: str = "") -> Text:
    filled = round(width * (share or 0))
    return Text.assemble(("█" * filled, style), ("░" * (width - filled), "dim"))


class _Chart:
    """Tables whose columns line up from one section to the next."""

    def __init__(self, rows: Sequence[Row], width: int) -> None:
        self._widths = [max(cell_len(cells[index]) for cells in map(_figures, rows)) for index in range(3)]
        spare = width - sum(self._widths) - 2 * len(" 100%") - 8
        longest = max(18, *(cell_len(printable(row.title)) + 2 for row in rows))
        self._name = max(10, min(longest, spare - 16, max(24, spare // 2)))
        self._bar = max(3, min(24, (spare - self._name) // 2))

    def table(self, title: str, rows: Sequence[Row]) -> Table:
        table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="dim")
        table.add_column(Text(printable(title), "bold not dim"), width=self._name, overflow="fold")
        for header in ("before", "after"):
            table.add_column(header, width=self._bar + len(" 100%"))
        table.add_column("right", width=self._widths[0], justify="right")
        table.add_column("", width=self._widths[1], justify="right")
        table.add_column("change", width=max(6, self._widths[2]))
        for row in rows:
            colour = FINDING_COLOURS[row.finding]
            counts, change, interval = _figures(row)
            table.add_row(
                Padding(Text(printable(row.title), overflow="fold"), (0, 0, 0, 2)),
                bar(row.accuracy_before, self._bar, "bright_black")
                + f" {wording.percent(row.accuracy_before):>4}",
                bar(row.accuracy_after, self._bar, colour or "blue")
                + f" {wording.percent(row.accuracy_after):>4}",
                Text(counts),
                Text(change, f"bold {colour}"),
                Text(interval, "dim"),
            )
        return table


def _figures(row: Row) -> tuple[str, str, str]:
    return (
        f"{row.correct_before:,} → {row.correct_after:,} of {row.n:,}",
        f"{wording.MARKS[row.finding]:1} {wording.points(row.change):>3}",
        wording.span(row.change_interval),
    )


def _balanced(rows: Sequence[Row]) -> RenderableType:
    figures = [
        f"{row.title} {wording.percent(row.balanced_before)} → {wording.percent(row.balanced_after)}"
        for row in rows
        if row.balanced_after is not None
    ]
    return paragraphs([f"Class-balanced, on the classes that all groups have: {', '.join(figures)}."])[0]
