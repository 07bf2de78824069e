"""The line on which an edit is typed. While the user types, it shows the prompt and what it would do."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from descriptor_store.changes import Change
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import printable
from workbench.tui.kit import paint
from workbench.tui.kit.inputs import Line
from workbench.tui.panes import numbers
from workbench.tui.state import inspecting
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Session
from workbench.tui.state.typing_edits import TypedEdit

Save = Callable[[Change, Callable[[str], object]], None]


class Composer(Vertical):
    """The line for edits. When nothing is being typed, it tells about the row under the cursor."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "Save", priority=True),
        Binding("escape", "close", "Cancel"),
    ]

    def __init__(self, session: Session, save: Save) -> None:
        super().__init__(classes="pane")
        self._session, self._save = session, save
        self._pending: TypedEdit | None = None
        self._back: Widget | None = None
        self._about: list[Content] = []
        self.line = Line(id="line")
        self.details = Static(id="details", markup=False)

    def compose(self) -> ComposeResult:
        self.line.display = False
        yield self.line
        with VerticalScroll(can_focus=False):
            yield self.details

    def describe(self, about: list[Content]) -> None:
        self._about = about
        if self._pending is None:
            self._write(about)

    def open(self, pending: TypedEdit, typed: str | None = None) -> None:
        if self._pending is None:
            self._back = self.screen.focused
        self._pending, self.border_title = pending, paint.plain(pending.title)
        self.line.display, self.line.value = True, printable(pending.initial) if typed is None else typed
        self.line.cursor_position = len(self.line.value)
        self.screen.set_focus(self.line)
        self._write([])

    def action_close(self) -> None:
        self._pending, self.border_title = None, ""
        self._session.jobs.drop("preview")
        self.screen.set_focus(self._back)
        self.line.display = False
        self._write(self._about)

    def action_submit(self) -> None:
        pending, typed = self._pending, self.line.value.strip()
        if pending is None:
            return
        if not typed or typed == printable(pending.initial):
            self.action_close()
            return
        try:
            edit = pending.edit(typed)
        except WorkbenchError as error:
            self._complain(str(error))
            return

        def failed(message: str) -> None:
            self.app.notify(message, title="Not saved", severity="error")
            if self._pending is None:
                self.open(pending, typed)  # What was typed is not lost.

        self._save(edit, failed)
        self.action_close()

    @on(Line.Changed)
    def _preview(self, event: Line.Changed) -> None:
        event.stop()
        session, pending, typed = self._session, self._pending, self.line.value.strip()
        if pending is None:
            return
        if not typed or typed == printable(pending.initial):
            session.jobs.drop("preview")
            self._write([])
            return
        pack, live = session.pack, session.fresh_figures
        session.jobs.latest(
            "preview",
            lambda: inspecting.preview(pack, pending.edit(typed), session.tokenizer_for, live),
            partial(self._previewed, is_partial=live is not None and live.dev.is_partial),
            failed=self._complain,
            afterwards=True,
        )

    def _previewed(self, preview: inspecting.Preview, *, is_partial: bool) -> None:
        found = [paint.plain(f"! {f.rule}: {f.message}", paint.WARN) for f in preview.findings]
        if preview.flips:
            lead = paint.plain("If saved", paint.MUTED) + numbers.partial_mark(is_partial)
            found.append(lead + paint.plain(": ", paint.MUTED) + numbers.effect(preview.flips, 8))
        if preview.prompt:
            found.append(paint.plain("Prompt ", paint.MUTED) + paint.plain(preview.prompt))
        self._write(found)

    def _complain(self, message: str) -> None:
        self._write([paint.paragraph(reword(message), paint.BAD)])

    def _write(self, found: list[Content]) -> None:
        content, shown = Content("\n").join(found), self.details.content
        if not (isinstance(shown, Content) and shown.is_same(content)):
            self.details.update(content)
