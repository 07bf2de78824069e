"""Classes, their descriptors, and the keys that edit them."""

from collections.abc import Callable
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from descriptor_store import changes
from descriptor_store.changes import Change, Place
from workbench.tui.kit.form import Choice, Field, Form, Text, Values
from workbench.tui.kit.page import Page, Passage
from workbench.tui.kit.rows import Rows
from workbench.tui.panes.classes import ClassList
from workbench.tui.panes.composer import Composer
from workbench.tui.panes.descriptors import Descriptors
from workbench.tui.panes.figures import ImagesWanted
from workbench.tui.panes.profile import Profile
from workbench.tui.state import typing_edits
from workbench.tui.state.inspecting import prompt_at
from workbench.tui.state.session import Session
from workbench.tui.tabs.tab import Tab


class Curate(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add", "Add", tooltip="Add a descriptor to this variant"),
        Binding("e", "edit", "Edit", tooltip="Reword the descriptor, or rename the variant or class"),
        Binding("r,delete", "remove", "Remove", tooltip="Remove the descriptor, variant or class"),
        Binding("slash", "search", "Search", tooltip="Search classes, variants and descriptors"),
        Binding("s", "sort", "Sort", tooltip="Sort classes by accuracy, gap, change or name"),
        Binding("i", "images", "Images", tooltip="Browse the dev images of this class"),
        Binding("v", "add_variant", "Variant", tooltip="Add a variant to this class"),
        Binding("n", "add_class", "New class", show=False, tooltip="Add a class"),
        Binding("m", "move", "Move", show=False, tooltip="Move the descriptor to another variant or class"),
        Binding("K,shift+up", "shift(-1)", "Move up", show=False, tooltip="Move the descriptor up"),
        Binding("J,shift+down", "shift(1)", "Move down", show=False, tooltip="Move the descriptor down"),
        Binding("w", "reweigh", "Weight", show=False, tooltip="Set its weight, or the variant's offset"),
        Binding(
            "p", "details", "Details", show=False, tooltip="Read the prompt, origin, lint and worth in full"
        ),
        Binding("enter", "open", show=False, priority=True),
        Binding("left,h", "side(-1)", show=False),
        Binding("right,l", "side(1)", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.class_list = ClassList(session)
        self.profile = Profile()
        self.descriptors = Descriptors(session)
        self.composer = Composer(session, self.save)

    def compose(self) -> ComposeResult:
        with Vertical(id="side"):
            yield self.class_list
            yield self.profile
        with Vertical(id="class"):
            yield self.descriptors
            yield Vertical(self.composer, id="desk")

    def on_mount(self) -> None:
        self.session.watch("pack", self._show_pack)
        self._show_pack()

    def enter(self) -> None:
        self.screen.set_focus(self.class_list.rows)

    @property
    def place(self) -> Place | None:
        """What a key acts on: the class unless the focus is among its descriptors."""
        self._show_class()  # A quick key can overtake the message that the cursor has moved.
        cls = self.class_list.rows.item
        return (
            Place(cls.name) if cls and self.screen.focused is not self.descriptors else self.descriptors.item
        )

    def go_to(self, place: Place) -> bool:
        if not self.class_list.go_to(place.class_name):
            return False
        self._show_class()
        found = self.descriptors.go_to(lambda row: (row.variant, row.text) == (place.variant, place.text))
        self._describe()
        return found

    def save(self, edit: Change, failed: Callable[[str], object] | None = None) -> None:
        moves = self.class_list.rows.moves, self.descriptors.moves

        def landed() -> None:
            # A user who has moved on meanwhile is not called back.
            if edit.result is None or moves != (self.class_list.rows.moves, self.descriptors.moves):
                return
            is_within_class = edit.result != Place(edit.result.class_name)
            if self.go_to(edit.result) and is_within_class and self.class_list.rows.has_focus:
                self.screen.set_focus(self.descriptors)

        session = self.session
        session.write(lambda: session.editor.edit(edit), landed, failed)
        if edit.result:
            session.expect(prompt_at(session.pack, edit.result))

    def action_add(self) -> None:
        if place := self.place:
            self.composer.open(typing_edits.add_descriptor(place))

    def action_add_variant(self) -> None:
        if place := self.place:
            self.composer.open(typing_edits.add_variant(place))

    def action_add_class(self) -> None:
        self.composer.open(typing_edits.add_class())

    def action_edit(self) -> None:
        if place := self.place:
            self.composer.open(typing_edits.reword(place))

    def action_reweigh(self) -> None:
        if place := self.place:
            self.composer.open(typing_edits.reweigh(place, self.session.pack))

    def action_remove(self) -> None:
        if (place := self.place) is None:
            return
        if place.text is not None or place.variant is not None:
            self.save(changes.remove(place))
            return
        intro = f"This removes {place.class_name!r} with all its variants and descriptors. u brings it back."
        self.app.push_screen(
            Form.confirm("Remove the class?", intro, "Remove", lambda: self.save(changes.remove(place)))
        )

    def action_shift(self, step: int) -> None:
        if (place := self.place) and place.text is not None:
            self.save(changes.shift(place, step))

    def action_move(self) -> None:
        place, cls, pack = self.place, self.descriptors.cls, self.session.pack
        if place is None or place.text is None or cls is None:
            self.complain("Put the cursor on the descriptor to move.")
            return
        others = [(v.name or cls.name, v.name or cls.name) for v in cls.variants if v.name != place.variant]

        def target(values: Values) -> Place:
            to = pack.classes[pack.class_index(values["class"] or cls.name)]
            chosen = values.get("variant") if to is cls else None
            return Place(to.name, to.variants[to.variant_index(chosen)].name)

        fields: list[Field] = [
            *([Choice("variant", "To the variant", others)] if others else []),
            Text("class", "Or to the class" if others else "To the class", suggestions=pack.class_names),
        ]
        form = Form("Move", fields, target, lambda to: self.save(changes.move(place, to)), intro=place.text)
        self.app.push_screen(form)

    def action_search(self) -> None:
        self.class_list.start_search()

    def action_sort(self) -> None:
        self.class_list.next_order()

    def action_images(self) -> None:
        if row := self.place and self.class_list.figure_of(self.place.class_name):
            self.post_message(ImagesWanted(row))
        else:
            self.complain(
                "This class has no dev images." if self.session.live else "There are no figures yet."
            )

    def action_details(self) -> None:
        if place := self.place:
            passages = [Passage(content.plain) for content in self.descriptors.about(place)]
            self.app.push_screen(
                Page(place.text or place.title, passages or [Passage("Nothing is measured yet.")])
            )

    def on_descendant_focus(self) -> None:
        self.query_one("#desk").set_class(self.class_list.has_focus_within, "aside")

    def action_side(self, step: int) -> None:
        self._show_class()
        self.screen.set_focus(self.descriptors if step > 0 else self.class_list.rows)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or self.screen.focused in (self.class_list.rows, self.descriptors)

    @on(Rows.Selected)
    def action_open(self) -> None:
        if self.screen.focused is self.descriptors:
            self.action_edit()
        else:
            self.action_side(1)

    def _show_pack(self) -> None:
        self.class_list.list_classes()
        self.descriptors.show_class(self.class_list.rows.item)
        self._describe()

    @on(ClassList.Changed)
    @on(Rows.Highlighted, "#classes")
    def _show_class(self) -> None:
        if (cls := self.class_list.rows.item) is not self.descriptors.cls:
            self.descriptors.show_class(cls)
            self._describe()

    @on(Descriptors.Inspected)
    @on(Rows.Highlighted, "#descriptors")
    def _describe(self) -> None:
        place = self.descriptors.item
        self.profile.show_class_figures(self.descriptors.class_figures)
        self.composer.describe(self.descriptors.about(place) if place else [])
