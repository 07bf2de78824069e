"""OpenAI's and Anthropic's own APIs."""

from typing import Any

from descriptor_store.providers.base import Completion, Provider, token_count


class OpenAIProvider(Provider):
    kind = "openai"
    key_variables = ("OPENAI_API_KEY",)
    url_variable = "OPENAI_BASE_URL"
    default_url = "https://api.openai.com/v1"

    def connect(self) -> None:
        import openai

        self._client = openai.OpenAI(api_key=self._key, **self._client_options(openai))

    def _complete(self, prompt: str, schema_name: str, schema: dict[str, Any]) -> Completion:
        response = self._client.responses.create(
            model=self.model,
            input=prompt,
            max_output_tokens=self.max_tokens,
            store=False,  # Or OpenAI keeps the exchange for at least 30 days.
            text={"format": {"type": "json_schema", "name": schema_name, "schema": schema, "strict": True}},
        )
        parts = [part for item in response.output if item.type == "message" for part in item.content]
        reason = response.incomplete_details.reason if response.incomplete_details else None
        fault = None
        if refusals := [part.refusal for part in parts if part.type == "refusal"]:
            fault = self._declined(refusals[0])
        elif reason == "content_filter":
            fault = self._declined("a content filter stopped it")
        elif reason == "max_output_tokens":
            fault = self._cut_off()
        elif response.status not in (None, "completed"):
            cause = response.error.message if response.error else reason or response.status
            fault = f"the reply was cut off: {self._quote(cause)}"
        tokens = token_count(response.usage, "input_tokens"), token_count(response.usage, "output_tokens")
        return Completion(response.output_text, *tokens, fault)


class AnthropicProvider(Provider):
    kind = "anthropic"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    url_variable = "ANTHROPIC_BASE_URL"
    default_url = "https://api.anthropic.com"

    def connect(self) -> None:
        import anthropic

        self._client = anthropic.Anthropic(api_key=self._key, **self._client_options(anthropic))

    def _complete(self, prompt: str, schema_name: str, schema: dict[str, Any]) -> Completion:
        message = self._client.messages.create(
            model=self.model,
            max_tokens=self.max_tokens,
            messages=[{"role": "user", "content": prompt}],
            output_config={"format": {"type": "json_schema", "schema": self._sdk.transform_schema(schema)}},
        )
        text = "".join(block.text for block in message.content if block.type == "text")
        fault = None
        if message.stop_reason == "refusal":
            details = message.stop_details
            fault = self._declined(details and (details.explanation or details.category))
        elif message.stop_reason == "max_tokens":
            fault = self._cut_off()
        elif message.stop_reason == "schema_enforcement_failed":
            fault = "malformed reply: the server could not hold it to the schema"
        elif message.stop_reason != "end_turn":
            fault = f"the reply was cut off: {self._quote(message.stop_reason)}"
        tokens = token_count(message.usage, "input_tokens"), token_count(message.usage, "output_tokens")
        return Completion(text, *tokens, fault)
