"""Asking LLMs: the providers, how their replies are read, and the runner that keeps what was paid for."""

from descriptor_store.providers.base import Provider, ProviderOptions
from descriptor_store.providers.failures import ProviderError
from descriptor_store.providers.run import Answer, Failure, Request, Run, SentImage, Usage
from descriptor_store.providers.runner import ask_all
from descriptor_store.providers.specs import parse_provider

__all__ = [
    "Answer",
    "Failure",
    "Provider",
    "ProviderError",
    "ProviderOptions",
    "Request",
    "Run",
    "SentImage",
    "Usage",
    "ask_all",
    "parse_provider",
]
