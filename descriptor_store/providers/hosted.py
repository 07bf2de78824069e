"""OpenAI's and Anthropic's own APIs."""

from collections.abc import Sequence
from typing import Any

from descriptor_store.providers.base import Completion, Content, Provider, token_count
from descriptor_store.providers.run import SentImage


class OpenAIProvider(Provider):
    kind = "openai"
    key_variables = ("OPENAI_API_KEY",)
    url_variable = "OPENAI_BASE_URL"
    default_url = "https://api.openai.com/v1"
    answer_field = "output"

    def _new_client(self) -> Any:
        import openai

        return openai.OpenAI(api_key=self._key, **self._client_options(openai))

    def _content(self, prompt: str, images: Sequence[SentImage]) -> list[dict[str, Any]]:
        shown = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in images]
        return [*shown, {"type": "input_text", "text": prompt}]

    def _send(self, content: Content, schema_name: str, schema: dict[str, Any]) -> Any:
        return self._client.responses.create(
            model=self.model,
            input=content if isinstance(content, str) else [{"role": "user", "content": content}],
            max_output_tokens=self.max_tokens,
            store=False,  # Or OpenAI keeps the exchange for at least 30 days.
            text={"format": {"type": "json_schema", "name": schema_name, "schema": schema, "strict": True}},
        )

    def _completion(self, response: Any) -> Completion:
        # `output_text` would join the model's commentary, and any earlier attempt, to its answer.
        messages = [item for item in response.output if item.type == "message" and item.phase != "commentary"]
        parts = messages[-1].content if messages else []
        text = "".join(part.text or "" for part in parts if part.type == "output_text")
        reason = response.incomplete_details.reason if response.incomplete_details else None
        fault = None
        if refusals := [part.refusal for part in parts if part.type == "refusal"]:
            fault = self._declined(refusals[0])
        elif reason == "content_filter":
            fault = self._declined("a content filter stopped it")
        elif reason == "max_output_tokens":
            fault = self._cut_off()
        elif response.status not in (None, "completed"):
            fault = f"the reply was cut off: {self._quote(reason or response.status)}"
        usage = response.usage
        return Completion(
            text, token_count(usage, "input_tokens"), token_count(usage, "output_tokens"), fault
        )


class AnthropicProvider(Provider):
    kind = "anthropic"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    url_variable = "ANTHROPIC_BASE_URL"
    default_url = "https://api.anthropic.com"
    answer_field = "content"

    def _new_client(self) -> Any:
        import anthropic

        return anthropic.Anthropic(api_key=self._key, **self._client_options(anthropic))

    def _content(self, prompt: str, images: Sequence[SentImage]) -> list[dict[str, Any]]:
        sources = [{"type": "base64", "media_type": "image/jpeg", "data": image.base64} for image in images]
        return [
            *({"type": "image", "source": source} for source in sources),
            {"type": "text", "text": prompt},
        ]

    def _send(self, content: Content, schema_name: str, schema: dict[str, Any]) -> Any:
        return self._client.messages.create(
            model=self.model,
            max_tokens=self.max_tokens,
            messages=[{"role": "user", "content": content}],
            output_config={"format": {"type": "json_schema", "schema": self._sdk.transform_schema(schema)}},
            # Without its own, a client with the default time-out refuses to send a large `max_tokens`.
            timeout=self._client.timeout,
        )

    def _completion(self, response: Any) -> Completion:
        text = "".join(block.text for block in response.content if block.type == "text")
        fault = None
        if response.stop_reason == "refusal":
            details = response.stop_details
            fault = self._declined(details and (details.explanation or details.category))
        elif response.stop_reason == "max_tokens":
            fault = self._cut_off()
        elif response.stop_reason == "schema_enforcement_failed":
            fault = "malformed reply: the server could not hold it to the schema"
        elif response.stop_reason != "end_turn":
            fault = f"the reply was cut off: {self._quote(response.stop_reason)}"
        usage = response.usage
        return Completion(
            text, token_count(usage, "input_tokens"), token_count(usage, "output_tokens"), fault
        )
