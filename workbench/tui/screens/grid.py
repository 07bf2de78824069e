"""A set of images at a glance. Enter opens one beside its explanation."""

from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted
from workbench.tui.kit import paint
from workbench.tui.kit.bars import KeyBar
from workbench.tui.kit.tiles import Tiles
from workbench.tui.screens.gallery import EditWanted, Gallery, margin_cell, outcome_of
from workbench.tui.state.session import Session

if TYPE_CHECKING:
    from PIL import Image

    from workbench.tui.state.image_sets import ImageSet, ShownImage

_LARGEST_SIDE = 128


class Grid(Screen[EditWanted | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Back", tooltip="Close the images"),
        Binding("enter", "explain", "Why", tooltip="Open this image beside its explanation"),
        Binding("left,h", "step(-1)", show=False),
        Binding("right,l", "step(1)", show=False),
        Binding("up,k", "rows(-1)", show=False),
        Binding("down,j", "rows(1)", show=False),
        Binding("pageup", "pages(-1)", show=False),
        Binding("pagedown", "pages(1)", show=False),
    ]

    def __init__(self, session: Session, image_set: "ImageSet") -> None:
        super().__init__()
        self._session, self.image_set = session, image_set
        self.index = 0
        self._page = range(0)
        self._heading = Static(id="summary", markup=False)
        self.tiles = Tiles()

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.tiles
        yield KeyBar()

    def on_unmount(self) -> None:
        self._session.jobs.drop("tiles")

    def action_step(self, step: int) -> None:
        self.index = max(0, min(self.index + step, len(self.image_set.images) - 1))
        self._show()

    def action_rows(self, step: int) -> None:
        self.action_step(step * self.tiles.across)

    def action_pages(self, step: int) -> None:
        self.action_step(step * self.tiles.page_size)

    def action_explain(self) -> None:
        def closed(request: EditWanted | None) -> None:
            if request:
                self.dismiss(request)

        self.app.push_screen(Gallery(self._session, self.image_set, self.index), closed)

    @on(Tiles.Clicked)
    def _click(self, event: Tiles.Clicked) -> None:
        self.action_step(self._page.start + event.position - self.index)
        if event.is_double:
            self.action_explain()

    @on(Tiles.Resized)
    def _lay_out(self) -> None:
        self._page = range(0)
        self._show()

    def _show(self) -> None:
        images, size = self.image_set.images, self.tiles.page_size
        start = self.index // size * size
        page = range(start, min(start + size, len(images)))
        shown = images[page.start : page.stop]
        self.tiles.show(
            [caption(self.image_set, image, self.tiles.tile[0]) for image in shown], self.index - start
        )
        if page == self._page:
            return
        self._page = page
        wrong = sum("wrong" in image.kinds for image in images)
        counts = (
            f"  {wrong:,} of {counted(len(images), 'dev image')} wrong; showing {start + 1:,}-{page.stop:,}"
        )
        lines = [paint.plain(self.image_set.title, "bold") + paint.plain(counts)]
        self._heading.update(
            Content("\n").join([*lines, *(paint.plain(n, paint.MUTED) for n in self.image_set.notes)])
        )
        self.tiles.show_pictures([])
        self._session.jobs.latest(
            "tiles", lambda: [thumbnail(self.image_set, image) for image in shown], self.tiles.show_pictures
        )


def thumbnail(image_set: "ImageSet", image: "ShownImage") -> "Image.Image | None":
    try:
        picture = image_set.picture(image)
    except WorkbenchError:  # The tile stays empty, and opening it says why.
        return None
    picture.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    return picture


def caption(image_set: "ImageSet", image: "ShownImage", width: int) -> list[Content]:
    return [
        outcome_of(image),
        paint.line(width, paint.plain(image.file_name, paint.MUTED), margin_cell(image)),
        paint.plain(", ".join(image_set.groups(image)), paint.MUTED),
    ]
