"""The app: its themes, its own keys, and the way from screen to screen."""

from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.screen import ModalScreen, Screen

from audits.models.fallbacks import notes_to
from audits.options import ModelOptions
from descriptor_store.history import Store
from workbench.tui.kit import themes
from workbench.tui.kit.form import Form
from workbench.tui.kit.shell import Shell
from workbench.tui.screens.guide import Commands, help_page
from workbench.tui.screens.start import Start
from workbench.tui.screens.workspace import Workspace
from workbench.tui.state.attachment import Attachment
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Opened, Session, open_pack
from workbench.tui.state.starting import APP_SETTINGS


class Workbench(Shell):
    TITLE = "Descriptor workbench"
    CSS_PATH = "workbench.tcss"
    COMMANDS: ClassVar = {Commands}
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark,f1", "help", "Help", tooltip="Show all keys, and what the figures mean"),
        Binding(
            "ctrl+p",
            "command_palette",
            "Commands",
            priority=True,
            tooltip="Find a command or a class by name",
        ),
        Binding("colon", "command_palette", show=False),
        Binding(
            "ctrl+t", "switch_theme", "Theme", show=False, tooltip="Switch between the dark and light themes"
        ),
        Binding("ctrl+c", "stop", "Stop", show=False, tooltip="Stop the newest work in the background"),
        Binding(
            "ctrl+q",
            "quit",
            "Quit",
            show=False,
            priority=True,
            tooltip="Quit; so does q. Every edit is saved already",
        ),
    ]

    def __init__(
        self,
        store: Store,
        pack: str | None = None,
        given: Attachment | None = None,
        running: ModelOptions | None = None,
    ) -> None:
        """Open `pack`, or the start screen. The command line's data is `given` to the first pack opened."""
        super().__init__(reword)
        self.store, self._given, self._model_options = store, given or Attachment(), running or ModelOptions()
        self._opened = open_pack(store, pack) if pack else None
        self._listening = ExitStack()
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = (themes.LIGHT if store.settings(APP_SETTINGS).get("light") else themes.DARK).name

    def on_mount(self) -> None:
        self._listening.enter_context(notes_to(partial(self.notify, severity="warning", timeout=12)))
        self.push_screen(self._workspace(self._opened) if self._opened else self._start())

    def on_unmount(self) -> None:
        self._listening.close()

    def open_pack(self, name: str) -> None:
        self.jobs.latest(
            "open", partial(open_pack, self.store, name), lambda opened: self._switch(self._workspace(opened))
        )

    def action_help(self) -> None:
        if not isinstance(self.screen, ModalScreen):
            self.push_screen(help_page(self))

    def action_switch_theme(self) -> None:
        is_light = self.current_theme.dark
        self.theme = (themes.LIGHT if is_light else themes.DARK).name
        self.jobs.in_order(partial(self.store.remember, APP_SETTINGS, light=is_light))

    def action_packs(self) -> None:
        if any(isinstance(screen, Workspace) and screen.has_long_work for screen in self.screen_stack):
            intro = (
                "Work on this pack is still running, and will be stopped. Replies that have come in are kept."
            )
            self.push_screen(
                Form.confirm("Close this pack?", intro, "Close", lambda: self._switch(self._start()))
            )
        else:
            self._switch(self._start())

    def _start(self) -> Start:
        return Start(self.store, self.jobs, self.open_pack)

    def _workspace(self, opened: Opened) -> Workspace:
        given, self._given = self._given, Attachment()
        warn = partial(self.notify, severity="warning")
        return Workspace(Session(self.store, self.jobs, opened, self._model_options, warn), given)

    def _switch(self, screen: Screen[Any]) -> None:
        self.jobs.drop()
        while len(self.screen_stack) > 2:
            self.pop_screen()
        self.switch_screen(screen)
