"""The lines at the top and the bottom of a screen."""

from typing import TYPE_CHECKING

from textual import events
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input

from workbench.tui.kit import paint
from workbench.tui.kit.jobs import Jobs

if TYPE_CHECKING:
    from textual.binding import ActiveBinding


class ClickableLine(Widget):
    """A line with parts that run an action when clicked."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._targets: list[tuple[int, int, str]] = []

    def assemble(self, parts: list[tuple[Content, str | None]]) -> Content:
        self._targets, start = [], 0
        for content, target in parts:
            if target:
                self._targets.append((start, start + content.cell_length, target))
            start += content.cell_length
        return Content.assemble(*(content for content, _ in parts))

    async def on_click(self, event: events.Click) -> None:
        for start, end, action in self._targets:
            if start <= event.x < end:
                await self.run_action(action)


class KeyBar(ClickableLine):
    """The keys that work now. Those that do not fit give way to Help, which lists them all.

    Textual's Footer mounts a widget for each key whenever the focus moves, which would delay the figures.
    """

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        by_action: dict[str, ActiveBinding] = {}
        for active in self.screen.active_bindings.values():
            is_typed = (
                isinstance(self.screen.focused, Input) and len(self.app.get_key_display(active.binding)) == 1
            )
            if active.binding.show and active.enabled and (active.binding.priority or not is_typed):
                by_action.setdefault(active.binding.action, active)
        last = [self._entry(by_action.pop(name)) for name in ("help",) if name in by_action]
        room = self.size.width - sum(content.cell_length for content, _ in last)
        parts = []
        for content, key in map(self._entry, by_action.values()):
            if content.cell_length > room:
                break
            parts.append((content, key))
            room -= content.cell_length
        return self.assemble([*parts, (Content(" " * max(room, 0)), None), *last])

    def _entry(self, active: "ActiveBinding") -> tuple[Content, str | None]:
        binding = active.binding
        key = (self.app.get_key_display(binding), "bold $text-warning")
        return Content.assemble(" ", key, f" {binding.description} "), f"app.simulate_key({binding.key!r})"


class StatusLine(Widget):
    """What was last done, or how far the work in the background has come."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._said = ""
        self._busy: list[tuple[str | None, tuple[str, int, int] | None]] = []

    def on_mount(self) -> None:
        self.set_interval(0.2, self.look)

    def say(self, sentence: str) -> None:
        self._said = sentence
        self.look()
        self.refresh()

    def look(self) -> None:
        busy = [(job.title, job.progress) for job in self._jobs.shown if job.is_noticeable]
        if busy != self._busy:
            self._busy = busy
            self.refresh()

    def render(self) -> Content:
        said, width = paint.plain(f" {self._said}", paint.MUTED), self.size.width
        if not self._busy:
            return paint.fit(said, width)
        title, progress = self._busy[-1]
        task, done, total = progress or (title or "", 0, 0)
        count = paint.bar(done / total, 10) + f" {done:,}/{total:,}" if total > 1 else Content("…")
        others = f" +{len(self._busy) - 1}" if len(self._busy) > 1 else ""
        tail = Content.assemble(count, (others, paint.MUTED), "  ", ("^c", "bold $text-warning"), " Stop ")
        name = paint.plain(f" {task}", paint.ACCENT).truncate(
            max(8, width - tail.cell_length - 1), ellipsis=True
        )
        return paint.line(width, said, name, tail)
