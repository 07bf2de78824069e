import numpy as np

from audits.engine import Engine
from audits.improve.naming import NO_WORD, Namer, name_of
from audits.improve.slices import Slice
from audits.improve.vocabulary import Entry, Vocabulary
from tests.synthetic import MadeUpModel, direction

WIDTH = 1024
ENTRIES = [Entry(text, "garment") for text in ("dress", "coat", "hat", "long coat", "long dress")]
ENTRIES += [Entry(text, "garment", is_plain=False) for text in ("qipao", "ao dai")]
ENTRIES += [Entry("ruffle", "garment detail"), Entry("tequila", "food")]
ENTRIES += [Entry("sketch", "style"), Entry("stain", "any")]
ENTRIES += [Entry(f"{kind} {n}", kind) for kind in ("garment", "garment detail", "style") for n in range(30)]
ENTRIES += [Entry(text, "colour") for text in ("red", "green", "blue", "brown")]
SLICE = np.arange(10)


def namer(in_slice, in_the_rest=()):
    """Ten dresses that show these words, and 30 that show others. A word is worth 8 logits."""
    engine = Engine(MadeUpModel(WIDTH, lambda text: direction(text.split()[-1], WIDTH)), device="cpu")
    vocabulary = Vocabulary(ENTRIES, np.array([direction(entry.text, WIDTH) for entry in ENTRIES]))
    shown = [("dress", *words) for words in [*in_slice, *[in_the_rest] * 30]]
    vectors = np.array([0.08 * sum(direction(word, WIDTH) for word in words) for words in shown], np.float16)
    return Namer(engine, vocabulary, vectors, np.zeros(40, np.int64), ["dress", "coat"])


def named(namer, label=0):
    return [word.text for word in namer.words(Slice(label, SLICE, None))]


def added(namer):
    return [word.text for word in namer.plain_words(0, SLICE)]


def test_only_kinds_that_fit_the_class_are_used_and_style_is_asked_about_apart():
    found = namer([("ruffle", "tequila", "stain", "sketch")] * 10, ("hat",))
    assert added(found) == ["stain", "ruffle", "sketch"] and set(named(found)) == set(added(found))


def test_a_word_must_be_seen_in_enough_of_the_images():
    assert added(namer([("ruffle",)] * 1 + [()] * 9)) == []
    assert added(namer([("ruffle",)] * 7 + [()] * 3)) == ["ruffle"]


def test_a_word_that_all_images_have_or_that_is_a_class_is_not_used():
    assert name_of(namer([("hat", "coat")] * 10, ("hat",)).words(Slice(0, SLICE, None))) == NO_WORD


def test_a_kind_of_another_class_is_not_used():
    assert added(namer([("long coat", "long dress")] * 10)) == ["long dress"]


def test_a_regional_word_names_a_slice_only_if_it_has_no_rival_and_is_never_added():
    sure = namer([("qipao", "qipao")] * 10)
    assert named(sure) == ["qipao"] and added(sure) == []
    assert named(namer([("qipao", "qipao")] * 6 + [("ao dai", "ao dai")] * 4)) == []


def test_a_slice_across_classes_is_named_by_its_style_and_not_its_things():
    assert named(namer([("sketch", "hat")] * 10), None) == ["sketch"]


def test_a_colour_that_skin_has_is_never_used():
    assert named(namer([("red",)] * 10)) == ["red"] and named(namer([("brown",)] * 10)) == []
