"""`{"class": ["text", ...]}`: the paper's fragments (`menon`) or CuPL's whole sentences (`cupl`)."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.sentences import is_sentence, may_be_caption, may_be_sentence, names_class
from descriptor_store.common.text import counted, listing
from descriptor_store.formats.class_ids import is_id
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


def tell_format(lists: Lists, path: Path | None, *, is_sheet: bool = False) -> str:
    """`menon` for fragments and `cupl` for sentences, which end in a stop and mostly name their class.

    A sheet is for fragments, so there a class's name hints at a sentence only in a caption.
    """
    texts = [(name, text) for name, texts in lists.items() for text in texts]
    closed = sum(may_be_sentence(text) for _, text in texts)
    naming = [text for name, text in texts if names_class(text, name)]
    captions = [*filter(may_be_caption, naming)] if is_sheet else naming
    if closed <= 0.2 * len(texts) and len(captions) <= 0.5 * len(texts):
        refuse_sentences(lists, path)
        return "menon"
    if closed >= 0.8 * len(texts) and len(naming) > 0.5 * len(texts):
        return "cupl"
    raise WorkbenchError(
        "cannot tell whether these are descriptor fragments or whole sentences, which are scored "
        f"differently; {_how_to_choose(path, 'fragments', 'sentences')}"
    )


def _how_to_choose(path: Path | None, menon: str, cupl: str) -> str:
    how = "name the file" if path else "save them as JSON, and name that"
    return f"{how} as menon:{path or 'FILE'} ({menon}) or cupl:{path or 'FILE'} ({cupl})"


def refuse_sentences(lists: Lists, path: Path | None) -> None:
    """Refuse whole sentences among fragments, as the template would put "which has" in front of them."""
    found = [(name, text) for name, texts in lists.items() for text in texts if is_sentence(text, name)]
    if found:
        shown = listing([f"{text!r} ({name})" for name, text in found], 5)
        raise WorkbenchError(
            f"it has {counted(len(found), 'whole sentence')} among its fragments: {shown}. Reword as in "
            f"'a red comb', or {_how_to_choose(path, 'all fragments', 'all sentences')}"
        )


def refuse_class_index(lists: Lists, path: Path) -> None:
    """Refuse `{"0": ["n01440764", "tench"]}` and the like, whose classes would be ids."""
    texts = [text for texts in lists.values() for text in texts]
    has_codes = any(is_id(text) and not text.isdecimal() for text in [*lists, *texts])
    if texts and all(map(is_id, lists)) and (has_codes or not any(" " in text for text in texts)):
        raise WorkbenchError(
            "its classes are ids, so it looks like a list of class names, for `generate --classes`; "
            f"if it does hold descriptors, name it as menon:{path}"
        )


def as_sentences(pack: Pack) -> Pack:
    """The pack scored as CuPL's are: each text is a whole prompt, and the mean is normalised."""
    return replace(pack, template=SENTENCE_TEMPLATE, normalize=True)


def read(lists: Lists, format_name: str) -> Pack:
    classes = []
    for name, texts in lists.items():
        with located(f"class {name!r}"):
            classes.append(PackClass(name.strip(), (Variant(descriptors=tuple(map(Descriptor, texts))),)))
    pack = Pack(tuple(classes))
    return as_sentences(pack) if format_name == "cupl" else pack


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
