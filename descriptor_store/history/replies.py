"""LLM replies, kept with their prompts: a cache for reruns, and the provenance of descriptors."""

import hashlib
import re
import time
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import printable
from descriptor_store.history import Store
from descriptor_store.history.damage import Damaged
from descriptor_store.pack import Origin
from descriptor_store.pack_json import content_hash

_COLUMNS = "request, provider, server, prompt, text, input_tokens, output_tokens"


@dataclass(frozen=True)
class Reply:
    """An LLM's answer to a prompt. `request` and `server` are hashes, so that no address is kept."""

    request: str
    provider: str
    server: str
    prompt: str
    text: str
    input_tokens: int
    output_tokens: int

    @property
    def hash(self) -> str:
        return content_hash([self.request, self.text])

    @property
    def origin(self) -> Origin:
        """The origin of its descriptors, before anyone accepts them."""
        prompt = hashlib.sha256(self.prompt.encode()).hexdigest()
        return Origin("llm", source=self.provider, prompt=prompt, reply=self.hash)

    def exchange_lines(self) -> list[str]:
        """The prompt and the reply in full, fit for a terminal."""
        cost = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        lines = [f"Prompt to {self.provider}", *(f"    {line}" for line in self.prompt.splitlines())]
        lines += [f"Reply {self.hash[:12]} ({cost})", *(f"    {line}" for line in self.text.splitlines())]
        return [printable(line.rstrip()) for line in lines]


def keep(store: Store, new: Iterable[Reply]) -> None:
    with store.transaction() as connection:
        connection.executemany(
            f"INSERT INTO replies ({_COLUMNS}, hash, prompt_hash, received) VALUES ({', '.join('?' * 10)}) "
            "ON CONFLICT (hash) DO UPDATE SET received = excluded.received",
            ((*astuple(reply), reply.hash, reply.origin.prompt, time.time()) for reply in new),
        )


def latest(store: Store, requests: Iterable[str]) -> dict[str, Reply]:
    """The newest reply to each of these requests that has one."""
    newest = "request = ? ORDER BY received DESC, id DESC LIMIT 1"
    with store.read():
        return {request: reply for request in requests for reply in _select(store, newest, request)}


def find(store: Store, prefix: str) -> Reply:
    """The reply whose hash starts like this."""
    if not re.fullmatch("[0-9a-f]{4,64}", prefix := prefix.strip().lower()):
        raise WorkbenchError(f"{prefix!r} is not a reply's hash; give at least its first 4 hex digits")
    found = _select(store, "hash GLOB ? LIMIT 2", f"{prefix}*")
    if len(found) > 1:
        raise WorkbenchError(f"several replies start with {prefix}; give more of the hash")
    if not found:
        raise WorkbenchError(
            f"no reply {prefix} in the store {store.path}; replies stay in the store that asked for them"
        )
    return found[0]


def _select(store: Store, where: str, value: str) -> list[Reply]:
    query = f"SELECT hash, prompt_hash, {_COLUMNS} FROM replies WHERE {where}"
    found = []
    with store.read() as connection:
        for digest, prompt_hash, *fields in connection.execute(query, (value,)):
            reply = Reply(*fields)
            if (reply.hash, reply.origin.prompt) != (digest, prompt_hash):
                raise Damaged("a reply does not match its hash")
            found.append(reply)
    return found
