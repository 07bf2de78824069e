"""Prompts as token ids, never cut."""

import importlib.util
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from audits.embedding.models import Model, find_model, open_clip_file

_CLIP_CONTEXT = 77


def load_tokenizer(model: Model) -> Any:
    text_config = model.config.get("text_cfg", {})
    if (
        text_config
        and not any("tokenizer" in key for key in text_config)
        and "siglip" not in model.name.lower()
    ):
        return _clip_tokenizer(model.context)
    from audits.embedding import catalog

    return catalog.load_tokenizer(model)


def token_ids(tokenizer: Any, prompt: str) -> list[int]:
    """All of a prompt's tokens, with the start and end marks."""
    return list(tokenizer.encode(as_text(prompt), add_special_tokens=True))


def as_text(prompt: str) -> str:
    """Disarm a literal `<end_of_text>`, at which CLIP would stop reading."""
    return re.sub(r"(?i)((?:start|end)_of_text)(?=\S)", r"\1 ", prompt)


def overlong_prompts(prompts: Iterable[str], model: str | None = None) -> dict[str, tuple[int, int]]:
    """The prompts that the model cannot read whole, each with its token count and the model's context."""
    found = find_model(model) if model else None
    context = found.context if found else _CLIP_CONTEXT
    # A token covers at least a byte, so only long prompts are worth loading the tokenizer for.
    suspects = [prompt for prompt in prompts if len(prompt.encode().replace(b" ", b"")) + 2 > context]
    if not suspects:
        return {}
    tokenizer = load_tokenizer(found) if found else _clip_tokenizer(context)
    counts = {prompt: len(token_ids(tokenizer, prompt)) for prompt in suspects}
    return {prompt: (count, context) for prompt, count in counts.items() if count > context}


@cache
def _clip_tokenizer(context: int) -> Any:
    """open_clip's tokenizer, from its own module alone: importing the package takes seconds more."""
    spec = importlib.util.spec_from_file_location("open_clip_tokenizer", open_clip_file("tokenizer.py"))
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.SimpleTokenizer(context_length=context)
