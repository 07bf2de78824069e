from descriptor_store import changes
from descriptor_store.changes import Place
from tests.descriptor_store.packs import pack_of

PACK = pack_of(apple=["red", "round", "red"])


def texts_after(change):
    return [descriptor.text for descriptor in Place("apple").variant_in(change.apply(PACK)).descriptors]


def test_a_place_tells_repeats_apart_and_follows_a_descriptor_that_has_moved():
    assert texts_after(changes.remove(Place("apple", None, "red", 2))) == ["red", "round"]
    assert texts_after(changes.remove(Place("apple", None, "round", 0))) == ["red", "red"]


def test_a_shift_stops_at_the_ends():
    assert texts_after(changes.shift(Place("apple", None, "round"), -1)) == ["round", "red", "red"]
    assert texts_after(changes.shift(Place("apple", None, "red", 0), -1)) == ["red", "round", "red"]
