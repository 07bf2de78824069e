"""The account that a command gives of asking LLMs."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from descriptor_store.common.text import counted
from workbench.cli.output import note

if TYPE_CHECKING:
    from descriptor_store.providers import Run

_MOST_MESSAGES = 20


def run_document(run: "Run[Any]") -> dict[str, Any]:
    return {
        "providers": [{"name": name, **asdict(usage)} for name, usage in run.usage.items()],
        "failures": [asdict(failure) for failure in run.failures],
        "cancelled": run.cancelled,
    }


def note_run(run: "Run[Any]") -> None:
    lines = run.failure_lines()
    for line in lines[:_MOST_MESSAGES]:
        note(f"error: {line}")
    if len(lines) > _MOST_MESSAGES:
        note(f"error: {len(lines) - _MOST_MESSAGES:,} more messages; --json lists them all")
    for name, usage in run.usage.items():
        counts = {"reused": usage.reused, "failed": usage.failed, "not asked": usage.not_asked}
        parts = [counted(usage.answered, "new reply", "new replies")]
        parts += [f"{count:,} {label}" for label, count in counts.items() if count]
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        if usage.uncounted:
            tokens += f", and {counted(usage.uncounted, 'request')} of unknown cost"
        stopped = "; stopped early, as the rest would fail too" if usage.stopped else ""
        note(f"{name}: {', '.join(parts)}; {tokens}{stopped}")


def exit_unless_complete(run: "Run[Any]") -> None:
    if not run.complete:
        start = "Stopped. " if run.cancelled else ""
        note(f"{start}Good replies are kept: run it again, without --fresh, to ask only for the rest.")
        raise typer.Exit(1)
