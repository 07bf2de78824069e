"""Command lines that repeat what a study was opened with."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path, PurePath

from audits.options import DataOptions, ModelOptions
from descriptor_store.common.local_paths import without_folders
from descriptor_store.common.text import printable


@dataclass(frozen=True)
class Command:
    """A command line with the sentence that leads to it."""

    purpose: str
    words: list[str]

    @property
    def line(self) -> str:
        return printable(shlex.join(["workbench", *self.words]))

    @property
    def portable_line(self) -> str:
        """The line without the folders that name this machine."""
        here = f"{Path.cwd()}{os.sep}"
        words = [without_folders(word.removeprefix(here)) for word in self.words]
        return Command(self.purpose, words).line


@dataclass(frozen=True)
class Invocation:
    """What a study was opened with, as the words of a command line."""

    # None for data or vectors that are only in memory.
    data: str | None
    by: Sequence[str]
    cluster: str | None
    reading: DataOptions
    running: ModelOptions
    # None for the default store.
    store: str | None

    def command(self, purpose: str, *words: str, scores: bool = True) -> Command:
        """A command that reads the same data. One that `scores` nothing takes no model and no clusters."""
        options: dict[str, object] = {"by": self.by, **_fields(self.reading), "store": self.store}
        if scores:
            options |= {"cluster": self.cluster, **_fields(self.running)}
        flags = []
        for name, value in options.items():
            for item in value if isinstance(value, list | tuple) else [value]:
                if isinstance(item, str | PurePath) and item:
                    flags += [f"--{name.replace('_', '-')}", str(item)]
        return Command(purpose, [*words, *flags])


def _fields(options: DataOptions | ModelOptions) -> dict[str, object]:
    return {field.name: getattr(options, field.name) for field in fields(options)}
