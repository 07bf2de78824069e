"""Prompts as token ids, never cut."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from audits.models.backend import Model, find_model, open_clip_file

Tokenize = Callable[[str], list[int]]
_CLIP_CONTEXT = 77


def tokenizer_for(model: Model) -> Tokenize:
    """A function that gives all of a prompt's tokens, with the start and end marks."""
    text_config = model.config.get("text_cfg", {})
    if (
        text_config
        and not any("tokenizer" in key for key in text_config)
        and "siglip" not in model.architecture.lower()
    ):
        return _clip_tokenizer()
    from audits.models.open_clip import load_tokenizer

    own = load_tokenizer(model)
    return lambda prompt: list(own.encode(as_text(prompt), add_special_tokens=True))


def as_text(prompt: str) -> str:
    """Disarm a literal `<end_of_text>`, at which open_clip's tokenizer would make the model stop reading."""
    return re.sub(r"(?i)((?:start|end)_of_text)(?=\S)", r"\1 ", prompt)


def overlong_prompts(prompts: Iterable[str], model: str | None = None) -> dict[str, tuple[int, int]]:
    """The prompts that the model cannot read whole, each with its token count and the model's context."""
    found = find_model(model) if model else None
    context = found.context if found else _CLIP_CONTEXT
    # A token covers at least a byte, so only long prompts are worth loading the tokenizer for.
    suspects = [prompt for prompt in prompts if len(prompt.encode().replace(b" ", b"")) + 2 > context]
    if not suspects:
        return {}
    tokenize = tokenizer_for(found) if found else _clip_tokenizer()
    counts = {prompt: len(tokenize(prompt)) for prompt in suspects}
    return {prompt: (count, context) for prompt, count in counts.items() if count > context}


@cache
def _clip_tokenizer() -> Tokenize:
    from audits.models.clip_tokenizer import ClipTokenizer

    return ClipTokenizer(open_clip_file("bpe_simple_vocab_16e6.txt.gz"))
