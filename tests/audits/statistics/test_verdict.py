import numpy as np
import pytest

from audits.statistics.comparison import compare
from audits.statistics.grouping import Grouping
from audits.statistics.rows import Outcomes
from audits.statistics.verdict import Edit, cautions, decide

OUTCOMES = {"wrong": 0, "fixed": 1, "broken": 2, "right": 3, "skipped": -1}


def cell(label, group, **counts):
    return [(label, group, OUTCOMES[name]) for name, count in counts.items() for _ in range(count)]


def rows_of(images, grouped=True):
    labels, groups, outcome = zip(*images)
    classes, names = sorted(set(labels)), [*sorted(set(groups) - {None}), None]
    grouping = Grouping(("region",), names, np.array([names.index(group) for group in groups]))
    codes = np.array([classes.index(label) for label in labels])
    return compare(Outcomes(np.array(outcome)), codes, classes, [grouping] if grouped else [])


def verdict(images, edited=("cat",), changed=None, grouped=True, **more):
    rows = rows_of(images, grouped)
    changed = rows.overall.fixed + rows.overall.broken if changed is None else changed
    return decide(rows, Edit(frozenset(edited), changed, **more))


GAIN = cell("cat", "south", fixed=20, wrong=20, right=10)
STEADY = cell("cat", "north", right=90, wrong=10)
DOGS = cell("dog", "north", right=100)


def test_a_trailing_group_that_gains_is_an_improvement():
    found = verdict(GAIN + STEADY + DOGS)
    assert found.word == "improved"
    assert "The group 'south' rose from 10 to 30 of 50" in found.reasons[0]


@pytest.mark.parametrize(
    ("loss", "named"),
    [
        (cell("dog", "north", broken=12, right=80), "The class 'dog' was harmed"),
        (cell("dog", None, broken=12) + cell("dog", "north", fixed=12), "The row (no group) was harmed"),
        (
            cell("dog", "south", broken=12) + cell("dog", "north", fixed=12),
            "The class 'dog' in the group 'south' was harmed",
        ),
    ],
)
def test_any_row_that_loses_outranks_every_gain(loss, named):
    found = verdict(GAIN + STEADY + loss)
    assert found.word == "harmed"
    assert any(reason.startswith(named) for reason in found.reasons)


def test_a_loss_spread_thin_over_every_class_is_harm():
    thin = [image for label in "abcdefgh" for image in cell(label, None, broken=2, right=50)]
    assert verdict(thin, edited="abcdefgh", grouped=False).word == "harmed"


def test_a_collapse_that_holm_misses_among_many_classes_is_not_an_improvement():
    many = [image for number in range(200) for image in cell(f"c{number}", "north", right=12)]
    found = verdict(
        GAIN + STEADY + DOGS + many + cell("rare", "north", broken=12) + cell("c0", "north", fixed=12)
    )
    assert found.word == "inconclusive"
    assert "The class 'rare' may have lost" in found.reasons[0]


@pytest.mark.parametrize(
    ("images", "edit", "reason"),
    [
        (GAIN + STEADY + DOGS + cell("cat", "south", skipped=3), {}, "'south' had 3 of 53 images skipped"),
        (GAIN + STEADY + DOGS + cell("hen", "north", skipped=1), {}, "'hen' had 1 of 1 images skipped"),
        (GAIN + STEADY + DOGS, {"edited": ["hen"]}, "No edited class has images"),
        (GAIN + STEADY, {}, "Every image is labelled 'cat'"),
        (GAIN + STEADY + DOGS, {"removed": {"hen": 4}}, "removed 'hen', so 4 images"),
    ],
)
def test_data_that_cannot_show_the_change_is_inconclusive(images, edit, reason):
    found = verdict(images, **edit)
    assert found.word == "inconclusive"
    assert reason in " ".join(found.obstacles)


def test_five_percent_skipped_is_not_over_five_percent():
    assert verdict(cell("cat", "south", fixed=19, skipped=1) + STEADY + DOGS).word == "improved"


def test_unchanged_means_that_no_prediction_differs():
    assert verdict(STEADY + DOGS).word == "unchanged"
    assert verdict(STEADY, edited=()).word == "unchanged"
    assert verdict(STEADY + DOGS, changed=1).word == "inconclusive"


def test_a_gain_of_the_whole_is_an_improvement_that_names_a_wider_gap():
    found = verdict(cell("cat", "north", fixed=15, right=85) + cell("dog", "south", wrong=50, right=10))
    assert found.word == "improved"
    assert found.headline.startswith("The whole gained, though no group that trailed")
    assert "widened from 68 to 83 points" in found.headline
    assert "widened" not in verdict(GAIN + STEADY + DOGS).headline


def test_a_gain_of_the_whole_does_not_outweigh_a_fall_of_the_worst_group():
    # This fall is confirmed by neither Holm's correction nor the rule for 5 points.
    many = [image for number in range(30) for image in cell("cat", f"g{number}", fixed=5, right=1000)]
    found = verdict(many + DOGS + cell("cat", "south", broken=140, fixed=103, wrong=700, right=100))
    assert (found.word, found.more_images) == ("inconclusive", None)
    assert "the worst group fell" in found.reasons[0]


def test_a_gain_must_outweigh_the_packs_tried_before_but_harm_need_not():
    gain = cell("cat", "south", fixed=9, wrong=20) + STEADY + DOGS
    assert [verdict(gain, earlier_packs=count).word for count in (0, 3, 30)] == [
        "improved",
        "improved",
        "inconclusive",
    ]
    assert "30 other packs were audited" in verdict(gain, earlier_packs=30).reasons[0]
    assert verdict(cell("cat", "south", broken=9) + DOGS, earlier_packs=1000).word == "harmed"


def test_a_class_with_images_that_only_the_new_pack_has_earns_no_improvement():
    found = verdict(GAIN + STEADY + DOGS, added={"hen": 4})
    assert (found.word, found.obstacles) == ("inconclusive", [])


def test_a_small_gain_says_how_many_images_would_settle_it_and_what_is_not_safe():
    found = verdict(cell("cat", "south", fixed=5, wrong=10, right=5) + STEADY + DOGS)
    assert (found.word, found.obstacles) == ("inconclusive", [])
    assert 5 <= found.more_images <= 40
    assert f"Roughly {found.more_images} more images" in found.reasons[1]
    assert (
        "cannot be ruled out for 1 group: west"
        in cautions(rows_of(GAIN + DOGS + cell("cat", "west", right=5)))[0]
    )
