"""A server's URL, apart from the credentials that may be written into it."""

import base64
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from descriptor_store.common.errors import WorkbenchError

REDACTED = "[redacted]"
# Placeholder keys such as "none" or "test" are ordinary words, which a reply must keep.
_SHORTEST_KEY = 8


class Endpoint:
    """A server's URL in parts. `address` is safe to show. `base_url` and `query` are for the SDK alone."""

    def __init__(self, url: str, provider_name: str) -> None:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        # An "@" after the host is the end of a password with a "/" or "#" in it.
        if not valid or "@" in parts.path + parts.fragment or re.search(r"[\s\x00-\x1f]", url.strip()):
            raise WorkbenchError(f"the URL of {provider_name} must look like http://HOST:PORT/v1")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        if provider_name.startswith("local:"):
            path = path or "/v1"
        self.base_url = f"{parts.scheme}://{parts.netloc}{path}"
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{path}"
        self.query = dict(parse_qsl(parts.query))
        self.is_loopback = bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", parts.hostname or ""))
        self.secrets = list(self.query.values())
        if parts.username or parts.password:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            self.secrets += [password or user, base64.b64encode(f"{user}:{password}".encode()).decode()]


def redact(text: str, secrets: Iterable[str], in_error: bool = False) -> str:
    """The text without the secrets, which servers echo as they are, inside JSON or inside a URL."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        if len(secret) >= _SHORTEST_KEY:
            for spelling in (secret, secret.replace("/", "\\/"), quote(secret, safe="")):
                text = text.replace(spelling, REDACTED)
        elif in_error:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", REDACTED, text)
    # OpenAI's errors quote both ends of a key around a row of stars.
    return re.sub(r"\bsk-[\w*.-]{6,}", REDACTED, text) if in_error else text
