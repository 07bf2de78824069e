"""What an edit must beat: itself with random strings for all that it adds, and the usual plain prompt."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from audits.arrays import Indices
from audits.compare.findings import Control
from audits.compare.predictions import PerImage
from audits.data.labels import Classes
from audits.engine import Engine
from audits.images.copies import digest_words
from audits.scoring.prototypes import Prototypes
from audits.statistics.paired import outcomes
from audits.statistics.rows import Outcomes
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant

PLAIN_PROMPT = "a photo of a {name}."
_LARGE_EDIT = 1000
_MOST_IMAGES = 50_000
_WORD = re.compile(r"[^\W_]+")
_CONSONANTS = (b"bdfgklmnprstvhcz" * 16)[:256]
_VOWELS = (b"aeiou" * 52)[:256]


def _is_large_edit(before: Pack, after: Pack) -> bool:
    """Whether a string for each new descriptor would take several times as long as the edit's own text."""

    def texts(pack: Pack) -> Counter[str]:
        return Counter(
            d.text for cls in pack.classes for variant in cls.variants for d in variant.descriptors
        )

    return (texts(after) - texts(before)).total() > _LARGE_EDIT


def control_prompts(before: Pack, after: Pack, classes: Classes, seed: str, brief: bool = False) -> list[str]:
    """The later pack's prompts with new descriptors and new variants' names scrambled. Class names stay.

    With `brief`, a variant's new descriptors all get the string of the one of median length.
    """
    earlier = dict(zip(classes.of_before.tolist(), before.classes))
    found = []
    for index, cls in enumerate(after.classes):
        old = earlier.get(index, PackClass(cls.name))
        old_names = {None, *(variant.name for variant in old.variants)}
        old_texts = {descriptor.text for variant in old.variants for descriptor in variant.descriptors}
        name_words = set(_WORD.findall(cls.name.lower()))
        # A whole sentence names its class itself, and a control should not lose that.
        kept_words = set() if "{name}" in after.template else name_words
        for number, variant in enumerate(cls.variants):
            # Classes share their strings, as in WaffleCLIP, which makes the stronger control.
            name = variant.name or cls.name
            if variant.name not in old_names:
                name = _scrambled(name, f"{seed} {number}", name_words)
            texts = [descriptor.text for descriptor in variant.descriptors]
            new = [position for position, text in enumerate(texts) if text not in old_texts]
            if brief and new:
                typical = sorted((texts[position] for position in new), key=len)[(len(new) - 1) // 2]
                strings = [_scrambled(typical, f"{seed} {number} 0", kept_words)] * len(new)
            else:
                strings = [_scrambled(texts[at], f"{seed} {number} {at}", kept_words) for at in new]
            for position, string in zip(new, strings):
                texts[position] = string
            scrambled = Variant(name, tuple(map(Descriptor, texts)))
            found += [prompt for prompt, _ in after.prompts(cls, scrambled)]
    return found


def run_controls(engine: Engine, images: PerImage, count: int, seed: int) -> tuple[list[Control], list[str]]:
    """The controls' results, and notes on any saving made. An edit that adds no text has no controls."""
    rows = np.flatnonzero(images.audited)
    if not count or not len(rows):
        return [], []
    matrix = engine.shared_matrix(images.collection.images)
    if not _is_large_edit(*images.packs):
        since = images.prototypes, images.winners
        found = (matrix.top1(each, since) for each in _prototypes(engine, images, count, seed, False))
        return [_against(images, rows, winners.classes[rows]) for winners in found], []
    note = "The edit is large, so each control gives a variant one random string, not one a descriptor"
    if len(rows) > _MOST_IMAGES:
        note += f", and is run on a sample of {_MOST_IMAGES:,} images"
    rows = _sample(images)
    sample = matrix.take(rows)
    found = (sample.top1(each) for each in _prototypes(engine, images, count, seed, True))
    return [_against(images, rows, winners.classes) for winners in found], [f"{note}."]


def run_baseline(engine: Engine, images: PerImage) -> Control | None:
    """The later pack's classes, each scored by `PLAIN_PROMPT` alone."""
    rows = _sample(images)
    if not len(rows):
        return None
    plain = images.packs[1].baseline()
    # Like a control's text, a name near the context's end may lose its last tokens here.
    texts = engine.embed_prompts(
        [PLAIN_PROMPT.replace("{name}", name) for name in plain.all_prompts()], are_random=True
    )
    winners = engine.shared_matrix(images.collection.images).take(rows).top1(engine.assemble(plain, texts))
    return _against(images, rows, winners.classes)


def _sample(images: PerImage) -> Indices:
    """The audited images, or as many as suffice, whatever the order of the rows."""
    rows = np.flatnonzero(images.audited)
    return np.sort(rows[np.argsort(digest_words(images.collection.images.digests[rows]))[:_MOST_IMAGES]])


def _prototypes(engine: Engine, images: PerImage, count: int, seed: int, brief: bool) -> Iterator[Prototypes]:
    before, after = images.packs
    real, real_texts = after.all_prompts(), engine.pack_texts(after)
    controls = [control_prompts(before, after, images.classes, f"{seed} {n}", brief) for n in range(count)]
    changed = [[row for row, prompt in enumerate(control) if prompt != real[row]] for control in controls]
    # In one call, a class's prompts share the work on their beginning.
    wanted = dict.fromkeys(control[row] for control, rows in zip(controls, changed) for row in rows)
    vectors = dict(zip(wanted, engine.embed_prompts(list(wanted), are_random=True)))
    for control, rows in zip(controls, changed):
        if rows:
            texts = real_texts.copy()
            texts[rows] = [vectors[control[row]] for row in rows]
            yield engine.assemble(after, texts)


def _against(images: PerImage, rows: Indices, predictions: Indices) -> Control:
    """A paired comparison in which the control is "before" and the real edit "after"."""
    collection, is_right = images.collection, images.labels.take(rows).is_right
    clusters = None if collection.clusters is None else collection.clusters[rows]
    paired = Outcomes(outcomes(is_right(predictions), is_right(images.after[rows])), clusters)
    [whole] = paired.rows(np.zeros(len(rows), np.int64), ["all"])
    groups = [row for by in collection.groupings[:1] for row in paired.groups(by.take(rows))]
    worst, group = min(
        ((r.correct_before / r.n, r.name) for r in groups if r.n and r.name), default=(None, None)
    )
    right = whole.correct_before
    return Control(whole.n, right, right / whole.n, group, worst, whole.change or 0.0, whole.change_interval)


def _scrambled(text: str, seed: str, kept_words: set[str]) -> str:
    """Each word as a pronounceable one of the same length, which takes fewer tokens than any letters do."""
    noise = hashlib.shake_128(seed.encode()).digest(len(text))
    letters = bytearray(noise.translate(_CONSONANTS))
    letters[1::2] = noise[1::2].translate(_VOWELS)
    random = letters.decode()
    return _WORD.sub(
        lambda word: word[0] if word[0].lower() in kept_words else random[slice(*word.span())], text
    )
