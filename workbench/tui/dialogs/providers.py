"""The fields that name LLMs, for every form that asks them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from textual.app import App

from descriptor_store.common.text import counted
from workbench.tui.kit.form import Flag, Number, Text, Values
from workbench.tui.state.session import Session
from workbench.tui.state.starting import APP_SETTINGS

if TYPE_CHECKING:
    from descriptor_store.providers import Provider, Run

SPECS = "openai:MODEL anthropic:MODEL local:MODEL@URL"
FRESH = Flag("fresh", "Ask again, and pay again, where a reply is kept")
LIMITS = (
    Number("max_tokens", "Max tokens", 16, 1_000_000, "default: 16000, or 2048 for local"),
    Number("concurrency", "At once", 1, 64, "requests to a provider; default: 8, or 2 for local"),
    Number("timeout", "Timeout", 1, 86_400, "seconds for one reply; default: 180"),
)
_MOST_FAILURES = 3


def known_specs(session: Session) -> str:
    return session.typed_providers or str(session.remembered.get("providers", ""))


def domain_field(session: Session) -> Text:
    return Text("hint", "Domain", session.remembered.get("hint", ""), "optional, such as birds")


def parse_providers(values: Values) -> list["Provider"]:
    from descriptor_store.providers import ProviderOptions, parse_provider

    options = ProviderOptions(**{limit.name: values[limit.name] for limit in LIMITS if values[limit.name]})
    return [parse_provider(spec, options) for spec in _specs(values)]


def remember_providers(session: Session, values: Values, providers: Sequence["Provider"]) -> None:
    """Store the providers, but for those whose URL may hold a secret: they last while the pack is open."""
    session.typed_providers = values["providers"]
    kept = " ".join(
        spec for spec, provider in zip(_specs(values), providers) if not provider.endpoint.secrets
    )
    session.remember(providers=kept, hint=values["hint"])
    session.jobs.in_order(lambda: session.store.remember(APP_SETTINGS, providers=kept))


def tell_of_failures(app: App[None], run: "Run[Any]") -> None:
    if lines := run.failure_lines():
        if len(lines) > _MOST_FAILURES:
            lines[_MOST_FAILURES:] = [f"and {counted(len(lines) - _MOST_FAILURES, 'other message')}"]
        lines.append("Good replies are kept: asking again sends only the rest.")
        app.notify("\n".join(lines), title="Some requests failed", severity="error")


def _specs(values: Values) -> list[str]:
    return str(values["providers"]).replace(",", " ").split()
