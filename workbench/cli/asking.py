"""What the commands that ask LLMs share: their options, and the account of a run."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from descriptor_store.common.text import counted
from workbench.cli.output import note

if TYPE_CHECKING:
    from descriptor_store.providers import Provider, Run

LLM_PANEL = "Writing with LLMs"
_MOST_MESSAGES = 20

Providers = Annotated[
    list[str],
    typer.Option(
        "--provider",
        metavar="KIND:MODEL",
        help="openai:MODEL, anthropic:MODEL, local:MODEL or local:MODEL@URL. Repeat it to ask several.",
    ),
]
Hint = Annotated[str | None, typer.Option("--hint", help='The domain of the classes, such as "birds".')]
Fresh = Annotated[bool, typer.Option("--fresh", help="Ask again, and pay again, where a reply is kept.")]
Concurrency = Annotated[
    int | None,
    typer.Option(min=1, max=64, help="Requests at once for each provider. Default: 8, or 2 for local."),
]
MaxTokens = Annotated[
    int | None, typer.Option(min=16, help="The longest reply. Default: 16,000, or 2,048 for local.")
]
Timeout = Annotated[float, typer.Option(min=0.01, max=86_400, help="Seconds to wait for one reply.")]


def providers_from(
    specs: list[str], max_tokens: int | None, concurrency: int | None, timeout: float
) -> list["Provider"]:
    from descriptor_store.providers import ProviderOptions, parse_provider

    return [parse_provider(spec, ProviderOptions(max_tokens, concurrency, timeout)) for spec in specs]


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
        stopped = "; stopped early, as the rest would fail too" if usage.stopped else ""
        note(f"{name}: {', '.join(parts)}; {tokens}{stopped}")


def exit_unless_complete(run: "Run[Any]") -> None:
    if not run.complete:
        start = "Stopped. " if run.cancelled else ""
        note(f"{start}Good replies are kept: run it again, without --fresh, to ask only for the rest.")
        raise typer.Exit(1)
