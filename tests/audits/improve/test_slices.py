import numpy as np
import pytest

from audits.improve.slices import SMALLEST, find_slices, slices_across, slices_within
from tests.synthetic import direction, unit

WIDTH = 256


def images_of(*descriptions, noise=0.3):
    """A vector for each tuple of words: their directions, added up, with noise."""
    clean = np.array([sum(direction(word, WIDTH) for word in words) for words in descriptions])
    blur = noise * unit(np.random.default_rng(0).normal(size=clean.shape))
    return unit(clean + blur).astype(np.float16)


def partition(slices, order=None):
    return sorted((str(s.label), (s.members if order is None else order[s.members]).tolist()) for s in slices)


def test_looks_within_a_class_are_found_without_any_outcome():
    looks = np.repeat(np.arange(4), [18, 30, 24, 21])
    vectors = images_of(*(("dress", f"look {look}") for look in looks))
    found = slices_within(vectors, np.zeros_like(looks))
    assert sorted(sorted(s.members) for s in found) == [list(np.flatnonzero(looks == n)) for n in range(4)]
    for part in found:
        assert part.centre == pytest.approx(unit(vectors[part.members].astype(float).mean(0)), abs=1e-3)


def test_a_style_is_found_across_classes():
    labels, sketched = np.repeat(np.arange(6), 12), np.tile(np.arange(12) < 4, 6)
    vectors = images_of(*((f"c{c}", "sketch" if s else "photo") for c, s in zip(labels, sketched)))
    found = slices_across(vectors, labels)
    assert list(np.flatnonzero(sketched)) in [sorted(s.members) for s in found]
    assert {s.label for s in found} == {None}


def test_errors_place_the_cut_where_looks_allow_two():
    shape, shade = np.arange(32) % 2, np.arange(32) // 16
    vectors = images_of(*((f"shape {a}", f"shade {b}") for a, b in zip(shape, shade)), noise=0.1)
    for cause in (shape, shade):
        found = slices_within(vectors, np.zeros_like(cause), cause == 1, size=16)
        assert all(len(set(cause[s.members])) == 1 for s in found)


def test_twins_share_a_slice_whichever_is_right():
    twins = np.tile(images_of(*[("dress",)] * 60), (2, 1))
    found = slices_within(twins, np.zeros(120, np.int64), np.arange(120) < 60)
    assert len(found) > 1 and all(2 * (s.members < 60).sum() == len(s.members) for s in found)


@pytest.mark.parametrize("count", [90, 2500])
def test_the_order_of_the_rows_does_not_matter(count):
    random = np.random.default_rng(0)
    labels, right = random.integers(0, 2, count), random.random(count) < 0.7
    vectors = images_of(*((f"c{c}", f"look {n % 5}") for n, c in enumerate(labels)), noise=2)
    order = random.permutation(count)
    found = find_slices(vectors, labels, right)
    assert partition(found) == partition(find_slices(vectors[order], labels[order], right[order]), order)
    assert sorted(row for s in found if s.label is not None for row in s.members) == list(range(count))
    assert min(len(s.members) for s in found) >= SMALLEST


@pytest.mark.parametrize("count", [0, 1, 3, 100])
def test_few_or_identical_images_stay_whole(count):
    vectors, labels = np.tile(images_of(("dress",)), (count, 1)), np.arange(count) % 2
    within = slices_within(vectors, labels)
    assert [len(s.members) for s in within] == np.bincount(labels).tolist()
    assert len(slices_across(vectors, labels)) <= 1
