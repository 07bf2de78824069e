"""A request to LLMs, and the account of a run of them."""

import hashlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from descriptor_store.common.text import listing
from descriptor_store.pack import Origin

T = TypeVar("T")


@dataclass(frozen=True)
class SentImage:
    """A JPEG for an LLM to see, and the SHA-256 of the file that it was made from."""

    jpeg: bytes = field(repr=False)
    source: str

    @property
    def base64(self) -> str:
        return b64encode(self.jpeg).decode()

    @property
    def url(self) -> str:
        return f"data:image/jpeg;base64,{self.base64}"


@dataclass(frozen=True)
class Request(Generic[T]):
    """A prompt, and how to read its reply. `read` raises `WorkbenchError` for a reply of no use."""

    subject: str  # Names the request in messages.
    prompt: str
    schema: str
    read: Callable[[str], T]
    images: tuple[SentImage, ...] = ()

    @property
    def kept_prompt(self) -> str:
        """The prompt as the store keeps and knows it, with hashes in place of the images."""
        lines = [f"[image {i.source}, sent as {hashlib.sha256(i.jpeg).hexdigest()}]" for i in self.images]
        return "\n".join([*lines, self.prompt])


@dataclass(frozen=True)
class Answer(Generic[T]):
    """What was read from one reply. `index` is the request's position; `origin` names the exchange."""

    index: int
    provider: str
    value: T
    origin: Origin


@dataclass(frozen=True)
class Failure:
    """A request that got no answer. `reply` is the hash of what came instead, if any text did."""

    provider: str
    subject: str
    message: str
    reply: str | None = None


@dataclass
class Usage:
    """One provider's part in a run. Tokens are those paid for in this run, failed replies included."""

    answered: int = 0
    reused: int = 0
    failed: int = 0
    not_asked: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    uncounted: int = 0  # Requests that may be billed, but whose tokens the server never reported.
    stopped: str | None = None


@dataclass
class Run(Generic[T]):
    answers: list[Answer[T]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    usage: dict[str, Usage] = field(default_factory=dict)
    cancelled: bool = False

    @property
    def complete(self) -> bool:
        return not any(usage.failed or usage.not_asked for usage in self.usage.values())

    def failure_lines(self) -> list[str]:
        """A line for each provider and message, with the subjects that it befell."""
        subjects = defaultdict(list)
        for failure in self.failures:
            kept = f" (reply {failure.reply[:12]})" if failure.reply else ""
            subjects[failure.provider, failure.message].append(f"{failure.subject!r}{kept}")
        return [f"{name}, {listing(names, 3)}: {message}" for (name, message), names in subjects.items()]
