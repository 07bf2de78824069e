"""Images, each drawn beside its explanation. From a descriptor there, one key edits or removes it."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from descriptor_store.changes import Place
from descriptor_store.common.text import counted
from workbench.tui.kit import paint
from workbench.tui.kit.bars import KeyBar
from workbench.tui.kit.form import Form
from workbench.tui.kit.page import Passage
from workbench.tui.kit.picture import Picture
from workbench.tui.kit.rows import Rows
from workbench.tui.panes.reasons import Reason, Reasons
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Session

if TYPE_CHECKING:
    from PIL import Image

    from workbench.tui.state.image_sets import ImageSet, ShownImage

_TONES = {
    "broken": paint.BAD,
    "fixed": paint.GOOD,
    "wrong": paint.WARN,
    "match": paint.GOOD,
    "other": paint.WARN,
}
_LARGEST_SIDE = 512


@dataclass(frozen=True)
class EditWanted:
    """What the user wants done about a descriptor: to edit it, or to remove it."""

    place: Place
    is_removal: bool = False


class Gallery(Screen[EditWanted | None]):
    """The screen of a set of images. It closes with what the user wants done, if anything."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Back", tooltip="Close the images"),
        Binding("e", "edit", "Edit", tooltip="Edit the descriptor under the explanation's cursor"),
        Binding(
            "r,delete", "remove", "Remove", tooltip="Remove the descriptor under the explanation's cursor"
        ),
        Binding("f", "filter", "Filter", tooltip="Show one kind of image after another"),
        Binding("o", "open", "Open", tooltip="Open the image in the system's viewer"),
        Binding("b", "other_side", "Before/after", tooltip="Explain with the other of the two versions"),
        Binding("H", "holdout", "Holdout", tooltip="Also show holdout images. Later audits will mention it"),
        Binding("left,h", "app.focus('images')", show=False),
        Binding("right,l", "app.focus('reasons')", show=False),
    ]

    def __init__(self, session: Session, image_set: "ImageSet", start: int = 0) -> None:
        super().__init__()
        self._session, self.image_set = session, image_set
        self._start = start
        self._kind: str | None = None
        self._side = len(image_set.sides) - 1
        self._holdout: list[ShownImage] = []
        self._heading = Static(id="summary", markup=False)
        self.images: Rows[ShownImage] = Rows(
            partial(_draw, image_set),
            id="images",
            header=self._header,
            key=lambda image: image.row,
            wraps=True,
        )
        self.picture = Picture()
        self.reasons = Reasons()

    def compose(self) -> ComposeResult:
        yield self._heading
        with Container(id="gallery"):
            with Horizontal(id="browser"):
                yield self.images.add_class("pane")
                yield self.picture.add_class("pane")
            yield self.reasons.add_class("pane")
        yield KeyBar()

    def on_mount(self) -> None:
        self._list()
        if self._start:
            self.images.go_to(lambda image: image is self.image_set.images[self._start])
            self._show_image()

    def on_unmount(self) -> None:
        self._session.jobs.drop("picture")
        self._session.jobs.drop("explanation")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "holdout":
            return bool(self.image_set.hidden) and not self._holdout
        return action != "other_side" or len(self.image_set.sides) > 1

    def action_filter(self) -> None:
        kinds = [None, *self._counts()]
        self._kind = kinds[(kinds.index(self._kind) + 1) % len(kinds)]
        self._list()

    def action_other_side(self) -> None:
        self._side = 1 - self._side
        self._explain()

    def action_open(self) -> None:
        if image := self.images.item:
            self._session.jobs.latest("viewer", partial(self.image_set.open_in_viewer, image))

    def action_holdout(self) -> None:
        def opened(holdout: list["ShownImage"]) -> None:
            self._holdout = holdout
            self.refresh_bindings()
            self._list()

        intro = (
            "Edits made after seeing holdout images can be fitted to them. The pack's next version will "
            "record this, and audits of it will say that their figures may flatter it."
        )
        open_holdout = partial(self._session.jobs.in_order, self.image_set.open_holdout, opened)
        self.app.push_screen(Form.confirm("Open the holdout?", intro, "Open", open_holdout))

    @on(Rows.Selected, "#images")
    def _to_reasons(self) -> None:
        self.screen.set_focus(self.reasons)

    @on(Rows.Selected, "#reasons")
    def action_edit(self) -> None:
        if isinstance(reason := self.reasons.item, Reason):
            self.dismiss(EditWanted(reason.place))

    def action_remove(self) -> None:
        if isinstance(reason := self.reasons.item, Reason) and reason.place.text is not None:
            self.dismiss(EditWanted(reason.place, is_removal=True))
        else:
            self.notify("Put the explanation's cursor on the descriptor to remove.", severity="warning")

    def _header(self, width: int) -> Content:
        return paint.line(
            width, paint.BLANK, paint.cell("score" if self.image_set.searched_for else "margin", 6)
        )

    def _counts(self) -> Counter[str]:
        return Counter(kind for image in self._all() for kind in image.kinds)

    def _all(self) -> list["ShownImage"]:
        return [*self.image_set.images, *self._holdout]

    def _list(self) -> None:
        every = self._all()
        counts = [(None, len(every)), *self._counts().items()]
        filters = []
        for kind, count in counts:
            style = "bold reverse" if kind == self._kind else _TONES.get(kind or "", "")
            filters.append(paint.plain(f" {kind or 'all'} {count:,} ", style))
        notes = [paint.plain(reword(note), paint.MUTED) for note in self.image_set.notes]
        title = Content.assemble(paint.plain(f"{self.image_set.title} ", "bold"), *filters)
        self._heading.update(Content("\n").join([title, *notes]))
        hidden = 0 if self._holdout else self.image_set.hidden
        self.images.border_title = "Dev and holdout images" if self._holdout else self.image_set.scope
        self.images.border_subtitle = f"{counted(hidden, 'holdout image')} hidden" if hidden else ""
        self.images.show(
            [image for image in every if self._kind in (None, *image.kinds)],
            "No dev images here.",
            from_top=True,
        )
        self._show_image()

    @on(Rows.Highlighted, "#images")
    def _show_image(self) -> None:
        if (image := self.images.item) is None:
            return

        def load() -> "Image.Image":
            picture = self.image_set.picture(image)
            picture.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
            return picture

        def failed(message: str) -> None:
            self.picture.show(None)
            self.notify(message, severity="error")

        self._session.jobs.latest("picture", load, self.picture.show, failed=failed)
        self._explain()

    def _explain(self) -> None:
        if (image := self.images.item) is None:
            return
        side, facts = self.image_set.sides[self._side], _facts(self.image_set, image)
        explained = partial(self.reasons.explain, f"Why, under {side.label}", facts)
        self.reasons.show(facts, from_top=True)
        self._session.jobs.latest("explanation", partial(self.image_set.explain, image, side.pack), explained)


