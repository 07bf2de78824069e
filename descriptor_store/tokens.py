"""What a model's tokenizer loses of a pack's text.

Some tokenizers take seconds to load, so each check calls one only for text that may be at fault.
"""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Protocol

from descriptor_store.pack import Pack, PackClass
from descriptor_store.prompts import spoken

# Letters of two dead scripts. A tokenizer that reads them alike has one token for all that it does not know.
_RARE_LETTERS = "\U00010000\U00012000"


class Tokenizer(Protocol):
    """The part of a model that reads text."""

    context: int

    def tokenize(self, prompt: str) -> list[int]: ...


# Gives the tokenizer of a model's name, or of the default model: see `audits.models.tokenizer`.
TokenizerFor = Callable[[str | None], Tokenizer]


def overlong_count(prompt: str, tokenizer: Tokenizer) -> int | None:
    """The number of the prompt's tokens, if the model cannot read that many."""
    if len(prompt.encode().replace(b" ", b"")) + 2 <= tokenizer.context:  # A token covers at least a byte.
        return None
    count = len(tokenizer.tokenize(prompt))
    return count if count > tokenizer.context else None


def unreadable_characters(text: str, tokenizer: Tokenizer) -> str:
    """The text's characters that the tokenizer does not know, each once."""
    if text.isascii():
        return ""
    unknown, other = map(tokenizer.tokenize, _RARE_LETTERS)
    if unknown != other:
        return ""
    letters = dict.fromkeys(unicodedata.normalize("NFC", text))
    return "".join(
        letter for letter in letters if not letter.isascii() and tokenizer.tokenize(letter) == unknown
    )


def indistinct_classes(pack: Pack, tokenizer: Tokenizer) -> list[list[str]]:
    """Groups of classes whose prompts are the same tokens with the same weights, so that one always wins."""
    has_name = "{name}" in pack.template

    def leading_texts(cls: PackClass) -> list[str]:
        """The names or, where prompts hold none, the descriptors. Alike classes are alike in these."""
        texts = []
        for variant in cls.variants:
            descriptors = [] if has_name else [d.text for d in variant.descriptors if d.weight]
            texts += descriptors or [spoken(variant.name or cls.name)]
        return texts

    def as_read(cls: PackClass) -> Hashable:
        variants = set()
        for variant in cls.variants:
            prompts = [(prompt, weight) for prompt, weight in pack.prompts(cls, variant) if weight]
            total = sum(weight for _, weight in prompts)
            shares: dict[tuple[int, ...], float] = defaultdict(float)
            for prompt, weight in prompts:
                shares[tuple(tokenizer.tokenize(prompt))] += weight / total
            variants.add(frozenset((tokens, round(share, 9)) for tokens, share in shares.items()))
        return frozenset(variants)

    # Each comparison costs more than the one before, and sees only the classes that are still alike.
    groups = _alike([list(pack.classes)], lambda cls: frozenset(map(_plain_letters, leading_texts(cls))))
    groups = _alike(groups, lambda cls: frozenset(tuple(tokenizer.tokenize(t)) for t in leading_texts(cls)))
    return [[cls.name for cls in group] for group in _alike(groups, as_read)]


def _alike(groups: list[list[PackClass]], key: Callable[[PackClass], Hashable]) -> list[list[PackClass]]:
    split = defaultdict(list)
    for number, group in enumerate(groups):
        for cls in group:
            split[number, key(cls)].append(cls)
    return [group for group in split.values() if len(group) > 1]


@lru_cache(maxsize=2**17)
def _plain_letters(text: str) -> str:
    """What every tokenizer keeps of a text."""
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKC", html.unescape(text)).lower())
