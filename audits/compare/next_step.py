"""The command to run after an audit, filled in."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import PurePath

from audits.options import DataOptions, ModelOptions
from audits.statistics.comparison import Comparison
from audits.statistics.rows import LARGE_LOSS
from audits.statistics.verdict import Verdict, thinned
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
        words = [PurePath(word).name if PurePath(word).is_absolute() else word for word in self.words]
        return Command(self.purpose, words).line


@dataclass(frozen=True)
class Invocation:
    """What a study was opened with, as the words of a command line."""

    data: str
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
                if item and isinstance(item, str | PurePath):
                    flags += [f"--{name.replace('_', '-')}", str(item)]
        return Command(purpose, [*words, *flags])


def next_step(
    verdict: Verdict, rows: Comparison, invocation: Invocation, after: str, again: Sequence[str]
) -> Command | None:
    """None where the verdict leaves nothing to do. `again` are this audit's own words."""
    if verdict.word in ("improved", "unchanged"):
        return None
    data = invocation.data
    if losers := rows.found("lost") or rows.found("may have lost"):
        label = next((row.label for row in sorted(losers, key=lambda row: row.p) if row.label), None)
        if label is None:
            return invocation.command("See on dev which descriptors cost which group:", "worth", after, data)
        purpose = f"See on dev which descriptors take the images of {label!r}:"
        return invocation.command(purpose, "worth", after, data, "--class", label)
    if thinned(rows):
        return invocation.command("Find the files to mend:", "check", data, "--pack", after, scores=False)
    bounds = [row.change_interval for row in rows.groups or [rows.overall]]
    if not verdict.obstacles and all(bound and bound[0] >= -LARGE_LOSS for bound in bounds):
        purpose = "If the edit only has to be harmless, gate on that:"
        return invocation.command(purpose, "audit", data, *again, "--max-loss", f"{LARGE_LOSS:.0%}")
    what = "more images" if verdict.more_images else "what the reasons name"
    return invocation.command(f"Add {what} to the data, and audit again:", "audit", data, *again)


def _fields(options: DataOptions | ModelOptions) -> dict[str, object]:
    return {field.name: getattr(options, field.name) for field in fields(options)}
