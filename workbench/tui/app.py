"""The app: its themes, its background jobs, and the way from screen to screen."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel
from textual.screen import ModalScreen, Screen

from audits.options import ModelOptions
from descriptor_store.common.text import printable
from descriptor_store.history import Store
from workbench.tui.guide import Commands, help_page
from workbench.tui.kit import themes
from workbench.tui.kit.form import Form
from workbench.tui.kit.inputs import Line
from workbench.tui.kit.jobs import Jobs
from workbench.tui.kit.rows import Rows
from workbench.tui.screens.start import Start
from workbench.tui.screens.workspace import Workspace
from workbench.tui.state.attachment import Attachment
from workbench.tui.state.session import Opened, Session, open_pack
from workbench.tui.state.starting import APP_SETTINGS

_ERROR_SECONDS = 12.0


class Workbench(App[None]):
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
        """`given` is the command line's data, which goes to the first pack that is opened."""
        super().__init__()
        self.store, self._given, self._model_options = store, given or Attachment(), running or ModelOptions()
        self.jobs = Jobs(self._deliver, partial(self.notify, severity="error"))
        self._opened = open_pack(store, pack) if pack else None
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = (themes.LIGHT if store.settings(APP_SETTINGS).get("light") else themes.DARK).name

    def on_mount(self) -> None:
        self.push_screen(self._workspace(self._opened) if self._opened else Start())

    def on_unmount(self) -> None:
        self.jobs.drop()

    async def on_event(self, event: events.Event) -> None:
        """Take keys strictly in turn.

        Textual runs a binding once its key has bubbled up, and by then later keys have gone to the old focus.
        Over a slow link, or while a model loads, that would lose the start of what is typed.
        """
        if isinstance(event, events.Key) and not event.is_forwarded and isinstance(self.focused, Rows | Line):
            is_text = isinstance(self.focused, Line) and event.is_printable
            if not is_text and (active := self.screen.active_bindings.get(event.key)):
                if isinstance(self.focused, Line):
                    await self.focused.caught_up()
                if await self.run_action(active.binding.action, active.node):
                    return
        await super().on_event(event)

    def open_pack(self, name: str) -> None:
        self.jobs.latest(
            "open", partial(open_pack, self.store, name), lambda own: self._switch(self._workspace(own))
        )

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Messages quote users and LLMs, so they are never markup."""
        super().notify(
            "\n".join(map(printable, message.split("\n"))),
            title=printable(title),
            severity=severity,
            timeout=timeout or (_ERROR_SECONDS if severity == "error" else None),
            markup=False,
        )

    def action_help(self) -> None:
        if not isinstance(self.screen, ModalScreen):
            self.push_screen(help_page(self))

    def action_switch_theme(self) -> None:
        is_light = self.current_theme.dark
        self.theme = (themes.LIGHT if is_light else themes.DARK).name
        self.jobs.in_order(partial(self.store.remember, APP_SETTINGS, light=is_light))

    def action_stop(self) -> None:
        if running := [job for job in self.jobs.shown if not job.stop.is_set()]:
            running[-1].stop.set()
        else:
            self.notify("Nothing is running. ctrl+q quits.")

    def action_packs(self) -> None:
        if self.jobs.is_busy("llm") or self.jobs.is_busy("tuning"):
            intro = (
                "Work on this pack is still running, and will be stopped. Replies that have come in are kept."
            )
            self.push_screen(Form.confirm("Close this pack?", intro, "Close", lambda: self._switch(Start())))
        else:
            self._switch(Start())

    def _workspace(self, opened: Opened) -> Workspace:
        given, self._given = self._given, Attachment()
        return Workspace(Session(self.store, self.jobs, opened, self._model_options), given)

    def _switch(self, screen: Screen[Any]) -> None:
        self.jobs.drop()
        while len(self.screen_stack) > 2:
            self.pop_screen()
        self.switch_screen(screen)

    def _deliver(self, call: Callable[[], None]) -> None:
        self.post_message(events.Callback(call))
