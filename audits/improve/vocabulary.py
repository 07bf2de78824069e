"""The words that can name a slice, by kind: ours, and those of a user's file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from audits.arrays import Float32Array, Mask
from audits.engine import Engine
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import read_text
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.text import did_you_mean, fold, listing

BUILT_IN = Path(__file__).with_name("vocabulary.txt")
STYLE = "style"
ANY_KIND = "any"  # A user's entries that stand under no heading. They fit every class.
_NOT_PLAIN = re.compile(r", (narrow|regional)$")  # Ends a heading.
FITTING_KINDS = {
    "garment": ("garment", "garment detail", "material", "pattern", "colour"),
    "food": ("food", "colour"),
    "place": ("place", "plant", "colour"),
    "activity": ("activity", "place", "garment detail", "colour"),
    "object": ("object", "material", "pattern", "colour"),
    "vehicle": ("vehicle", "colour"),
    "animal": ("animal", "animal feature", "colour"),
    "plant": ("plant", "colour"),
}
"""For each kind of class, the kinds of word that can describe its images."""
KINDS = (*dict.fromkeys(kind for kinds in FITTING_KINDS.values() for kind in kinds), STYLE, ANY_KIND)


@dataclass(frozen=True)
class Entry:
    """A word or phrase. A plain one names what is seen at a glance: "long robe", but not "linen"."""

    text: str
    kind: str
    is_plain: bool = True


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Entries with their unit vectors under one model."""

    entries: Sequence[Entry]
    vectors: Float32Array

    @classmethod
    def embed(cls, engine: Engine, added: Sequence[Entry] = ()) -> "Vocabulary":
        """Our entries and the added ones. An added entry that we have too takes the place of ours."""
        entries = list({fold(entry.text): entry for entry in (*_built_in(), *added)}.values())
        return cls(entries, embed_words(engine, [entry.text for entry in entries]))

    @cached_property
    def kinds(self) -> NDArray[np.str_]:
        return np.array([entry.kind for entry in self.entries])

    @cached_property
    def is_plain(self) -> Mask:
        return np.array([entry.is_plain for entry in self.entries])


def embed_words(engine: Engine, words: Sequence[str]) -> Float32Array:
    """Vectors of words or class names, in the one wording that makes them comparable."""
    return engine.embed_prompts([f"a photo of {word}" for word in words])


def read_entries(path: str | Path) -> list[Entry]:
    """A user's file: one entry a line, under optional `[kind]` headings. `#` starts a comment line."""
    with located(path):
        entries = _parse(read_text(expanded(path), limits.DESCRIPTOR_FILE_BYTES))
        if not entries:
            raise WorkbenchError("the vocabulary has no entries; write one word or phrase a line")
        return entries


def _built_in() -> list[Entry]:
    return _parse(BUILT_IN.read_text(encoding="utf-8"))


def _parse(text: str) -> list[Entry]:
    kind, is_plain, entries = ANY_KIND, True, []
    for number, raw in enumerate(text.splitlines(), 1):
        line = " ".join(raw.split())
        if line.startswith("[") and line.endswith("]"):
            heading = fold(line[1:-1])
            kind, is_plain = _NOT_PLAIN.sub("", heading), not _NOT_PLAIN.search(heading)
            if kind not in KINDS:
                raise WorkbenchError(
                    f"line {number}: {line} is no kind{did_you_mean(kind, KINDS)}; "
                    f"the kinds are {listing(KINDS, len(KINDS))}"
                )
        elif line and not line.startswith("#"):
            entries.append(Entry(line, kind, is_plain))
    return entries
