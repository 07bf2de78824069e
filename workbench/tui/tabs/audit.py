"""An audit's verdict and chart. Every row leads to its images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from workbench.tui.kit import paint
from workbench.tui.kit.page import Passage, draw_passage
from workbench.tui.kit.rows import Rows
from workbench.tui.panes import numbers
from workbench.tui.panes.figures import ImagesWanted
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Session
from workbench.tui.tabs.tab import Tab

if TYPE_CHECKING:
    from audits.compare.findings import Audit
    from audits.statistics.rows import Row

_NOTHING = """Press a to compare two versions on the attached images.

An audit says who gained, who lost, and whether that is more than chance. It leaves out the dev images \
that guided either version."""
# The app's way to do what an audit's next command does.
_NEXT_STEPS = {
    "worth": "Enter on a row that lost opens its dev images, and 1 shows what each descriptor costs.",
    "check": "Mend the skipped files, then read the data again with d.",
    "diff": "3 shows which classes came and went. Audit the other edits without that.",
    "audit": "Attach more images with d, and audit again with a.",
}
_MOST_SKIPPED = 20
_WITH_COUNTS = 110
_FINDING_TONES = {"gained": paint.GOOD, "lost": paint.BAD, "may have lost": paint.WARN, None: paint.ACCENT}


@dataclass(frozen=True)
class _Bar:
    row: "Row"


class AuditTab(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "screen.audit", "New audit", tooltip="Compare two versions"),
        Binding(
            "i", "images", "Images", key_display="⏎", tooltip="Browse this row's fixed and broken dev images"
        ),
        Binding("s", "screen.save_report", "Save report", tooltip="Save the audit as HTML, Markdown or CSV"),
        Binding("l", "everything", "All rows", tooltip="List every row, or only the notable ones"),
        Binding("T", "screen.tune", "Tune"),
        Binding("E", "screen.export", "Export"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.audit: Audit | None = None
        self._outcome: Sequence[str] = ()
        self._shows_everything = False
        self._name_width = 0
        self.chart: Rows[Passage | str | _Bar] = Rows(
            self._draw, id="chart", selectable=lambda item: isinstance(item, _Bar), wraps=True
        )

    def compose(self) -> ComposeResult:
        yield self.chart.add_class("pane")

    def on_mount(self) -> None:
        self.chart.border_title = "Audit"
        self.chart.show([], _NOTHING)

    def enter(self) -> None:
        self.screen.set_focus(self.chart)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.audit is not None or action not in ("images", "everything")

    def show(self, audit: "Audit", outcome: Sequence[str] = ()) -> None:
        """`outcome` tells of the work that ended in this audit."""
        from audits.reports.audit import charts, sentences

        self.audit, self._outcome = audit, outcome
        tone = numbers.VERDICT_TONES[audit.verdict]
        items: list[Passage | str | _Bar] = [
            Passage(
                audit.headline,
                "bold",
                paint.plain(f" {audit.verdict.upper()} ", f"bold reverse {tone}") + " ",
            ),
            *(Passage(reword(reason)) for reason in sentences.beside_the_verdict(audit)),
            Passage(f"On {sentences.setting(audit)}.", paint.MUTED),
            *(Passage(reword(line), paint.ACCENT) for line in outcome),
        ]
        for section in charts.sections(audit, self._shows_everything):
            items += [Passage(""), section.title, *map(_Bar, section.rows)]
            items += [Passage(f"{section.rest} l lists them.", paint.MUTED, "  ")] if section.rest else []
            items += [Passage(reword(text), paint.MUTED, "  ") for text in section.lines]
        items += [Passage(""), Passage(sentences.LEGEND, paint.MUTED)]
        for title, texts in sentences.remarks(audit, None if self._shows_everything else _MOST_SKIPPED):
            items += [
                Passage(""),
                Passage(title, paint.HEADING),
                *(Passage(reword(text), "", "  ") for text in texts),
            ]
        if step := audit.next_step and _NEXT_STEPS[audit.next_step.words[0]]:
            items += [Passage(""), Passage("Next", paint.HEADING), Passage(step, "", "  ")]
        titles = [paint.plain(item.row.title).cell_length for item in items if isinstance(item, _Bar)]
        self._name_width = max(titles, default=0) + 3
        self.chart.border_title = paint.plain(sentences.heading(audit))
        self.chart.show(items, from_top=True)
        self.refresh_bindings()

    def action_everything(self) -> None:
        if self.audit:
            self._shows_everything = not self._shows_everything
            self.show(self.audit, self._outcome)

    @on(Rows.Selected)
    def action_images(self) -> None:
        if self.audit and isinstance(item := self.chart.item, _Bar):
            self.post_message(ImagesWanted(item.row, self.audit))

    def _draw(self, item: Passage | str | _Bar, width: int) -> list[Content]:
        from audits.reports.audit import sentences

        if isinstance(item, Passage):
            return draw_passage(item, width)
        has_counts = width >= _WITH_COUNTS
        spare = width - (51 if has_counts else 37)  # Less the columns of figures.
        name = min(max(self._name_width, 20), spare - 16)
        bar = min(32, (spare - name) // 2 - 1)
        if isinstance(item, str):
            title, lead = paint.plain(item, paint.HEADING), ""
            labels = [("n", 6), ("before", bar + 5), ("after", bar + 5), ("chg", 5), ("95% interval", 13)]
            if has_counts:
                labels += [("fixed", 6), ("broken", 6)]
            cells = [paint.cell(label, size, paint.MUTED) for label, size in labels]
        else:
            row = item.row
            title, lead = paint.plain(row.title), "  "
            cells = [
                paint.cell(f"{row.n:,}", 6, paint.MUTED),
                paint.bar(row.accuracy_before, bar, paint.MUTED) + numbers.rate(row.accuracy_before),
                paint.bar(row.accuracy_after, bar, _FINDING_TONES[row.finding])
                + numbers.rate(row.accuracy_after),
                numbers.change(row),
                paint.cell(sentences.span(row.change_interval), 13, paint.MUTED),
            ]
            if has_counts:
                cells += [paint.cell(f"{count:,}", 6) for count in (row.fixed, row.broken)]
        return paint.lines(name + sum(cell.cell_length for cell in cells), title, *cells, lead=lead)
