"""Any server that speaks OpenAI's Chat Completions: Ollama, llama.cpp, vLLM."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import parse_json
from descriptor_store.providers.base import Completion, Content, Provider, token_count
from descriptor_store.providers.failures import NO_CREDIT
from descriptor_store.providers.run import SentImage

# The fields that some servers reject, and the words in which they do.
_DISPUTED = {
    "max_tokens": re.compile("max_completion_tokens"),
    "reasoning_effort": re.compile("reasoning|think", re.IGNORECASE),
    "response_format": re.compile("response.format|schema|grammar|structured", re.IGNORECASE),
}
_NORMAL_ENDS = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete")
_CUT_ENDS = ("length", "max_tokens", "max_output_tokens", "model_length")


class LocalProvider(Provider):
    kind = "local"
    key_variables = ("WORKBENCH_LOCAL_KEY",)
    url_variable = "WORKBENCH_LOCAL_URL"
    default_url = "http://localhost:11434/v1"
    answer_field = "choices"
    needs_key = False
    default_max_tokens = 2_048
    default_concurrency = 2  # Most answer one request at a time, and the queued ones would time out.
    _left_out: frozenset[str] | None = None  # Known once the server has taken a request.

    def _new_client(self) -> Any:
        import openai

        class Anonymous(openai.OpenAI):
            """A client without the environment's organisation, project and custom headers."""

            @property
            def default_headers(self) -> dict[str, str | openai.Omit]:
                return {"Accept": "application/json", "Content-Type": "application/json"}

        # Without a placeholder the SDK would send OPENAI_API_KEY.
        key = self._key or "no-key"
        return Anonymous(api_key=key, admin_api_key=key, **self._client_options(openai))

    def _content(self, prompt: str, images: Sequence[SentImage]) -> list[dict[str, Any]]:
        shown = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
        return [*shown, {"type": "text", "text": prompt}]

    def _send(self, content: Content, schema_name: str, schema: dict[str, Any]) -> Any:
        """Send the request, and again without each field that the server rejects. That costs nothing."""
        form = {"type": "json_schema", "json_schema": {"name": schema_name, "schema": schema, "strict": True}}
        wanted = {"response_format": form, "max_tokens": self.max_tokens}
        if self.max_tokens <= self.default_max_tokens:  # Ollama reasons unasked, and would use them all.
            wanted["reasoning_effort"] = "none"
        left_out = self._left_out or frozenset()
        while True:
            fields = {name: value for name, value in wanted.items() if name not in left_out}
            if "max_tokens" in left_out:
                fields["max_completion_tokens"] = self.max_tokens
            try:
                messages = [{"role": "user", "content": content}]
                response = self._client.chat.completions.create(model=self.model, messages=messages, **fields)
            except self._sdk.APIStatusError as error:
                said = str(error.body)
                sent = [name for name in _DISPUTED if name in fields]
                suspects = [name for name in sent if _DISPUTED[name].search(said)]
                if self._left_out is None:  # Some servers do not say what they reject.
                    suspects += [name for name in sent if name != "max_tokens"]
                if error.status_code not in (400, 422, 501) or NO_CREDIT.search(said) or not suspects:
                    raise
                left_out |= {suspects[0]}
            else:
                self._left_out = left_out
                return response

    def _completion(self, response: Any) -> Completion:
        choice = response.choices[0]
        self._check_for_error(choice, "message")
        text = choice.message.content or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        end = (choice.finish_reason or "").lower()
        # OpenRouter may say "stop" where the model behind it, whose own word this is, ran out of tokens.
        native_end = str(getattr(choice, "native_finish_reason", "")).lower()
        fault = None
        if choice.message.refusal or end == "content_filter":
            fault = self._declined(choice.message.refusal or "a content filter stopped it")
        elif end in _CUT_ENDS or native_end in _CUT_ENDS:
            fault = self._cut_off()
        elif end not in _NORMAL_ENDS and (end or not _is_json(text)):
            fault = f"the reply may be cut off: its finish_reason is {self._quote(choice.finish_reason)}"
        usage = response.usage
        return Completion(
            text, token_count(usage, "prompt_tokens"), token_count(usage, "completion_tokens"), fault
        )


def _is_json(text: str) -> bool:
    """Whether the text is one JSON value, whose last bracket shows that it is whole."""
    with suppress(WorkbenchError):
        return isinstance(parse_json(text), dict | list)
    return False
