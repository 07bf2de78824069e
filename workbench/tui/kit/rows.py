"""The house list. It draws only the lines in sight, so an edit costs the same in a pack of any size."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate
from typing import Any, ClassVar, Generic, TypeVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style

from workbench.tui.kit import paint

T = TypeVar("T")
# Rows this far from the cursor are wrapped. The others count as one line until it comes near.
_WRAPPED_AROUND = 120
_MOST_STRIPS = 2000


class Rows(ScrollView, Generic[T], can_focus=True):
    """A list with a cursor. `draw` turns an item and a width into a line, or into several if it `wraps`."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", "Up", show=False),
        Binding("down,j", "step(1)", "Down", show=False),
        Binding("pageup", "page(-1)", "Page up", show=False),
        Binding("pagedown", "page(1)", "Page down", show=False),
        Binding("home", "page(-1000000)", "First", show=False),
        Binding("end", "page(1000000)", "Last", show=False),
        Binding("enter", "select", "Open", show=False),
    ]

    class _Event(Message):
        def __init__(self, rows: "Rows[Any]") -> None:
            super().__init__()
            self.rows, self.item = rows, rows.item

        @property
        def control(self) -> "Rows[Any]":
            return self.rows

    class Highlighted(_Event):
        """The user moved the cursor."""

    class Selected(_Event):
        """Enter, or a double click."""

    def __init__(
        self,
        draw: Callable[[T, int], Content | list[Content]],
        *,
        id: str | None = None,
        header: Callable[[int], Content] | None = None,
        key: Callable[[T], Hashable] | None = None,
        selectable: Callable[[T], bool] = lambda _: True,
        wraps: bool = False,
    ) -> None:
        super().__init__(id=id)
        self._draw, self._header, self._key = draw, header, key
        self._selectable, self._wraps = selectable, wraps
        self.items: Sequence[T] = ()
        self.index = 0
        self.moves = 0  # By the user.
        self._header_lines = 1 if header else 0
        self._empty = paint.BLANK
        self._drawn: dict[int, list[Content]] = {}
        self._starts: Sequence[int] = range(1)
        self._strips: dict[Hashable, Strip] = {}
        self._painted: dict[int, Strip] = {}
        self._is_stale = False
        self._width = 0

    @property
    def item(self) -> T | None:
        is_there = self.index < len(self.items) and self._selectable(self.items[self.index])
        return self.items[self.index] if is_there else None

    @property
    def is_in_use(self) -> bool:
        """Whether the cursor's place is the user's, and so must stay with its item."""
        return self.has_focus or self.moves > 0

    @property
    def text(self) -> str:
        """All rows as they are drawn, also those out of sight."""
        rows = [line for index in range(len(self.items)) for line in self._lines(index)] or [self._empty]
        return "\n".join(line.plain.rstrip() for line in rows)

    def show(self, items: Sequence[T], empty: str | Content = "", *, from_top: bool = False) -> None:
        """Replace the items. The cursor stays with its item if that is still there, else in its place."""
        old = None if from_top else self.item
        self.items = items
        self._empty = paint.paragraph(empty, paint.MUTED) if isinstance(empty, str) else empty
        index = 0 if from_top else max(0, min(self.index, len(items) - 1))
        if (key := self._key) and old is not None and items and key(items[index]) != (wanted := key(old)):
            index = next((i for i, item in enumerate(items) if key(item) == wanted), index)
        has_moved, self.index = from_top or index != self.index, self._nearest(index, 1)
        self.redraw()
        if has_moved:
            self._reveal()

    def redraw(self) -> None:
        self._drawn.clear()
        self._lay_out()
        self._repaint()

    def go_to(self, is_wanted: Callable[[T], bool]) -> bool:
        index = next((index for index, item in enumerate(self.items) if is_wanted(item)), None)
        if index is not None:
            self._put(index)
        return index is not None

    def action_step(self, step: int) -> None:
        index = self._nearest(self.index + step, step)
        if index == self.index or self.item is None:  # Text past the last row must still be readable.
            self.scroll_relative(y=step, animate=False, immediate=True)
        else:
            self._move(index)

    def action_page(self, pages: int) -> None:
        step, lines = 1 if pages > 0 else -1, pages * self._height
        self.scroll_relative(y=lines, animate=False, immediate=True)
        index = self._nearest(self._index_at(self._starts[self.index] + lines), step)
        if self.item is not None and index != self.index:
            self._move(index)

    def action_select(self) -> None:
        if self.item is not None:
            self.post_message(self.Selected(self))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        """Move the cursor. Not on the click: by then the pane has the focus, and may have grown."""
        offset = event.get_content_offset(self)
        if offset is None or offset.y < self._header_lines:
            return
        at = offset.y - self._header_lines + self.scroll_offset.y
        if at < self._starts[-1] and self._selectable(self.items[index := self._index_at(at)]):
            self._move(index)

    def on_click(self, event: events.Click) -> None:
        if event.chain > 1:
            self.action_select()

    def on_resize(self) -> None:
        self.redraw()
        self._reveal()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        strip = self._painted[y] = self._line_at(y)
        return strip

    def _repaint(self) -> None:
        """Repaint the lines that differ. Most of a large terminal stays as it is between edits."""
        self._is_stale = True
        self.check_idle()

    def on_idle(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = False
        width, height = self.size
        if stale := [y for y in range(height) if self._line_at(y) is not self._painted.get(y)]:
            self.refresh(*(Region(0, y, width, 1) for y in stale))

    def _line_at(self, y: int) -> Strip:
        if self._header and self.items:
            if y == 0:
                return self._strip(self._header(self._width).stylize_before(paint.MUTED), " ", False)
            y -= 1
        if not self.items:
            wrapped = [
                part for line in self._empty.split(allow_blank=True) for part in line.wrap(self._width)
            ]
            return self._strip(wrapped[y] if y < len(wrapped) else paint.BLANK, " ", False)
        if (y := y + self.scroll_offset.y) >= self._starts[-1]:
            return self._strip(paint.BLANK, " ", False)
        index = self._index_at(y)
        is_cursor = index == self.index and self.item is not None
        return self._strip(self._lines(index)[y - self._starts[index]], "▌" if is_cursor else " ", is_cursor)

    def _strip(self, content: Content, mark: str, is_cursor: bool) -> Strip:
        base = self.get_visual_style("rows--cursor") if is_cursor else self.visual_style
        key = (content.plain, tuple(content.spans), mark, base, self._width)
        if (strip := self._strips.get(key)) is None:
            if len(self._strips) > _MOST_STRIPS:
                self._strips.clear()
            whole = paint.plain(mark, paint.ACCENT if self.has_focus else paint.MUTED) + content
            parts = whole.render(base, "", self._style)
            strip = Strip([Segment(text, style.rich_style) for text, style in parts])
            strip = self._strips[key] = strip.adjust_cell_length(self.size.width, base.rich_style)
        return strip

    def _style(self, style: str | Style) -> Style:
        return self.app.stylesheet.parse_style(style)

    @property
    def _height(self) -> int:
        return max(1, self.size.height - self._header_lines)

    def _lines(self, index: int) -> list[Content]:
        if index not in self._drawn:
            drawn = self._draw(self.items[index], self._width)
            self._drawn[index] = drawn if isinstance(drawn, list) else [drawn]
        return self._drawn[index]

    def _lay_out(self) -> None:
        self._width = max(8, self.size.width - 2)  # Less the cursor's mark and the scroll bar.
        count = len(self.items)
        self._starts = range(count + 1)
        if self._wraps and self.size.width:
            for index in range(
                max(0, self.index - _WRAPPED_AROUND), min(count, self.index + _WRAPPED_AROUND)
            ):
                self._lines(index)
            heights = (len(self._drawn[index]) if index in self._drawn else 1 for index in range(count))
            self._starts = [0, *accumulate(heights)]
        self.virtual_size = Size(0, self._starts[-1] + self._header_lines)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self._wraps and self.items:  # The wheel, or a list without a cursor, goes past what is wrapped.
            first = self._index_at(round(new_value))
            for index in range(first, min(len(self.items), first + self._height)):
                self._lines(index)
            self._lay_out()

    def _index_at(self, line: int) -> int:
        return max(0, min(bisect_right(self._starts, line) - 1, len(self.items) - 1))

    def _nearest(self, index: int, step: int) -> int:
        """The first row that takes the cursor from here in one direction, or else in the other."""
        count = len(self.items)
        index = max(0, min(index, count - 1))
        down, up = range(index, count), range(min(index, count - 1), -1, -1)
        ways = (down, up) if step > 0 else (up, down)
        return next((i for way in ways for i in way if self._selectable(self.items[i])), index)

    def _move(self, index: int) -> None:
        self.moves += 1
        self._put(index)
        self.post_message(self.Highlighted(self))

    def _put(self, index: int) -> None:
        self.index = index
        if self._wraps:
            self._lay_out()
        self._reveal()
        self._repaint()

    def _reveal(self) -> None:
        if not self.items or not self.size.height:
            return
        top, bottom = self._starts[self.index], self._starts[self.index + 1]
        y = min(top, max(self.scroll_offset.y, bottom - self._height))
        if self.index == self._nearest(0, 1) and (bottom <= self._height or self.item is None):
            y = 0  # With the headings above the first row.
        if y != self.scroll_offset.y:
            self.scroll_to(y=y, animate=False, immediate=True, force=True)
