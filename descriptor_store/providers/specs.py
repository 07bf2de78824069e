"""`openai:MODEL`, `anthropic:MODEL`, `local:MODEL` and `local:MODEL@URL`."""

import re

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import did_you_mean
from descriptor_store.providers.base import Provider, ProviderOptions
from descriptor_store.providers.hosted import AnthropicProvider, OpenAIProvider
from descriptor_store.providers.local import LocalProvider

_KINDS = {provider.kind: provider for provider in (OpenAIProvider, AnthropicProvider, LocalProvider)}
_FORMS = "write openai:MODEL, anthropic:MODEL, local:MODEL or local:MODEL@http://HOST:PORT/v1"
# A model's name may hold ":" and "@" itself (llama3.2:3b, qwen3@q4_k_m), but no ":" after an "@".
_URL_START = re.compile(r"@(?=\w+://|[^@]*:|\w+\.\w+\.|localhost)")


def parse_provider(spec: str, options: ProviderOptions | None = None) -> Provider:
    # Messages never repeat the whole spec: its URL may hold a password.
    kind, _, rest = spec.strip().partition(":")
    if (provider := _KINDS.get(kind.lower())) is None:
        raise WorkbenchError(f"no provider {kind!r}{did_you_mean(kind, _KINDS)}; {_FORMS}")
    model, *url = (part.strip() for part in _URL_START.split(rest, maxsplit=1))
    if not model or "://" in model or not model.isprintable():
        raise WorkbenchError(f"the provider {kind!r} needs a model; {_FORMS}")
    if url and provider.needs_key:
        raise WorkbenchError(
            f"{provider.kind}: takes no URL, as it sends your key; use local:{model}@URL, "
            f"or set {provider.url_variable} for a gateway that should have the key"
        )
    return provider(model, url[0] if url else None, options)
