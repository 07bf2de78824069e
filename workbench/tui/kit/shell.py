"""What the kit's widgets need of any app: background jobs, keys in turn, and messages that stay text."""

import gc
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from textual import events
from textual.app import App
from textual.notifications import SeverityLevel
from textual.widgets import Checkbox

from descriptor_store.common.text import printable
from workbench.tui.kit.inputs import Line
from workbench.tui.kit.jobs import Jobs
from workbench.tui.kit.rows import Rows

_IN_TURN = (Rows, Line, Checkbox)
_ERROR_SECONDS = 12.0
_LONGEST_HOLD_SECONDS = 0.15


class Shell(App[None]):
    """An app whose toasts and forms pass their messages through `reword`."""

    def __init__(self, reword: Callable[[str], str]) -> None:
        super().__init__()
        self.reword = reword
        self.jobs = Jobs(self._deliver, partial(self.notify, severity="error"))
        self._holding = ExitStack()

    def on_unmount(self) -> None:
        self.jobs.drop()
        gc.enable()

    async def on_event(self, event: events.Event) -> None:
        """Take keys strictly in turn.

        Textual runs a binding once its key has bubbled up, and by then later keys have gone to the old focus.
        Over a slow link, or while a model loads, that would lose the start of what is typed, or tick the
        wrong box.
        """
        if isinstance(event, events.Key | events.Paste):
            self.jobs.give_way()
        if isinstance(event, events.Key) and not event.is_forwarded and isinstance(self.focused, _IN_TURN):
            is_text = isinstance(self.focused, Line) and event.is_printable
            if not is_text and (active := self.screen.active_bindings.get(event.key)):
                if isinstance(self.focused, Line):
                    await self.focused.caught_up()
                if await self.run_action(active.binding.action, active.node):
                    return
        await super().on_event(event)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show a toast. Messages quote users and LLMs, so they are never markup."""
        super().notify(
            "\n".join(map(printable, self.reword(message).split("\n"))),
            title=printable(title),
            severity=severity,
            timeout=timeout or (_ERROR_SECONDS if severity == "error" else None),
            markup=False,
        )

    def action_stop(self) -> None:
        if running := [job for job in self.jobs.shown if not job.stop.is_set()]:
            # The one that the status line names, and not one that has only just started.
            ([job for job in running if job.is_noticeable] or running)[-1].stop.set()
        else:
            self.notify("Nothing is running. ctrl+q quits.")

    def hold_paint(self) -> None:
        """Put off painting and collecting garbage for a moment, for a job whose result is due."""
        self._holding.close()
        self._holding.enter_context(self.batch_update())
        self.set_timer(_LONGEST_HOLD_SECONDS, self.release_paint)
        gc.disable()  # Even the youngest generation takes a fifth as long as an edit.
        self.set_timer(2 * _LONGEST_HOLD_SECONDS, gc.enable)

    def release_paint(self) -> None:
        self._holding.close()
        self.jobs.give_way()
        for screen in self.screen_stack[-1:]:  # None, if the user has quit meanwhile.
            screen.check_idle()

    def _deliver(self, call: Callable[[], None]) -> None:
        self.post_message(events.Callback(call))
