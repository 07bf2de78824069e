"""Asking LLMs: the providers, how their replies are read, and the runner that keeps what was paid for."""

from descriptor_store.providers.base import Provider, ProviderError, Settings
from descriptor_store.providers.runner import Answer, Failure, Request, Run, Usage, ask_all
from descriptor_store.providers.specs import parse_provider

__all__ = [
    "Answer",
    "Failure",
    "Provider",
    "ProviderError",
    "Request",
    "Run",
    "Settings",
    "Usage",
    "ask_all",
    "parse_provider",
]
