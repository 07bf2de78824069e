import numpy as np
import pytest

from audits.engine import Engine
from audits.holdout.dev import DevSet
from audits.improve import vocabulary
from audits.improve.loop.words import Describer
from audits.improve.tuning.selection import lesson_of
from audits.improve.vocabulary import Entry, Vocabulary
from descriptor_store.pack import Pack, PackClass, Variant
from tests.synthetic import MadeUpModel, collection_of, direction, unit

WIDTH = 64
MEANINGS = ("dress", "coat", "qipao", "ao dai", "sashiko")


def vector(meanings, seed):
    meanings = {"dress": 0.2, **meanings}  # Or a garment would be as near to "coat", and so mean that class.
    axes = [1, *(0.3 * meanings.get(word, 0) for word in MEANINGS)]
    return unit(np.pad(axes, (0, WIDTH - len(axes))) + 0.01 * direction(seed, WIDTH))


@pytest.mark.parametrize(
    ("is_regional", "expected"), [(True, {"qipao"}), (False, {"qipao", "ao dai", "sashiko"})]
)
def test_a_cultures_own_name_is_used_only_for_the_thing_that_comes_first(monkeypatch, is_regional, expected):
    words = [Entry(text, "garment", is_regional) for text in ("qipao", "ao dai")]
    words += [Entry("sashiko", "pattern", is_regional), Entry("stripes", "pattern")]
    words += [Entry(text, "garment") for text in ("hat", "sock", "boot")]
    monkeypatch.setattr(vocabulary, "_built_in", lambda: words)
    monkeypatch.setattr("audits.improve.loop.words._has_a_rare_word", lambda _: False)
    model = MadeUpModel(WIDTH, lambda text: vector({w: 1 for w in MEANINGS if w in text}, text))
    engine = Engine(model, device="cpu")
    looks = [{"dress": 1, "qipao": 2, "ao dai": 1.9, "sashiko": 1.9}] * 10 + [{"coat": 1}] * 30
    vectors = np.array([vector(look, str(n)) for n, look in enumerate(looks)])
    collection = collection_of(
        engine, vectors, label=["dress"] * 10 + ["coat"] * 30, split=["dev"] * 39 + ["test"]
    )
    pack = Pack(tuple(PackClass(name, (Variant(),)) for name in ("dress", "coat")))
    lesson = lesson_of(DevSet(engine, collection, pack), pack, False, None)
    assert set(Describer(Vocabulary.embed(engine), lesson).words(0, np.arange(10))) == expected


def test_regional_headings_are_read():
    entries = {entry.text: entry for entry in vocabulary.read_entries(vocabulary.BUILT_IN)}
    assert entries["hanbok"] == Entry("hanbok", "garment", True)
    assert entries["long robe"] == Entry("long robe", "garment", False)
