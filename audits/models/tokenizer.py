"""A model's tokenizer, for checks that need no weights."""

from audits.models.backend import ModelChoice, find_model
from audits.models.clip_tokenizer import clip_tokenizer
from descriptor_store.tokens import Tokenizer


class _DefaultTokenizer:
    """The default model's tokenizer, for which the model need not be downloaded."""

    context = 77

    def tokenize(self, prompt: str) -> list[int]:
        return clip_tokenizer()(prompt)


def tokenizer_for(model: ModelChoice = None) -> Tokenizer:
    return find_model(model) if model else _DefaultTokenizer()
