"""Telling the user, once, that a faster path gave way to the next best."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LONGEST_CAUSE = 160
_lock = threading.Lock()
_noted: list[str] = []
_listeners: list[Callable[[str], None]] = []


class FallbackWarning(UserWarning):
    """The work goes on, but more slowly than it could."""


def note_once(text: str) -> None:
    """Tell the innermost listener, or else warn. Any thread may call this."""
    with _lock:
        if text in _noted:
            return
        _noted.append(text)
        listener = _listeners[-1] if _listeners else None
    if listener:
        listener(text)
    else:
        warnings.warn(text, FallbackWarning, stacklevel=2)


def noted() -> list[str]:
    """This process's notes so far."""
    return list(_noted)


@contextmanager
def notes_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Let a front end show the notes of all threads in its own way."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def cause_of(error: BaseException) -> str:
    """A library's error, short enough for a note."""
    line = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return line if len(line) <= _LONGEST_CAUSE else f"{line[:_LONGEST_CAUSE]}..."
