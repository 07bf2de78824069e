"""One class's dev accuracy in each group, and what it is mistaken for. Only a large terminal has room."""

from typing import TYPE_CHECKING

from textual.content import Content

from workbench.tui.kit import paint
from workbench.tui.kit.rows import Rows
from workbench.tui.panes import numbers
from workbench.tui.panes.figures import ImagesWanted
from workbench.tui.state.inspecting import ClassFigures

if TYPE_CHECKING:
    from audits.statistics.rows import Row

_MOST_MISTAKES = 8


class Profile(Rows["Row | tuple[str, int] | str"]):
    def __init__(self) -> None:
        super().__init__(
            _draw,
            id="profile",
            key=lambda item: item if isinstance(item, str | tuple) else item.title,
            selectable=lambda item: not isinstance(item, str | tuple),
        )
        self.add_class("pane")
        self.border_title = "This class on dev"

    def show_class_figures(self, class_figures: ClassFigures | None) -> None:
        subtitle = "partial" if class_figures and class_figures.is_partial else ""
        if subtitle != (self.border_subtitle or ""):  # Setting it repaints the pane.
            self.border_subtitle = subtitle
        if class_figures is None:
            self.show([])
            return
        lost = [(m.variant or m.taken_by, len(m.rows)) for m in class_figures.lost[:_MOST_MISTAKES]]
        taken = [(m.label, len(m.rows)) for m in class_figures.taken[:_MOST_MISTAKES]]
        items: list[Row | tuple[str, int] | str] = []
        cells = class_figures.cells
        for title, section in (("By group", cells), ("Loses images to", lost), ("Takes images of", taken)):
            items += ["", title, *section] if section else []
        self.show(items[1:], "No mistakes.", from_top=not self.is_in_use)

    def action_select(self) -> None:
        if not isinstance(row := self.item, str | tuple | None):
            self.post_message(ImagesWanted(row))


def _draw(item: "Row | tuple[str, int] | str", width: int) -> Content:
    if isinstance(item, str):
        return paint.plain(item, paint.MUTED)
    if isinstance(item, tuple):
        return paint.line(width, paint.plain(item[0]), paint.cell(f"{item[1]:,}", 4))
    count, bar = paint.cell(f"{item.n:,}", 3, paint.MUTED), paint.bar(item.accuracy_after, width // 4)
    return paint.line(
        width, paint.plain(item.title), count, bar, numbers.rate(item.accuracy_after), numbers.change(item)
    )
