"""Finding prompts that are too long for a model, without loading it."""

from collections.abc import Iterable

from audits.models.backend import ModelChoice, find_model
from audits.models.clip_tokenizer import clip_tokenizer

_CLIP_CONTEXT = 77


def overlong_prompts(prompts: Iterable[str], model: ModelChoice = None) -> dict[str, tuple[int, int]]:
    """The prompts that the model cannot read whole, each with its token count and the model's context."""
    found = find_model(model) if model else None  # The default model need not be downloaded for this.
    context = found.context if found else _CLIP_CONTEXT
    # A token covers at least a byte, so only long prompts are worth loading the tokenizer for.
    suspects = [prompt for prompt in prompts if len(prompt.encode().replace(b" ", b"")) + 2 > context]
    if not suspects:
        return {}
    tokenize = found.tokenize if found else clip_tokenizer()
    counts = {prompt: len(tokenize(prompt)) for prompt in suspects}
    return {prompt: (count, context) for prompt, count in counts.items() if count > context}
