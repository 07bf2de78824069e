"""`{"class": ["text", ...]}`: the paper's fragments (`menon`) or CuPL's whole sentences (`cupl`)."""

import json
from pathlib import Path
from typing import Any

from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.text import fold
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from descriptor_store.prompts import SENTENCE_TEMPLATE

Lists = dict[str, list[str]]


def lists_of(document: Any) -> Lists:
    """Each class's texts. Blank ones say nothing and go; repeats stay, as they act as weights."""
    if not isinstance(document, dict):
        raise WorkbenchError('expected a JSON object such as {"class": ["descriptor", ...]}')
    for name, texts in document.items():
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise WorkbenchError(f"the value of {name!r} must be a list of strings")
    return {name: [text.strip() for text in texts if text.strip()] for name, texts in document.items()}


def tell_format(lists: Lists, path: Path) -> str:
    """Fragments are lower-case or unpunctuated and seldom name their class; sentences do all of that."""
    texts = [(fold(name), text) for name, texts in lists.items() for text in texts]
    closed = [text.rstrip("\"'”)").endswith((".", "!", "?")) for _, text in texts]
    naming = [f" {name}" in f" {fold(text)}" for name, text in texts]
    if sum(closed) <= 0.2 * len(texts) and sum(naming) <= 0.5 * len(texts):
        return "menon"
    if sum(closed) >= 0.8 * len(texts) and sum(naming) > 0.5 * len(texts):
        return "cupl"
    raise WorkbenchError(
        "cannot tell whether these are descriptor fragments or whole sentences, which are scored "
        f"differently; name the file as menon:{path} (fragments) or cupl:{path} (sentences)"
    )


def read(lists: Lists, format_name: str) -> Pack:
    classes = []
    for name, texts in lists.items():
        with located(f"class {name!r}"):
            classes.append(PackClass(name.strip(), (Variant(descriptors=tuple(map(Descriptor, texts))),)))
    if format_name == "cupl":
        return Pack(tuple(classes), template=SENTENCE_TEMPLATE, normalize=True)
    return Pack(tuple(classes))


def fragments(pack: Pack) -> Lists:
    """Each class's descriptors, from all of its variants. One with weight 0 counts for nothing, and goes."""
    return {c.name: [d.text for v in c.variants for d in v.descriptors if d.weight] for c in pack.classes}


def sentences(pack: Pack) -> Lists:
    """Each class's prompts. No list is empty: a class without descriptors has its bare name."""
    return {
        cls.name: [prompt for v in cls.variants for prompt, weight in pack.prompts(cls, v) if weight]
        for cls in pack.classes
    }


def write(document: object) -> bytes:
    return f"{json.dumps(document, indent=2, ensure_ascii=False)}\n".encode(errors="backslashreplace")