def outcome_of(image: "ShownImage") -> Content:
    """What became of an image, in a word or two."""
    text = f"→ {image.said[1]}" if image.said and "wrong" in image.kinds else image.kind
    return paint.plain(text, _TONES.get(image.kind, ""))


def margin_cell(image: "ShownImage") -> Content:
    return paint.cell("·" if image.margin is None else f"{image.margin:+.3f}", 6, paint.MUTED)


def _draw(image_set: "ImageSet", image: "ShownImage", width: int) -> list[Content]:
    """What became of the image, and under it the file and its groups."""
    kind = paint.plain(f"{image.kind:<7}", _TONES.get(image.kind, paint.MUTED))
    if image.said is None:
        first = paint.line(
            width, kind + paint.plain(f" {image.label or ''}"), paint.cell(f"{image.score:.3f}", 5)
        )
    else:
        before, after = image.said
        mistake = {"broken": f" → {after}", "wrong": f" → {after}", "fixed": f", was {before}"}.get(
            image.kind, ""
        )
        name = Content.assemble(kind, paint.plain(image.label or ""), paint.plain(mistake, paint.MUTED))
        first = paint.line(width, name, margin_cell(image))
    about = paint.plain(f"  {', '.join([image.file_name, *image_set.groups(image)])}", paint.MUTED)
    return [
        first,
        paint.line(width, about, *([paint.cell("holdout", 7, paint.WARN)] if image.is_holdout else [])),
    ]


def _facts(image_set: "ImageSet", image: "ShownImage") -> list[Passage]:
    about = [f"labelled {image.label}"] if image.label else []
    return [Passage(image.path, "bold", remark=", ".join([*about, *image_set.groups(image)]))]
