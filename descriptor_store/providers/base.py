"""What all providers share: their options, reading their errors, and keeping keys out of what they return."""

import json
import os
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, ClassVar

import schemas
from descriptor_store.pack_json import content_hash
from descriptor_store.providers.endpoint import Endpoint, redact
from descriptor_store.providers.failures import NO_CREDIT, ProviderError, requested_pause, timed_out
from descriptor_store.providers.run import SentImage

Content = str | list[dict[str, Any]]

_CONNECT_SECONDS = 5.0


@dataclass(frozen=True)
class ProviderOptions:
    """How a provider is called. None leaves the choice to the kind of provider."""

    max_tokens: int | None = None
    concurrency: int | None = None
    timeout: float = 180.0
    retries: int = 3


@dataclass(frozen=True)
class Completion:
    """What a server sent. A reply with a `fault` is of no use, but its tokens were paid for."""

    text: str
    input_tokens: int
    output_tokens: int
    fault: str | None = None


class Provider(ABC):
    """One model at one address. Making one calls nothing and needs no key."""

    kind: ClassVar[str]
    key_variables: ClassVar[tuple[str, ...]]
    url_variable: ClassVar[str]
    default_url: ClassVar[str]
    answer_field: ClassVar[str]  # A body without it is no answer.
    needs_key: ClassVar[bool] = True
    default_max_tokens: ClassVar[int] = 16_000  # Reasoning counts against it.
    default_concurrency: ClassVar[int] = 8

    def __init__(self, model: str, url: str | None = None, options: ProviderOptions | None = None) -> None:
        self.model = model
        self.name = f"{self.kind}:{model}"
        self.options = options or ProviderOptions()
        self.max_tokens = self.options.max_tokens or self.default_max_tokens
        self.concurrency = self.options.concurrency or self.default_concurrency
        self.endpoint = Endpoint(url or os.environ.get(self.url_variable) or self.default_url, self.name)
        self._key = next(filter(None, (os.environ.get(v, "").strip() for v in self.key_variables)), "")
        self._client: Any = None

    @property
    def identity(self) -> str:
        """Tells apart servers whose models go by one name, without holding an address."""
        return content_hash([self.name, self.endpoint.address])

    def check_key(self) -> None:
        variable = self.key_variables[0]
        if self.needs_key and not self._key:
            raise ProviderError(f"{self.name} needs a key: set {variable}", "provider")
        if not (self._key.isascii() and self._key.isprintable()):
            raise ProviderError(f"{variable} holds a character that no key has; set it again", "provider")

    def complete(self, prompt: str, schema_name: str, images: Sequence[SentImage] = ()) -> Completion:
        """Ask once, for a reply under the named schema. Any thread may call this after `connect`."""
        schema = {key: value for key, value in schemas.load(schema_name).items() if key != "$schema"}
        try:
            response = self._send(self._content(prompt, images) if images else prompt, schema_name, schema)
            self._check_for_error(response, self.answer_field)
            completion = self._completion(response)
        except self._sdk.APIStatusError as error:  # The SDK's errors hold the request, and so the key.
            raise self._refused(error.status_code, error.body, error.response.headers) from None
        except self._sdk.APIConnectionError as error:
            raise self._unreachable(error) from None
        except (self._sdk.APIError, ValueError, TypeError, AttributeError, LookupError, RecursionError):
            # The SDKs do not validate: a web page or `{}` arrives as an object without the fields.
            message = f"malformed reply: {self.endpoint.address} did not answer in this provider's API"
            raise ProviderError(message, "service") from None
        text = redact(completion.text, self._secrets).encode(errors="replace").decode()
        return replace(completion, text=text)

    def connect(self) -> None:
        """Import the SDK and make the client, once. This takes about a second and sends nothing."""
        self._client = self._client or self._new_client()

    @abstractmethod
    def _new_client(self) -> Any: ...

    @abstractmethod
    def _content(self, prompt: str, images: Sequence[SentImage]) -> list[dict[str, Any]]:
        """A prompt with images, as the parts of a message."""

    @abstractmethod
    def _send(self, content: Content, schema_name: str, schema: dict[str, Any]) -> Any: ...

    @abstractmethod
    def _completion(self, response: Any) -> Completion: ...

    def _client_options(self, sdk: ModuleType) -> dict[str, Any]:
        self._sdk = sdk
        return {
            "base_url": self.endpoint.base_url,
            "default_query": self.endpoint.query,
            "timeout": sdk.Timeout(
                self.options.timeout, connect=min(_CONNECT_SECONDS, self.options.timeout / 2)
            ),
            "max_retries": 0,  # The runner retries: the SDKs wait in silence, however long they are told to.
            # A proxy from the environment cannot reach this machine's own ports.
            "http_client": sdk.DefaultHttpxClient(trust_env=not self.endpoint.is_loopback),
        }

    @property
    def _secrets(self) -> list[str]:
        headers = os.environ.get(f"{self.kind.upper()}_CUSTOM_HEADERS", "").splitlines()
        return [self._key, *self.endpoint.secrets, *(line.partition(":")[2].strip() for line in headers)]

    def _quote(self, said: object) -> str:
        """A server's own words, fit for a message."""
        text = redact(said if isinstance(said, str) else json.dumps(said), self._secrets, in_error=True)
        return textwrap.shorten(text, 300, placeholder=" ...")

    def _cut_off(self) -> str:
        return f"the reply was cut off before its end; raise --max-tokens above {self.max_tokens:,}"

    def _declined(self, reason: object) -> str:
        return f"the model refused: {self._quote(reason or 'it gave no reason')}"

    def _check_for_error(self, received: Any, answer_field: str) -> None:
        """Raise an error that came under HTTP 200, as gateways send it once they have begun to answer."""
        body = received.to_dict(warnings=False)
        is_flat_error = not body.get(answer_field) and (body.get("message") or body.get("detail"))
        if error := body.get("error") or (body if is_flat_error else None):
            code = str(error.get("code")) if isinstance(error, dict) else ""
            failure = self._refused(int(code) if re.fullmatch("[45][0-9][0-9]", code) else 200, error, {})
            raise replace(failure, may_be_billed=failure.reach != "provider")

    def _refused(self, status: int, body: object, headers: Mapping[str, str]) -> ProviderError:
        words = body[0] if isinstance(body, list) and body else body
        for field in ("error", "message", "detail"):
            words = words.get(field, words) if isinstance(words, dict) else words
        said = f"(HTTP {status}: {self._quote(words)})" if words else f"(HTTP {status})"
        if status == 401:
            return ProviderError(f"the key was refused; check {self.key_variables[0]} {said}", "provider")
        if status == 402 or NO_CREDIT.search(str(body)):
            return ProviderError(f"the account is out of credit or at its spend limit {said}", "provider")
        if status == 404:
            return ProviderError(f"no such model at {self.endpoint.address}; check both {said}", "provider")
        if 300 <= status < 500 and status not in (408, 409, 429):
            return ProviderError(f"the server rejected the request {said}", "service")
        what = (
            "rate limit reached; run again later or lower --concurrency"
            if status == 429
            else "the server failed"
        )
        return ProviderError(
            f"{what} {said}",
            "service",
            transient=headers.get("x-should-retry") != "false",
            pause=requested_pause(headers),
            may_be_billed=status in (504, 524),  # A gateway gave up, and the model may have gone on.
        )

    def _unreachable(self, error: Exception) -> ProviderError:
        address = self.endpoint.address
        if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
            message = f"cannot reach {address} ({self._quote(str(error.__cause__))}); is the server running?"
            return ProviderError(message, "provider", transient=True)
        if isinstance(error, self._sdk.APITimeoutError):
            return timed_out(self.options.timeout)
        message = f"the connection to {address} broke off"
        return ProviderError(message, "service", transient=True, may_be_billed=True)


def token_count(usage: object, field: str) -> int:
    """A count from a reply's usage, or 0 where the server reports none."""
    count = getattr(usage, field, None)
    return count if isinstance(count, int) and 0 <= count < 2**32 else 0
