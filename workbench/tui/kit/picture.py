"""An image in half blocks, which any terminal with colour can show."""

from typing import TYPE_CHECKING

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

if TYPE_CHECKING:
    from PIL import Image


class Picture(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.image: Image.Image | None = None
        self._strips: list[Strip] = []

    def show(self, image: "Image.Image | None") -> None:
        self.image = image
        self.on_resize()

    def on_resize(self) -> None:
        self._strips = half_blocks(self.image, *self.size) if self.image and self.size.area else []
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, ground = self.size.width, self.rich_style
        y -= (self.size.height - len(self._strips)) // 2
        if not 0 <= y < len(self._strips):
            return Strip.blank(width, ground)
        margin = Strip.blank((width - self._strips[y].cell_length) // 2, ground)
        return Strip.join([margin, self._strips[y]]).adjust_cell_length(width, ground)


def half_blocks(image: "Image.Image", columns: int, rows: int) -> list[Strip]:
    scale = min(columns / image.width, 2 * rows / image.height)
    width, height = max(1, round(image.width * scale)), max(1, round(image.height * scale / 2))
    data = image.convert("RGB").resize((width, 2 * height)).tobytes()

    def colour(x: int, y: int) -> Color:
        at = 3 * (y * width + x)
        return Color.from_rgb(*data[at : at + 3])

    return [
        Strip(
            [Segment("▀", Style(color=colour(x, 2 * y), bgcolor=colour(x, 2 * y + 1))) for x in range(width)]
        )
        for y in range(height)
    ]
