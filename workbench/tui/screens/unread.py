"""A walk through what `improve` added and nobody has read: each descriptor with its effect and its images."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from descriptor_store import changes, origins
from descriptor_store.changes import Change, Place
from descriptor_store.common.text import counted
from workbench.tui.kit import paint
from workbench.tui.kit.bars import KeyBar, StatusLine
from workbench.tui.kit.form import Form, Text, Values
from workbench.tui.kit.rows import Rows
from workbench.tui.kit.tiles import Tiles
from workbench.tui.panes import numbers
from workbench.tui.screens.gallery import EditWanted
from workbench.tui.screens.grid import Grid, caption, thumbnail
from workbench.tui.state import inspecting, unread
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Session, Topic

if TYPE_CHECKING:
    from PIL import Image

_NOTHING = "All is read. If you reworded or removed any, audit the pack again: esc, 4, a."
_TOPICS: tuple[Topic, ...] = ("pack", "figures", "said")


class UnreadWalk(Screen[EditWanted | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "keep", "Keep", tooltip="Keep the descriptor: it is true of its images"),
        Binding("e", "reword", "Reword", tooltip="Keep it in your own words"),
        Binding("r,delete", "remove", "Remove", tooltip="Remove it. Improve does not add it again"),
        Binding("i", "images", "Images", key_display="⏎", tooltip="Browse all its dev images"),
        Binding("u,ctrl+z", "undo", "Undo", tooltip="Take back your last change"),
        Binding("U,ctrl+r", "redo", "Redo", show=False, tooltip="Redo what was undone"),
        Binding("escape,q", "dismiss", "Back", tooltip="Leave the rest for later"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.evidence: unread.Addition | None = None
        self.rows: Rows[str | Place] = Rows(
            _draw,
            id="unread",
            key=lambda item: item if isinstance(item, str) else (item.title, item.text),
            selectable=lambda item: isinstance(item, Place),
        )
        self.facts, self.tiles = Static(id="facts", markup=False), Tiles()
        self._status = StatusLine(session.jobs)
        self._watchers = dict(zip(_TOPICS, (self._list, self._gather, self._tell)))

    def compose(self) -> ComposeResult:
        with Container(id="walk"):
            yield self.rows.add_class("pane")
            with Vertical(id="evidence"):
                yield self.facts
                yield self.tiles
        yield self._status
        yield KeyBar()

    def on_mount(self) -> None:
        for topic, callback in self._watchers.items():
            self._session.watch(topic, callback)
        self._list()

    def on_unmount(self) -> None:
        for topic, callback in self._watchers.items():
            self._session.unwatch(topic, callback)
        self._session.jobs.drop("evidence")

    @property
    def _place(self) -> Place | None:
        return item if isinstance(item := self.rows.item, Place) else None

    def action_keep(self) -> None:
        if place := self._place:
            self._save(changes.mark_read(place))

    def action_remove(self) -> None:
        if place := self._place:
            self._save(changes.remove_addition(self._session.pack, place))

    def action_reword(self) -> None:
        if (place := self._place) is None:
            return
        pack = self._session.pack

        def checked(values: Values) -> Change:
            is_same = values["text"] == place.text
            change = changes.mark_read(place) if is_same else changes.edit(place, text=values["text"])
            change.apply(pack)
            return change

        field = Text("text", "Descriptor", place.text or "", required=True)
        self.app.push_screen(Form(f"Reword in {place.title}", [field], checked, self._save, button="Keep"))

    @on(Rows.Selected)
    @on(Tiles.Clicked)
    def action_images(self) -> None:
        def closed(request: EditWanted | None) -> None:
            if request:
                self.dismiss(request)

        if self.evidence and self.evidence.images.images:
            self.app.push_screen(Grid(self._session, self.evidence.images), closed)

    def action_undo(self) -> None:
        self._session.write(self._session.editor.undo)

    def action_redo(self) -> None:
        self._session.write(self._session.editor.redo)

    def _save(self, change: Change) -> None:
        self._session.write(partial(self._session.editor.edit, change))

    def _tell(self) -> None:
        self._status.say(self._session.said)

    def _list(self) -> None:
        places = self._session.unread
        items: list[str | Place] = []
        for index, place in enumerate(places):
            if index == 0 or places[index - 1].title != place.title:
                items.append(_heading(place))
            items.append(place)
        self.rows.border_title = f"{counted(len(places), 'addition')} that nobody has read"
        self.rows.show(items, _NOTHING)
        self._gather()

    @on(Rows.Highlighted)
    @on(Tiles.Resized)
    def _gather(self) -> None:
        session, place, size = self._session, self._place, self.tiles.page_size
        session.jobs.drop("evidence")
        self.evidence = None
        self.tiles.show([], -1)
        self.tiles.show_pictures([])
        if place is None:
            self.facts.update("")
            return
        if (live := session.fresh_figures) is None:
            no_data = None if session.attachment.data else "Attach images (esc, d) to see what it does."
            self._describe(place, session.problem or no_data or "Measuring…")
            return

        def work() -> tuple[unread.Addition, list["Image.Image | None"]]:
            evidence = unread.gather(live, place)
            return evidence, [thumbnail(evidence.images, image) for image in evidence.images.images[:size]]

        self._describe(place, "Measuring…")
        session.jobs.latest("evidence", work, self._show, failed=partial(self._describe, place))

    def _show(self, found: tuple[unread.Addition, list["Image.Image | None"]]) -> None:
        evidence, pictures = found
        self.evidence, images = evidence, evidence.images
        shown, total = images.images[: len(pictures)], counted(len(images.images), "dev image")
        counts = f"{len(shown):,} of {total} that it moves or its variant takes"
        lines = [paint.plain("This descriptor: ") + numbers.effect(evidence.flips)]
        if evidence.variant_flips:
            lines.append(paint.plain("Its variant: ") + numbers.effect(evidence.variant_flips))
        lines += [paint.plain(counts, paint.MUTED), *(paint.plain(note, paint.WARN) for note in images.notes)]
        self._describe(evidence.place, Content("\n").join(lines))
        self.tiles.show([caption(images, image, self.tiles.tile[0]) for image in shown], -1)
        self.tiles.show_pictures(pictures)

    def _describe(self, place: Place, outcome: str | Content) -> None:
        pack = self._session.pack
        [origin] = [d.origin for i, d in enumerate(place.variant_in(pack).descriptors) if i == place.index]
        prompt = paint.plain(inspecting.prompt_at(pack, place), "bold")
        source = paint.plain(f"  from {origins.describe(origin)}", paint.MUTED)
        below = paint.plain(reword(outcome), paint.MUTED) if isinstance(outcome, str) else outcome
        self.facts.update(Content("\n").join([prompt + source, below]))


def _heading(place: Place) -> str:
    return place.variant if place.variant and place.class_name in place.variant else place.title


def _draw(item: str | Place, width: int) -> Content:
    text = paint.plain(item, paint.HEADING) if isinstance(item, str) else paint.plain(f"  {item.text}")
    return paint.fit(text, width)
