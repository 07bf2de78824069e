"""A page of small pictures with captions, and a cursor among them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.segment import Segment
from textual import events
from textual.content import Content
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from workbench.tui.kit import paint
from workbench.tui.kit.picture import half_blocks

if TYPE_CHECKING:
    from PIL import Image

CAPTION_LINES = 3


class Tiles(Widget):
    """Draws one page. Its owner keeps the list, and gives it the page that the cursor is on."""

    ALLOW_SELECT = False

    class Resized(Message):
        """A page now holds another number of tiles."""

    class Clicked(Message):
        def __init__(self, position: int, is_double: bool) -> None:
            super().__init__()
            self.position, self.is_double = position, is_double

    def __init__(self) -> None:
        super().__init__()
        self.captions: Sequence[Sequence[Content]] = ()
        self.pictures: Sequence[Image.Image | None] = ()
        self._blocks: list[list[Strip]] = []
        self._cursor = 0

    @property
    def tile(self) -> tuple[int, int]:
        """A picture's room in columns and lines. A gap and the captions come on top of it."""
        return max(1, self.size.width // self.across - 1), max(
            1, self.size.height // self.down - CAPTION_LINES
        )

    @property
    def across(self) -> int:
        """A wider terminal gets both more pictures and larger ones."""
        return max(1, round((self.size.width / 5) ** 0.5))

    @property
    def down(self) -> int:
        """As many rows as leave the pictures about square."""
        return max(1, round(self.size.height / (self.size.width / self.across * 0.4 + CAPTION_LINES)))

    @property
    def page_size(self) -> int:
        return self.across * self.down

    def show(self, captions: Sequence[Sequence[Content]], cursor: int) -> None:
        self.captions, self._cursor = captions, cursor
        self.refresh()

    def show_pictures(self, pictures: Sequence["Image.Image | None"]) -> None:
        self.pictures = pictures
        self._blocks = [half_blocks(picture, *self.tile) if picture else [] for picture in pictures]
        self.refresh()

    def on_resize(self) -> None:
        self.post_message(self.Resized())

    def on_click(self, event: events.Click) -> None:
        column, row = event.x // (self.tile[0] + 1), event.y // (self.tile[1] + CAPTION_LINES)
        if column < self.across and (position := row * self.across + column) < len(self.captions):
            self.post_message(self.Clicked(position, event.chain > 1))

    def render_line(self, y: int) -> Strip:
        (width, height), ground = self.tile, self.rich_style
        row, line = divmod(y, height + CAPTION_LINES)
        parts = []
        for position in range(row * self.across, min((row + 1) * self.across, len(self.captions))):
            if line >= height:
                part = self._caption(position, line - height)
            else:  # A low picture stands on its caption.
                block = self._blocks[position] if position < len(self._blocks) else []
                part = block[line - height] if height - line <= len(block) else Strip([])
            parts.append(part.adjust_cell_length(width + 1, ground))
        return Strip.join(parts).adjust_cell_length(self.size.width, ground)

    def _caption(self, position: int, line: int) -> Strip:
        text = paint.fit(self.captions[position][line], self.tile[0])
        if position == self._cursor:
            text = Content.styled(text.plain, "bold reverse")
        parts = text.render(self.visual_style, "", self.app.stylesheet.parse_style)
        return Strip([Segment(words, style.rich_style) for words, style in parts])
