"""Lines of text to type."""

import asyncio
import os
from contextlib import suppress
from itertools import islice

from textual import events
from textual.suggester import Suggester
from textual.widgets import Input

from descriptor_store.common.text import printable

_MOST_ENTRIES = 20_000
_PATIENCE_SECONDS = 5


class Line(Input):
    """A line of text. Textual's own cuts a paste at its first line, and prints control characters."""

    def __init__(self, value: str = "", placeholder: str = "", *, id: str | None = None, paths: bool = False):
        suggester = PathSuggester(use_cache=False, case_sensitive=True) if paths else None
        super().__init__(
            printable(value),
            printable(placeholder),
            id=id,
            suggester=suggester,
            compact=True,
            select_on_focus=False,
        )
        self.cursor_blink = False

    async def caught_up(self) -> None:
        """Wait until what has been typed so far is in `value`."""
        done = asyncio.Event()
        if self.call_later(done.set):
            with suppress(TimeoutError):  # The line may be removed meanwhile.
                await asyncio.wait_for(done.wait(), _PATIENCE_SECONDS)

    def _on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        self.replace(printable(" ".join(event.text.strip().replace("\t", " ").splitlines())), *self.selection)


class PathSuggester(Suggester):
    """Suggests the rest of a path, which the right arrow takes."""

    async def get_suggestion(self, value: str) -> str | None:
        return await asyncio.to_thread(_completed, value)


def _completed(typed: str) -> str | None:
    folder, start = os.path.split(typed)
    with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder) or ".") as entries:
        names = [
            entry.name + os.sep if entry.is_dir() else entry.name
            for entry in islice(entries, _MOST_ENTRIES)
            if start and entry.name.startswith(start) and entry.name.isprintable()
        ]
        return typed + min(names)[len(start) :] if names else None
    return None
