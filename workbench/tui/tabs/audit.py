"""An audit's verdict and chart. Every row leads to its images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
_CONTROLS_RUNNING = "The random-text controls are running. They cannot change the verdict."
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
        # Why the audit has no controls, if it lacks them.
        self._lack = ""
        self._shows_everything = False
        self._name_width = 0
        self.chart: Rows[Passage | str | _Bar] = Rows(
            self._draw,
            id="chart",
            key=lambda item: (item.row.by, item.row.label, item.row.name) if isinstance(item, _Bar) else None,
            selectable=lambda item: isinstance(item, _Bar),
            wraps=True,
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

    @property
    def awaits_controls(self) -> bool:
        return self._lack == _CONTROLS_RUNNING

    def show(self, audit: "Audit", outcome: Sequence[str] = (), *, awaits_controls: bool = False) -> None:
        """`outcome` tells of the work that ended in this audit."""
        self._outcome, self._lack = outcome, _CONTROLS_RUNNING if awaits_controls else ""
        self._list(audit, from_top=True)

    def add_controls(self, audit: "Audit") -> None:
        if self.awaits_controls:
            self._lack = ""
            self._list(audit, from_top=False)

    def give_up_controls(self, why: str) -> None:
        """The verdict stands, and a report of it says what is missing."""
        if self.audit and self.awaits_controls:
            self._lack = f"This audit has no random-text controls: {why}."
            self._list(replace(self.audit, notes=[*self.audit.notes, self._lack]), from_top=False)

    def _list(self, audit: "Audit", *, from_top: bool) -> None:
        from audits.reports.audit import charts, sentences

        self.audit = audit
        tone = numbers.VERDICT_TONES[audit.verdict]
        items: list[Passage | str | _Bar] = [
            Passage(
                audit.headline,
                "bold",
                paint.plain(f" {audit.verdict.upper()} ", f"bold reverse {tone}") + " ",
            ),
            *(Passage(reword(reason)) for reason in sentences.beside_the_verdict(audit)),
            Passage(f"On {sentences.setting(audit)}.", paint.MUTED),
            *(Passage(reword(line), paint.ACCENT) for line in (*self._outcome, self._lack) if line),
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
        self.chart.show(items, from_top=from_top)
        self.refresh_bindings()

    def action_everything(self) -> None:
        if self.audit:
            self._shows_everything = not self._shows_everything
            self._list(self.audit, from_top=True)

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
