"""The one exception that front ends turn into a message."""

from collections.abc import Iterator
from contextlib import contextmanager


class WorkbenchError(Exception):
    """A problem that the user can act on. The message names the cause and, if there is one, the file."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file name or a line in front of the errors raised inside."""
    try:
        yield
    except WorkbenchError as error:
        error.args = (f"{place}: {error}",)
        raise
