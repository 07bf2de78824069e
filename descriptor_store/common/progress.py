"""How long work reports to whichever front end started it."""

from collections.abc import Callable

# Called with the task's name, the units done and the units in all. Raising from it stops the work.
Progress = Callable[[str, int, int], None]


def silent(task: str, done: int, total: int) -> None:
    """The progress callback of callers who want none."""
