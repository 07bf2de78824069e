"""The one dialog that asks for things. It stays open, with what was typed, until its work has succeeded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, cast

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Button, Checkbox, Collapsible, Input, Label, Select, Static, TextArea

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import printable
from workbench.tui.kit import paint
from workbench.tui.kit.inputs import Line
from workbench.tui.kit.shell import Shell

T = TypeVar("T")
_PROGRESS_SECONDS = 0.25
Values = dict[str, Any]


@dataclass(frozen=True)
class Text:
    name: str
    label: str
    initial: str = ""
    hint: str = ""
    required: bool = False
    is_path: bool = False
    suggestions: Sequence[str] = ()

    def widget(self) -> Widget:
        line = Line(self.initial, self.hint, id=_id(self.name), paths=self.is_path)
        if self.suggestions:
            line.suggester = SuggestFromList(map(printable, self.suggestions), case_sensitive=False)
        return line


@dataclass(frozen=True)
class Number:
    """A whole number in a range, or None if it is left blank."""

    name: str
    label: str
    least: int
    most: int
    hint: str = ""

    def widget(self) -> Widget:
        return Line("", self.hint, id=_id(self.name))

    def parse(self, typed: str) -> int | None:
        if not (digits := typed.strip()):
            return None
        if not (digits.isdecimal() and self.least <= float(digits) <= self.most):
            raise WorkbenchError(f"“{self.label}” takes a whole number from {self.least} to {self.most}")
        return int(digits)


@dataclass(frozen=True)
class Lines:
    name: str
    label: str
    hint: str = ""

    def widget(self) -> Widget:
        area = TextArea(id=_id(self.name), compact=True, placeholder=self.hint, highlight_cursor_line=False)
        area.cursor_blink = False
        return area


@dataclass(frozen=True)
class Choice:
    """A menu of (label, value). The first is the default, unless `initial` is among them."""

    name: str
    label: str
    options: Sequence[tuple[str, str]]
    initial: str | None = None

    def widget(self) -> Widget:
        values = [value for _, value in self.options]
        options = [(paint.plain(label), value) for label, value in self.options]
        chosen = self.initial if self.initial in values else values[0]
        return Select(options, value=chosen, allow_blank=False, id=_id(self.name), compact=True)


@dataclass(frozen=True)
class Flag:
    name: str
    label: str
    initial: bool = False

    def widget(self) -> Widget:
        return _Tick(paint.plain(self.label), self.initial, id=_id(self.name), compact=True)


Field = Text | Number | Lines | Choice | Flag


class _Tick(Checkbox):
    """A box with a tick. Textual's own shows an X either way, and differs by colour alone."""

    @property
    def BUTTON_INNER(self) -> str:  # type: ignore[override]
        return "✓" if self.value else " "


class Form(ModalScreen[None], Generic[T]):
    """Fields, and the `work` that a job does on their values. Errors show here; `then` gets the result."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "Cancel"),
        Binding("enter", "enter", show=False, priority=True),
        Binding("ctrl+s", "submit", show=False),
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        work: Callable[[Values], T],
        then: Callable[[T], object],
        *,
        intro: str = "",
        button: str | None = None,
        more: Sequence[Field] = (),
        focus: str | None = None,
    ) -> None:
        super().__init__()
        self._shell, self._first = cast(Shell, self.app), focus
        self._title, self._intro, self._button = title, intro, button or title
        self._fields, self._more, self._work, self._then = fields, more, work, then
        self.message = Static(id="message", markup=False)

    @staticmethod
    def confirm(title: str, intro: str, button: str, then: Callable[[], object]) -> "Form[None]":
        return Confirmation(
            title, [], lambda _: None, lambda _: then(), intro=intro, button=button, focus="cancel"
        )

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = paint.plain(self._title), self._keys()
            with VerticalScroll(id="fields", can_focus=False):
                if self._intro:
                    yield Static(paint.paragraph(self._intro, paint.MUTED), id="intro")
                yield from map(_row, self._fields)
                if self._more:
                    yield Collapsible(*map(_row, self._more), title="More options")
            with Vertical(id="foot"):
                self.message.display = False
                yield self.message
                with Horizontal(id="buttons"):
                    yield Button(paint.plain(self._button), "primary", id=_id("submit"), compact=True)
                    yield Button("Cancel", id=_id("cancel"), compact=True)

    def on_mount(self) -> None:
        if self._first:
            self.set_focus(self.query_one(f"#{_id(self._first)}"))
        self.set_interval(_PROGRESS_SECONDS, self._show_progress)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Enter submits, but for where it picks an option, presses a button or starts a line."""
        return action != "enter" or isinstance(self.focused, Input | Checkbox)

    def action_enter(self) -> None:
        self.action_submit()

    @on(Button.Pressed, "#form-submit")
    def action_submit(self) -> None:
        jobs = self._shell.jobs
        if jobs.is_busy("form"):
            return
        try:
            values = {field.name: self._value(field) for field in (*self._fields, *self._more)}
        except WorkbenchError as error:
            self._say(str(error))
            return
        for field in self._fields:
            if isinstance(field, Text) and field.required and not values[field.name]:
                self._say(f"Fill in {field.label!r}.")
                self.screen.set_focus(self.query_one(f"#{_id(field.name)}"))
                return
        self._say("Working…", paint.MUTED)
        jobs.latest("form", lambda: self._work(values), self._succeeded, failed=self._say)

    @on(Button.Pressed, "#form-cancel")
    def action_cancel(self) -> None:
        self._shell.jobs.drop("form")
        self.dismiss()

    def _show_progress(self) -> None:
        if self.is_current and (progress := self._shell.jobs.progress_of("form")):
            task, done, total = progress
            self._say(f"{task}: {done:,} of {total:,}" if total > 1 else f"{task}…", paint.MUTED)

    def _keys(self) -> str:
        submit = "^s" if any(isinstance(field, Lines | Choice) for field in self._fields) else "enter"
        return f"{submit} {self._button.lower()} · tab next · esc cancel"

    def _value(self, field: Field) -> object:
        widget = self.query_one(f"#{_id(field.name)}")
        if isinstance(widget, TextArea):
            return widget.text
        assert isinstance(widget, Input | Select | Checkbox)
        if isinstance(field, Number):
            return field.parse(str(widget.value))
        if isinstance(field, Text):  # Control characters are spelt out on the line, and must not be saved so.
            return field.initial if widget.value == printable(field.initial) else str(widget.value).strip()
        return widget.value

    def _succeeded(self, result: T) -> None:
        while self in self.app.screen_stack:  # With whatever was opened over it meanwhile.
            self.app.pop_screen()
        self._then(result)

    def _say(self, message: str, style: str = paint.BAD) -> None:
        self.message.display = True
        self.message.update(paint.paragraph(self._shell.reword(message), style))


class Confirmation(Form[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "submit", show=False),
        Binding("n", "cancel", show=False),
        Binding("left,right", "app.focus_next", show=False),
    ]

    def _keys(self) -> str:
        return "y yes · n no"


def _id(name: str) -> str:
    """A field's id. Ids are global in the style sheet, and a field must not take a pane's style."""
    return f"form-{name}"


def _row(field: Field) -> Widget:
    label = Label(paint.plain("" if isinstance(field, Flag) else field.label))
    return Horizontal(label, field.widget(), classes="field")
