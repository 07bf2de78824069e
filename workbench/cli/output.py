"""Where a command's words go: data to stdout, notes and progress to stderr."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from descriptor_store.common.progress import Progress
from descriptor_store.common.text import printable
from descriptor_store.history.database import other_than_default

if TYPE_CHECKING:
    from rich import progress as bars
    from rich.console import Console, RenderableType

    from descriptor_store.history import Version

_PIPED_WIDTH = 120
_LOG_STEPS = 10
_displays: list["bars.Progress"] = []


@cache
def console(stderr: bool = False) -> "Console":
    """A console that never reads text as markup. Pass data through `printable` first."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def output_width() -> int:
    """A pipe has no width of its own, and wrapping early would split what `grep` looks for."""
    return console().width if sys.stdout.isatty() else max(console().width, _PIPED_WIDTH)


def print_rich(renderable: "RenderableType") -> None:
    with console().capture() as captured:
        console().width = output_width()
        console().print(renderable)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def surviving_a_closed_pipe() -> Iterator[None]:
    """For a command whose exit code matters also under `| head`."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def has_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def version_document(version: "Version") -> dict[str, object]:
    fields = asdict(version)
    return {"ref": version.ref, "version": fields.pop("number"), **fields}


def print_saved(version: "Version", earlier: "Version | None", as_json: bool, **more: object) -> None:
    """Tell of a new version. `earlier` is the pack's latest before the command ran; `more` is for JSON."""
    is_new = version != earlier
    if not is_new:
        note(f"Nothing changed; the latest version is still {version.ref}.")
    if as_json:
        print_json(version_document(version) | {"changed": is_new} | more)
    elif is_new:
        print(printable(f"{version.ref}  {version.message}"))


def store_words(path: Path | None) -> list[str]:
    """What a suggested command needs in order to use this store."""
    chosen = other_than_default(path)
    return [f"--store={chosen}"] if chosen else []


def note_skipped(skipped: list[dict[str, str]]) -> None:
    for image in skipped:
        note(f"skipped {image['path']}: {image['reason']}")


def note(message: str) -> None:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal; in a log, a line for each tenth of a long task."""
    if not sys.stderr.isatty():
        logged: dict[str, int] = {}

        def log(task: str, done: int, total: int) -> None:
            step = done * _LOG_STEPS // total if total >= 100 else 0
            if logged.get(task) != step:
                logged[task] = step
                note(f"{task}: {done:,}/{total:,}" if total > 1 else task)

        yield log
        return

    try:
        yield _draw
    finally:
        clear_bars()


def _draw(task: str, done: int, total: int) -> None:
    from rich import progress as bars

    if not _displays:
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
        )
        fresh = bars.Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False)
        fresh.start()
        _displays.append(fresh)
    display, name = _displays[0], printable(task)
    drawn = {bar.description: bar.id for bar in display.tasks}
    bar = drawn[name] if name in drawn else display.add_task(name, completed=done)
    display.update(bar, completed=done, total=total)


def clear_bars() -> None:
    """Take the bars off the screen, so that a result can be printed. Later tasks draw new ones."""
    while _displays:
        _displays.pop().stop()
