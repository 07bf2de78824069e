"""An audit as text for a terminal. Marks and words carry the meaning; colour only repeats it."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from audits.compare.findings import Audit
from audits.reports.audit import charts, sentences
from audits.statistics.rows import Row
from descriptor_store.common.text import printable

VERDICT_COLOURS = {"improved": "green", "unchanged": "blue", "harmed": "red", "inconclusive": "yellow"}
FINDING_COLOURS = {"gained": "green", "lost": "red", "may have lost": "yellow", None: ""}
_MOST_SKIPPED = 10


def render(audit: Audit, width: int, *, everything: bool = False) -> RenderableType:
    """The report. `everything` lists every row and skipped image, not only the notable ones."""
    return Group(*verdict(audit), details(audit, width, everything=everything))


def details(audit: Audit, width: int, *, everything: bool = False) -> RenderableType:
    """The report below its verdict."""
    sections = charts.sections(audit, everything)
    chart = Chart([row for section in sections for row in section.rows], width)
    parts: list[RenderableType] = []
    for section in sections:
        rest = [f"{section.rest} --all lists them."] if section.rest else []
        parts += [
            "",
            chart.table(section.title, section.rows),
            *paragraphs(rest, "dim"),
            *paragraphs(section.lines),
        ]
    parts += ["", Text(sentences.LEGEND, "dim")]
    for title, lines in sentences.remarks(audit, None if everything else _MOST_SKIPPED):
        parts += ["", Text(title, "bold"), *paragraphs(lines)]
    return Group(*parts)


def verdict(audit: Audit) -> Iterator[RenderableType]:
    badge = (f" {audit.verdict.upper()} ", f"bold reverse {VERDICT_COLOURS[audit.verdict]}")
    yield Text.assemble(badge, " ", (printable(audit.headline), "bold"))
    yield from paragraphs(sentences.beside_the_verdict(audit))
    yield from paragraphs([f"{sentences.heading(audit)} on {sentences.setting(audit)}"], "dim")


def paragraphs(lines: Iterable[str], style: str = "") -> list[RenderableType]:
    return [
        Padding(Text(printable(line), style, overflow="fold"), (0, 0, 0, 2), expand=False) for line in lines
    ]


def bar(share: float | None, width: int, style: str = "") -> Text:
    filled = round(width * (share or 0))
    return Text.assemble(("█" * filled, style), ("░" * (width - filled), "dim"))


class Chart:
    """Tables whose columns line up from one section to the next."""

    def __init__(
        self, rows: Sequence[Row], width: int, headers: Sequence[str] = ("before", "after"), digits: int = 0
    ) -> None:
        self._headers, self._digits = headers, digits
        self._rate = len(f" {sentences.percent(1, digits)}")
        self._widths = [max(map(cell_len, cells)) for cells in zip(*(_figures(row, digits) for row in rows))]
        spare = width - sum(self._widths) - 2 * self._rate - 8
        longest = max(18, *(cell_len(printable(row.title)) + 2 for row in rows))
        word = max(cell_len(word) for row in rows for word in printable(row.title).split()) + 2
        self._name = max(10, min(word, spare - 6), min(longest, spare - 16, max(24, spare // 2)))
        self._bar = max(3, min(24, (spare - self._name) // 2))

    def table(self, title: str, rows: Sequence[Row]) -> Table:
        table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="dim")
        table.add_column(Text(printable(title), "bold not dim"), width=self._name, overflow="fold")
        for header in self._headers:
            table.add_column(header, width=self._bar + self._rate)
        table.add_column("right", width=self._widths[0], justify="right")
        table.add_column("", width=self._widths[1], justify="right")
        table.add_column("change", width=max(6, self._widths[2]))
        for row in rows:
            colour = FINDING_COLOURS[row.finding]
            counts, change, interval = _figures(row, self._digits)
            table.add_row(
                Padding(Text(printable(row.title), overflow="fold"), (0, 0, 0, 2)),
                self._gauge(row.accuracy_before, "bright_black"),
                self._gauge(row.accuracy_after, colour or "blue"),
                Text(counts),
                Text(change, f"bold {colour}"),
                Text(interval, "dim"),
            )
        return table

    def _gauge(self, share: float | None, style: str) -> Text:
        return bar(share, self._bar, style) + sentences.percent(share, self._digits).rjust(self._rate)


def _figures(row: Row, digits: int) -> tuple[str, str, str]:
    return (
        f"{row.correct_before:,} → {row.correct_after:,} of {row.n:,}",
        f"{sentences.MARKS[row.finding]:1} {sentences.points(row.change, digits):>3}",
        sentences.span(row.change_interval, digits),
    )
