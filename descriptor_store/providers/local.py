"""Any server that speaks OpenAI's Chat Completions: Ollama, llama.cpp, vLLM."""

import re
from typing import Any

from descriptor_store.providers.base import Completion, Provider, token_count

_ABOUT_SCHEMAS = re.compile("response.format|schema|grammar|structured", re.IGNORECASE)


class LocalProvider(Provider):
    kind = "local"
    key_variables = ("WORKBENCH_LOCAL_KEY",)
    url_variable = "WORKBENCH_LOCAL_URL"
    default_url = "http://localhost:11434/v1"
    needs_key = False
    default_max_tokens = 2_048
    default_concurrency = 2  # Most answer one request at a time, and the queued ones would time out.
    _takes_schemas = True

    def connect(self) -> None:
        import openai

        class Anonymous(openai.OpenAI):
            """The SDK's own headers include the environment's organisation, project and custom ones."""

            @property
            def default_headers(self) -> dict[str, str | openai.Omit]:
                return {"Accept": "application/json", "Content-Type": "application/json"}

        # Without a placeholder the SDK would send OPENAI_API_KEY.
        key = self._key or "no-key"
        self._client = Anonymous(api_key=key, admin_api_key=key, **self._client_options(openai))

    def _complete(self, prompt: str, schema_name: str, schema: dict[str, Any]) -> Completion:
        response = self._chat(prompt, {"name": schema_name, "schema": schema, "strict": True})
        choice = response.choices[0]
        fault = None
        if choice.message.refusal or choice.finish_reason == "content_filter":
            fault = self._declined(choice.message.refusal or "a content filter stopped it")
        elif choice.finish_reason == "length":
            fault = self._cut_off()
        text = choice.message.content or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        usage = response.usage
        tokens = token_count(usage, "prompt_tokens"), token_count(usage, "completion_tokens")
        return Completion(text, *tokens, fault)

    def _chat(self, prompt: str, schema: dict[str, Any]) -> Any:
        request: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": "user", "content": prompt}],
            "max_tokens": self.max_tokens,  # The older name, which every such server knows.
        }
        if self._takes_schemas:
            structured: dict[str, Any] = dict(
                request, response_format={"type": "json_schema", "json_schema": schema}
            )
            try:
                return self._client.chat.completions.create(**structured)
            except self._sdk.APIStatusError as error:
                if error.status_code not in (400, 422, 501) or not _ABOUT_SCHEMAS.search(str(error.body)):
                    raise
                self._takes_schemas = False
        return self._client.chat.completions.create(**request)
