"""Controls: the same edit, with all the text that it adds replaced by random strings of the same length."""

import hashlib
import re
from collections import Counter

import numpy as np

from audits.arrays import Floats
from audits.datasets.labels import Classes
from audits.engine import Engine
from audits.scoring.prototypes import Prototypes
from descriptor_store import prompts
from descriptor_store.pack import Pack, PackClass

LARGE_EDIT_NOTE = (
    "The edit is large, so each control gives a variant one random string, not one a descriptor."
)
_LARGE_EDIT = 1000
_WORD = re.compile(r"[^\W_]+")
_CONSONANTS = (b"bdfgklmnprstvhcz" * 16)[:256]
_VOWELS = (b"aeiou" * 52)[:256]


def is_large_edit(before: Pack, after: Pack) -> bool:
    """Whether a string for each new descriptor would take several times as long as the edit's own text."""

    def texts(pack: Pack) -> Counter[str]:
        return Counter(
            d.text for cls in pack.classes for variant in cls.variants for d in variant.descriptors
        )

    return (texts(after) - texts(before)).total() > _LARGE_EDIT


def control_prompts(before: Pack, after: Pack, classes: Classes, seed: str, brief: bool = False) -> list[str]:
    """`after.all_prompts()` with new descriptors and new variants' names scrambled. Class names stay.

    With `brief`, a variant's new descriptors all get the string of the one of median length.
    """
    earlier = dict(zip(classes.of_before.tolist(), before.classes))
    found = []
    for index, cls in enumerate(after.classes):
        old = earlier.get(index, PackClass(cls.name))
        old_names = {None, *(variant.name for variant in old.variants)}
        old_texts = {descriptor.text for variant in old.variants for descriptor in variant.descriptors}
        own_words = set(_WORD.findall(cls.name.lower()))
        # A whole sentence names its class itself, and a control should not lose that.
        kept_words = set() if "{name}" in after.template else own_words
        for number, variant in enumerate(cls.variants):
            # Classes share their strings, as in WaffleCLIP, which makes the stronger control.
            name = variant.name or cls.name
            if variant.name not in old_names:
                name = _scrambled(name, f"{seed} {number}", own_words)
            texts = [descriptor.text for descriptor in variant.descriptors]
            new = [position for position, text in enumerate(texts) if text not in old_texts]
            if brief and new:
                typical = sorted((texts[position] for position in new), key=len)[(len(new) - 1) // 2]
                strings = [_scrambled(typical, f"{seed} {number} 0", kept_words)] * len(new)
            else:
                strings = [_scrambled(texts[at], f"{seed} {number} {at}", kept_words) for at in new]
            for position, string in zip(new, strings):
                texts[position] = string
            found += [prompts.render(after.template, name, text) for text in texts] or [prompts.spoken(name)]
    return found


def control_prototypes(
    before: Pack, after: Pack, classes: Classes, after_texts: Floats, engine: Engine, count: int, seed: int
) -> list[Prototypes]:
    """Nothing if the edit adds no text."""
    real = after.all_prompts()
    brief = is_large_edit(before, after)
    controls = [control_prompts(before, after, classes, f"{seed} {number}", brief) for number in range(count)]
    changed = [[row for row, prompt in enumerate(own) if prompt != real[row]] for own in controls]
    if not any(changed):
        return []
    wanted = [own[row] for own, rows in zip(controls, changed) for row in rows]
    vectors = engine.embed_prompts(wanted, are_random=True)
    found = []
    for rows, own in zip(changed, np.split(vectors, np.cumsum([*map(len, changed)])[:-1])):
        texts = after_texts.copy()
        texts[rows] = own
        found.append(engine.assemble(after, texts))
    return found


def _scrambled(text: str, seed: str, kept_words: set[str]) -> str:
    """Each word as a pronounceable one of the same length, which takes about as many tokens as text does."""
    noise = hashlib.shake_128(seed.encode()).digest(len(text))
    letters = bytearray(noise.translate(_CONSONANTS))
    letters[1::2] = noise[1::2].translate(_VOWELS)
    random = letters.decode()
    return _WORD.sub(
        lambda word: word[0] if word[0].lower() in kept_words else random[slice(*word.span())], text
    )
