import json
from pathlib import Path

import pytest

import workbench
from descriptor_store.authoring import review
from descriptor_store.history import Store
from tests.descriptor_store.sharing.conftest import Person
from tests.images import write_data

HEN = ["a red comb", "brown feathers", "a short beak"]


def edit_by_hand(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_export_edited_by_hand_is_merged(ada):
    file = ada.export("a.json")
    ada.run("add", "hen", "mine")
    edit_by_hand(file, "large eyes", "huge eyes")
    told = ada.take(file).err
    assert (ada.texts("hen"), ada.texts("owl")) == ([*HEN, "mine"], ["huge eyes", "a flat face"])
    assert "replaced 'large eyes' by 'huge eyes'" in told and "kept: 1 descriptor added" in told
    assert "Nothing changed" in ada.take(file).err
    assert "removed 'mine' from class 'hen'" in ada.take(file, "--replace").err
    assert ada.texts("hen") == HEN


def test_two_stores_exchange_edits_again_and_again(ada, bob):
    bob.take(ada.export("a.json"))
    ada.run("add", "hen", "a1")
    bob.run("add", "hen", "b1", "b2")
    ada.take(bob.export("b.json"))
    assert set(ada.texts("hen")) == {*HEN, "a1", "b1", "b2"}

    bob.run("remove", "hen", "b1")  # Only the file that ada imported shows that this is a removal.
    ada.run("remove", "hen", "a red comb")
    removed = json.loads(ada.take(bob.export("b.json"), "--json").out)["removed"]
    assert removed == [{"class": "hen", "variant": None, "descriptor": "b1", "replaced_by": None}]

    bob.run("rename", "owl", "barn owl")
    bob.take(ada.export("a.json"))
    ada.take(bob.export("b.json"))
    assert ada.pack() == bob.pack() and ada.pack().class_names == ["hen", "barn owl"]
    assert set(ada.texts("hen")) == {*HEN[1:], "a1", "b2"}


def test_files_that_crossed_do_not_bring_back_a_removal(ada, bob):
    bob.take(ada.export("a.json"))
    ada.run("add", "hen", "a")
    bob.run("add", "owl", "b")
    hers, his = ada.export("a.json"), bob.export("b.json")
    ada.take(his)
    bob.take(hers)
    bob.run("remove", "hen", "a")
    bob.run("remove", "owl", "b")
    ada.take(bob.export("b.json"))
    assert (ada.texts("hen"), ada.texts("owl")) == (HEN, ["large eyes", "a flat face"])


def test_a_class_cut_out_by_hand_is_removed(ada):
    document = json.loads((file := ada.export("a.json")).read_text())
    file.write_text(json.dumps(document | {"classes": document["classes"][:1]}))
    ada.run("add", "hen", "mine")
    assert "removed class 'owl'" in ada.take(file).err
    assert (ada.pack().class_names, ada.texts("hen")) == (["hen"], [*HEN, "mine"])


def test_a_revert_is_not_taken_for_the_version_that_it_repeats(ada):
    ada.run("add", "hen", "x")
    file = ada.export("a.json")
    ada.run("remove", "hen", "x")
    edit_by_hand(file, "large eyes", "huge eyes")
    ada.take(file)
    assert (ada.texts("hen"), ada.texts("owl")[0]) == (HEN, "huge eyes")


def test_two_hand_edits_of_one_export_both_land(ada):
    one, other = ada.export("one.json"), ada.export("other.json")
    edit_by_hand(one, "large eyes", "huge eyes")
    edit_by_hand(other, "red comb", "tall comb")
    ada.take(one)
    ada.take(other)
    assert (ada.texts("hen")[0], ada.texts("owl")[0]) == ("a tall comb", "huge eyes")


def test_a_fork_merges_back(ada, cli):
    ada.run("fork", "trial")
    ada.run("add", "hen", "a")
    cli("add", "trial", "owl", "t", "--store", ada.path)
    workbench.export("trial", "trial.json", store=ada.path)
    ada.take("trial.json")
    assert (ada.texts("hen")[-1], ada.texts("owl")[-1]) == ("a", "t")


def test_a_conflict_saves_nothing(ada):
    file = ada.export("a.json")
    ada.run("edit", "owl", "large eyes", "round eyes")
    edit_by_hand(file, "large eyes", "huge eyes")
    before = ada.log()
    told = ada.take(file, code=1).err
    assert all(part in told for part in ("round eyes", "huge eyes", "--replace")) and ada.log() == before


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_descent_is_not_guessed(ada, name):
    file, base = ada.export(name), ada.log()[0]["ref"]
    file.write_text("".join(line for line in file.read_text().splitlines(True) if "lineage" not in line))
    edit_by_hand(file, "large eyes", "huge eyes")
    ada.run("add", "hen", "mine")
    ada.take(file, "--base", base)
    assert ada.texts("hen") == [*HEN, "mine"]
    told = ada.take(file).err
    assert "removed 'mine'" in told and "--base" in told and ada.texts("hen") == HEN


def test_audits_travel_and_the_round_trip_is_stable(ada, bob):
    ada.run("add", "hen", "x")
    ada.audit("harmed")
    ada.audit("improved")
    first = ada.export("a.json")
    bob.take(first)
    bob.take(first)
    [version] = bob.log()
    assert [(a["verdict"], a["imported"]) for a in version["audits"]] == [
        ("harmed", True),
        ("improved", True),
    ]
    assert version["audit"]["verdict"] == "harmed" and "(imported)" in bob.run("log").out
    assert bob.export("b.json").read_bytes() == first.read_bytes()
    workbench.export(first, "c.json")
    assert Path("c.json").read_bytes() == first.read_bytes()
    ada.take(first)
    assert [a.get("imported") for v in ada.log() if v["version"] == 3 for a in v["audits"]] == [None, None]


def test_an_audit_holds_only_for_its_content(ada, bob):
    ada.audit("improved")
    file = ada.export("a.json")
    edit_by_hand(file, "large eyes", "huge eyes")
    assert "1 audit (improved) left out" in bob.take(file).err
    assert bob.log()[0]["audit"] is None


def test_an_audit_of_the_base_stays_with_the_base(ada, bob):
    bob.take(ada.export("a.json"))
    bob.audit("harmed")
    ada.run("add", "hen", "x")
    ada.take(bob.export("b.json"))
    assert {v["version"]: v["audit"]["verdict"] for v in ada.log() if v["audit"]} == {2: "harmed"}


@pytest.mark.parametrize("damage", [{"time": "soon"}, {"allowances": [{}]}])
def test_a_damaged_audit_does_not_reach_the_store(ada, bob, damage):
    ada.audit("improved")
    document = json.loads((file := ada.export("a.json")).read_text())
    file.write_text(json.dumps(document | {"audit": document["audit"] | damage}))
    assert "a.json" in bob.take(file, code=1).err


def test_an_imported_audit_is_a_pack_that_was_tried(ada, bob, tmp_path, tiny_model):
    data = write_data(tmp_path, [("hen", ""), ("owl", "")] * 3)
    workbench.audit(data, "birds", model=tiny_model, controls=0, store=ada.path)
    bob.take(ada.export("a.json"))
    bob.run("add", "hen", "x")
    assert workbench.audit(data, "birds", model=tiny_model, controls=0, store=bob.path).earlier_packs == 1


def test_rejections_travel(ada, bob, llm):
    def ask(person):
        workbench.generate("birds", llm, "hen", store=person.path)
        workbench.expand("birds", llm, "hen", store=person.path)
        return person.waiting()

    assert ask(ada) == [(None, "yellow legs"), ("silkie hen", "fluff"), ("silkie hen", "black skin")]
    ada.reject_all()
    file = ada.export("a.json")
    assert "3 rejections imported" in bob.take(file).err
    assert "rejection" not in bob.take(file).err
    assert bob.export("b.json").read_bytes() == file.read_bytes()
    assert ask(bob) == []

    with Store(bob.path) as store:
        review.restore(store, "birds", review.decided(store, "birds"))
    assert len(bob.waiting()) == 3
    bob.run("rename", "hen", "chicken")
    bob.take(file)
    assert bob.waiting() == []


@pytest.fixture
def eve(ada, bob, tmp_path):
    """Eve has a descriptor that Ada has since removed, and Bob knows only that the two versions exist."""
    eve = Person(ada.cli, tmp_path / "eve.sqlite")
    bob.take(ada.export("a.json"))
    ada.run("add", "hen", "gone")
    eve.take(ada.export("old.json"))
    ada.run("remove", "hen", "gone")
    bob.take(ada.export("a.json"))
    return eve


def test_an_older_export_does_not_bring_back_a_removal(bob, eve):
    assert "older state of 'hen'" in bob.take("old.json").err
    assert bob.texts("hen") == HEN


def test_a_third_store_does_not_bring_back_a_removal(bob, eve):
    eve.run("add", "owl", "e")
    bob.take(eve.export("e.json"))
    assert (bob.texts("hen"), bob.texts("owl")[-1]) == (HEN, "e")


def test_a_class_that_both_changed_since_an_unheld_version_is_refused(bob, eve):
    eve.run("add", "hen", "e")
    assert "both changed 'hen'" in bob.take(eve.export("e.json"), code=1).err
    assert bob.texts("hen") == HEN
    eve.take(bob.export("b.json"))  # As the error advises.
    bob.take(eve.export("e.json"))
    assert bob.texts("hen") == [*HEN, "e"]


def test_a_file_from_before_the_first_import_is_merged(ada, bob, tmp_path):
    eve = Person(ada.cli, tmp_path / "eve.sqlite")
    eve.take(ada.export("a.json"))
    ada.run("remove", "hen", "a red comb")
    bob.take(ada.export("a.json"))
    bob.run("add", "hen", "b")
    eve.run("add", "owl", "e")
    bob.take(eve.export("e.json"))
    assert (bob.texts("hen"), bob.texts("owl")[-1]) == ([*HEN[1:], "b"], "e")
