"""CLIP's byte-pair tokenizer over open_clip's vocabulary. open_clip's own needs torch, a slow import."""

import gzip
import html
import re
from functools import cache, lru_cache
from itertools import islice, pairwise

import regex

from audits.models.checkpoint import open_clip_file

_MERGES_FILE = "bpe_simple_vocab_16e6.txt.gz"
_MERGES = 48_894
_START, _END = 49_406, 49_407  # They follow the vocabulary.
_WORD_END = "</w>"
_PIECES = regex.compile(r"'(?:s|t|re|ve|m|ll|d)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+", regex.IGNORECASE)
_NEEDS_REPAIR = re.compile(r"[^ -~]|&")
# The vocabulary spells each byte as one visible character: itself if it is visible, else one past 255.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_SYMBOLS = {byte: chr(byte) for byte in _VISIBLE}
_SYMBOLS |= {byte: chr(256 + rank) for rank, byte in enumerate(sorted(set(range(256)) - set(_VISIBLE)))}


def clip_tokens(text: str) -> list[int]:
    """All the tokens, between the start and end marks."""
    if _NEEDS_REPAIR.search(text):
        import ftfy

        text = html.unescape(html.unescape(ftfy.fix_text(text)))
    pieces = _PIECES.findall(" ".join(text.split()).lower())
    return [_START, *(token for piece in pieces for token in _merged(piece)), _END]


@lru_cache(maxsize=1 << 16)
def _merged(piece: str) -> list[int]:
    ranks, ids = _vocabulary()
    parts = [_SYMBOLS[byte] for byte in piece.encode()]
    parts[-1] += _WORD_END
    while len(parts) > 1:
        rank, at = min((ranks.get(f"{a} {b}", _MERGES), at) for at, (a, b) in enumerate(pairwise(parts)))
        if rank == _MERGES:
            break
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return [ids[part] for part in parts]


@cache
def _vocabulary() -> tuple[dict[str, int], dict[str, int]]:
    """Each merge's rank, and each token's id."""
    with gzip.open(open_clip_file(_MERGES_FILE), "rt", encoding="utf-8", newline="\n") as file:
        merges = [line.rstrip("\n") for line in islice(file, 1, 1 + _MERGES)]
    symbols = list(_SYMBOLS.values())
    tokens = [*symbols, *(s + _WORD_END for s in symbols), *(merge.replace(" ", "") for merge in merges)]
    return {merge: rank for rank, merge in enumerate(merges)}, {token: at for at, token in enumerate(tokens)}


def as_text(prompt: str) -> str:
    """Disarm a literal `<end_of_text>`, at which open_clip's tokenizer would make the model stop reading."""
    return re.sub(r"(?i)((?:start|end)_of_text)(?=\S)", r"\1 ", prompt)
