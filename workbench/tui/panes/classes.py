"""The list of classes, with search and sorting."""

from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message

from descriptor_store.common.text import fold
from descriptor_store.pack import PackClass
from workbench.tui.kit import paint
from workbench.tui.kit.inputs import Line
from workbench.tui.kit.rows import Rows
from workbench.tui.panes import numbers
from workbench.tui.state.session import Session

if TYPE_CHECKING:
    from audits.statistics.rows import Row

ORDERS = ("pack order", "accuracy", "gap", "change", "name")


class ClassList(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "clear", "Clear search", show=False),
        Binding("down", "leave_search", show=False),
        Binding("enter", "leave_search", show=False, priority=True),
    ]

    class Changed(Message):
        """Another class may be under the cursor."""

    def __init__(self, session: Session) -> None:
        super().__init__(classes="pane")
        self._session = session
        self.order = ORDERS[0]
        self._figures: dict[str | None, Row] = {}
        self._gaps: dict[str, float] = {}
        self._margins: dict[str, float] = {}
        self._is_partial = False
        self.search = Line(placeholder="Search classes, variants and descriptors", id="search")
        self.rows: Rows[PackClass] = Rows(self._draw, id="classes", header=self._header, key=lambda c: c.name)

    def compose(self) -> ComposeResult:
        self.search.display = False
        yield self.search
        yield self.rows

    def on_mount(self) -> None:
        self._session.watch("figures", self._take_figures)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "leave_search" or self.screen.focused is self.search

    def figure_of(self, name: str) -> "Row | None":
        return self._figures.get(name)

    def start_search(self) -> None:
        self.search.display = True
        self.add_class("searched")
        self.screen.set_focus(self.search)

    def next_order(self) -> None:
        usable = ORDERS if self._figures else (ORDERS[0], ORDERS[-1])
        self.order = (
            usable[(usable.index(self.order) + 1) % len(usable)] if self.order in usable else usable[0]
        )
        self.list_classes(from_top=True)
        self.post_message(self.Changed())
        self._break_ties(from_top=True)

    def go_to(self, name: str) -> bool:
        if not any(cls.name == name for cls in self.rows.items):
            self.action_clear()
        return self.rows.go_to(lambda cls: cls.name == name)

    def action_clear(self) -> None:
        if self.search.display:
            if self.search.has_focus:
                self.screen.set_focus(self.rows)
            self.search.value, self.search.display = "", False
            self.remove_class("searched")
            self.list_classes()

    def action_leave_search(self) -> None:
        self.list_classes()
        self.screen.set_focus(self.rows)

    @on(Line.Changed)
    def _search(self, event: Line.Changed) -> None:
        event.stop()
        self.list_classes(from_top=bool(event.value))
        self.post_message(self.Changed())

    def list_classes(self, *, from_top: bool = False) -> None:
        every = self._session.pack.classes
        classes = self._sorted(list(every))
        if wanted := fold(self.search.value):
            named = [cls for cls in classes if wanted in fold(cls.name)]
            classes = named + [c for c in classes if wanted not in fold(c.name) and _mentions(c, wanted)]
        self.rows.show(
            classes, "Nothing matches." if every else "No classes yet: n adds one.", from_top=from_top
        )
        title = f"Classes {f'{len(classes):,} of ' if wanted else ''}{len(every):,}"
        subtitle = "" if self.order == ORDERS[0] else f"by {self.order}"
        if (title, subtitle) != (self.border_title, self.border_subtitle):  # Setting one repaints the pane.
            self.border_title, self.border_subtitle = title, subtitle

    def _sorted(self, classes: list[PackClass]) -> list[PackClass]:
        """The classes in the chosen order, the worst first. Classes without dev images go last."""
        if self.order == "name":
            return sorted(classes, key=lambda cls: fold(cls.name))
        if self.order == "gap":
            return sorted(classes, key=lambda cls: -self._gaps.get(cls.name, -1))
        if self.order == ORDERS[0]:
            return classes
        measure = "change" if self.order == "change" else "accuracy_after"
        return sorted(
            classes,
            key=lambda cls: (
                getattr(self._figures.get(cls.name), measure, 2),
                self._margins.get(cls.name, 0),
            ),
        )

    def _take_figures(self) -> None:
        live = None if self._session.problem else self._session.live
        self._figures = {row.name: row for row in live.total.classes} if live else {}
        self._gaps = live.gaps if live else {}
        self._is_partial = live is not None and live.dev.is_partial
        self.list_classes()
        self._break_ties()

    def _break_ties(self, *, from_top: bool = False) -> None:
        """Order the classes that have no image right by their margin, the furthest from right first."""
        live, moves = self._session.live, self.rows.moves
        tied = [row.title for row in self._figures.values() if not row.correct_after]
        if live is None or self.order != "accuracy" or len(tied) < 2:
            self._session.jobs.drop("margins")
            self._margins = {}
            return

        def work() -> dict[str, float]:
            from workbench.tui.state.weak_spots import class_margins

            return class_margins(live, tied)

        def measured(margins: dict[str, float]) -> None:
            self._margins = margins
            self.list_classes(from_top=from_top and moves == self.rows.moves)
            self.post_message(self.Changed())

        self._session.jobs.latest("margins", work, measured, afterwards=True)

    def _header(self, width: int) -> Content:
        if not self._figures:
            return paint.line(width, paint.BLANK, paint.cell("descriptors", 11))
        gap = [paint.cell("gap", 3)] if self._gaps else []
        mark = numbers.partial_mark(self._is_partial)
        return paint.line(width, mark, paint.cell("n", 4), paint.cell("acc", 4), paint.cell("chg", 5), *gap)

    def _draw(self, cls: PackClass, width: int) -> Content:
        name = paint.plain(cls.name)
        if not self._figures:
            count = sum(len(variant.descriptors) for variant in cls.variants)
            return paint.line(width, name, paint.cell(f"{count:,}", 4, paint.MUTED))
        row, gap = self._figures.get(cls.name), self._gaps.get(cls.name)
        cells = [
            paint.cell(f"{row.n:,}" if row else "0", 4, paint.MUTED),
            numbers.rate(row.accuracy_after if row else None),
            numbers.change(row),
        ]
        if self._gaps:
            cells.append(
                paint.cell("·", 3, paint.MUTED) if gap is None else paint.cell(f"{100 * gap:.0f}", 3)
            )
        return paint.line(width, name, *cells)


def _mentions(cls: PackClass, wanted: str) -> bool:
    texts = (text for v in cls.variants for text in (v.name or "", *(d.text for d in v.descriptors)))
    return wanted in fold(" | ".join(texts))
