import json
from dataclasses import replace

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

import workbench
from descriptor_store import changes, edits
from descriptor_store.history import Store
from tests.synthetic import MadeUpModel
from tests.workbench.tui import orchard
from workbench import WorkbenchError

PLAIN = orchard.PACK
GREEN = changes.add(changes.Place("apple", "Green apple"), ["green skin"]).apply(PLAIN)
PLUMS = edits.set_offset(PLAIN, "plum", 5)


@pytest.fixture
def data(tmp_path):
    return orchard.plant(tmp_path / "orchard")


@pytest.fixture
def model():
    return orchard.colour_model()


def counts(rows):
    return [(row.name, row.n, row.correct_before, row.correct_after, row.skipped, row.p) for row in rows]


def test_each_version_has_an_audits_counts_and_one_correction_covers_all(data, model):
    (data.parent / "images/1.png").unlink()
    result = workbench.compare(data, [PLAIN, GREEN, PLUMS], by="region", model=model)
    for version, pack in zip(result.versions, (PLAIN, GREEN, PLUMS)):
        audit = workbench.audit(data, pack, PLAIN, by="region", controls=0, model=model)
        assert counts([version.overall, *version.groups]) == counts([audit.overall, *audit.groups])
        assert version.worst[0].name == audit.gaps[0].after.worst_group
    for rows in (
        [v.overall for v in result.versions[1:]],
        [r for v in result.versions[1:] for r in v.groups],
    ):
        expected = multipletests([row.p for row in rows], method="holm")[1]
        assert [row.p_holm for row in rows] == pytest.approx(expected, rel=1e-9, abs=0)
    assert [row.finding for row in result.versions[1].groups] == ["lost", "gained"]
    assert len({version.name for version in result.versions}) == 3
    assert json.loads(json.dumps(result.to_json()))["skipped"][0]["path"] == "images/1.png"


def test_dev_images_of_any_pack_are_left_out_for_all(data, model):
    guided = workbench.tune(GREEN, data, model=model).pack
    result = workbench.compare(data, [PLAIN, PLUMS, guided], model=model)
    assert [version.overall.n for version in result.versions] == [72] * 3 and result.totals.left_out == 36


def test_renames_are_followed_and_a_label_that_one_pack_lacks_is_left_out(data, model):
    without = replace(PLAIN, classes=PLAIN.classes[:2])
    lime = replace(PLAIN.classes[1], name="citrus", former_names=("lime",))
    renamed = replace(PLAIN, classes=(PLAIN.classes[2], lime, PLAIN.classes[0]))
    for packs in ([without, without, renamed], [renamed, without, PLAIN]):
        result = workbench.compare(data, packs, model=model)
        assert [(v.overall.n, v.overall.correct_after) for v in result.versions] == [(90, 54)] * 3
        assert result.totals.apart == 18 and "Not every pack has 'plum'" in result.notes[-1]


def test_a_file_that_is_listed_again_is_no_new_evidence(data, model):
    header, *rows = data.read_text().splitlines()
    data.write_text("\n".join([header, *rows[:3] * 10]))
    row = workbench.compare(data, [PLAIN, PLUMS], model=model).versions[1].overall
    assert (row.broken, row.p) == (30, pytest.approx(0.25))


def test_compared_packs_count_as_tried_in_a_later_audit(data, model, tmp_path):
    def earlier(store, packs, after, before):
        workbench.compare(data, packs, model=model, store=tmp_path / store)
        return workbench.audit(
            data, after, before, controls=0, model=model, store=tmp_path / store
        ).earlier_packs

    rivals = [edits.set_offset(PLAIN, "lime", offset) for offset in np.linspace(0.01, 0.05, 5)]
    assert earlier("a", [PLAIN, GREEN, *rivals], GREEN, PLAIN) == 5
    assert earlier("b", [GREEN, *rivals], GREEN, None) == 5
    assert earlier("c", [PLAIN, GREEN], GREEN, PLAIN) == 0


def test_packs_run_their_own_models_unless_others_are_named(data, tiny_model, tmp_path, cli):
    from tests.models import save_model

    other = str(save_model(tmp_path / "other", seed=1))
    with Store() as store:
        store.commit("a", edits.set_model(PLAIN, tiny_model), "Start")
        store.commit("b", edits.set_model(PLAIN, other), "Start")

    def versions(*words):
        found = json.loads(cli("compare", *words, "--json").out)["versions"]
        return [(version["pack"]["name"], version["model"]["hash"]) for version in found]

    (_, first), (_, second) = versions("a", "b", data)
    assert first != second
    both = versions("a", "b", data, "--models", f"{other},{tiny_model}")
    assert both == [("a@1", second), ("b@1", second), ("a@1", first), ("b@1", first)]
    assert versions("a", data, "--by", "region", "--model", other) == [
        ("class names", second),
        ("a@1", second),
    ]
    shown = cli("compare", *["a", "b"] * 4, data, "--by", "region").out
    assert shown.count("Worst group") > 1 and "(8)" in shown
    assert (
        "give one of the two"
        in cli("compare", "a", "b", data, "--model", other, "--models", other, code=1).err
    )
    assert "one of the two" in cli("compare", "a", data, "--model", other, "--models", other, code=1).err
    assert "blank" in cli("compare", "a", data, "--models", f"{other},", code=1).err


def test_no_pack_is_refused(data):
    with pytest.raises(WorkbenchError, match="at least one pack"):
        workbench.compare(data, [], model=MadeUpModel())


@pytest.mark.parametrize("command", ["audit", "flips"])
@pytest.mark.parametrize("more", ["--after c", "--before b --before c"])
def test_a_second_pack_points_to_compare(cli, command, more):
    assert "compare" in cli(command, "data.csv", "--after", "a", *more.split(), code=2).err
