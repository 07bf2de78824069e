"""A scripted LLM server on a loopback port, for OpenAI's Responses and Chat and Anthropic's Messages.

    with LLMServer(lambda call: {"descriptors": ["a red comb"]}) as server:
        server.serve_all(monkeypatch)

A script gets a `Call` and returns a JSON value or text for the model to say, a `Said` or an `Http`.
"""

import json
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OPENAI_KEY = "sk-test-openai-0123456789"
ANTHROPIC_KEY = "ant-test-anthropic-0123456789"
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7
_KINDS = {"/v1/responses": "openai", "/v1/messages": "anthropic", "/v1/chat/completions": "local"}


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def kind(self):
        return _KINDS.get(self.path.partition("?")[0])

    @property
    def parts(self):
        """The parts of the last message, of which a plain prompt has one."""
        messages = self.body.get("input") or self.body["messages"]
        content = messages if isinstance(messages, str) else messages[-1]["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    @property
    def prompt(self):
        return self.parts[-1]["text"]

    @property
    def wants_variants(self):
        return '{"variants"' in self.prompt


@dataclass
class Said:
    """The model's text and how it ended: "done", "cut" or "refusal"."""

    text: str
    end: str = "done"


@dataclass
class Http:
    """A raw response. A status of None drops the connection. A `bytes` iterator is sent piece by piece."""

    status: int | None
    body: object = ""
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})


class LLMServer:
    def __init__(self, script=lambda call: {"descriptors": ["a red comb", "a small head"]}):
        self.script = script
        self.calls = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        """The variables that send all three kinds of provider here."""
        return {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": OPENAI_KEY,
            "ANTHROPIC_BASE_URL": self.origin,
            "ANTHROPIC_API_KEY": ANTHROPIC_KEY,
            "WORKBENCH_LOCAL_URL": self.url,
        }

    def serve_all(self, monkeypatch):
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Clients that time out hang up.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.owner.calls.append(call)
        result = self.server.owner.script(call) if call.kind else Http(404, {"error": "no such path"})
        if not isinstance(result, Http):
            said = result if isinstance(result, Said) else Said(_text(result))
            result = Http(200, _ENVELOPES[call.kind](said))
        if result.status is None:
            return
        if isinstance(result.body, Iterator):
            self.send_response(result.status)
            self.end_headers()
            self.wfile.writelines(result.body)
            return
        payload = _text(result.body).encode()
        self.send_response(result.status)
        self.send_header("Content-Type", "text/html" if payload.startswith(b"<") else "application/json")
        for name, value in {**result.headers, "Content-Length": len(payload)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


def _text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _responses(said):
    refused = said.end == "refusal"
    part = (
        {"type": "refusal", "refusal": said.text} if refused else {"type": "output_text", "text": said.text}
    )
    return {
        "status": "incomplete" if said.end == "cut" else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if said.end == "cut" else None,
        "output": [
            {"type": "reasoning", "id": "r", "summary": []},
            {"type": "message", "id": "m", "role": "assistant", "content": [part]},
        ],
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def _messages(said):
    refused = said.end == "refusal"
    thinking = {"type": "thinking", "thinking": "Let me see.", "signature": "s"}
    return {
        "type": "message",
        "role": "assistant",
        "content": [] if refused else [thinking, {"type": "text", "text": said.text}],
        "stop_reason": {"done": "end_turn", "cut": "max_tokens", "refusal": "refusal"}[said.end],
        "stop_details": {"type": "refusal", "explanation": said.text} if refused else None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def _chat(said):
    message = {"role": "assistant", "refusal" if said.end == "refusal" else "content": said.text}
    return {
        "choices": [
            {"index": 0, "message": message, "finish_reason": "length" if said.end == "cut" else "stop"}
        ],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }


_ENVELOPES = {"openai": _responses, "anthropic": _messages, "local": _chat}
