"""A model's tokenizer, for checks that need no weights."""

from audits.models.backend import ModelChoice, find_model
from audits.models.clip_tokenizer import clip_tokens
from descriptor_store.tokens import Tokenizer


class _DefaultTokenizer:
    """The default model's tokenizer, for which the model need not be downloaded."""

    context = 77
    tokenize = staticmethod(clip_tokens)


def tokenizer_for(model: ModelChoice = None) -> Tokenizer:
    return find_model(model) if model else _DefaultTokenizer()
