import csv
import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

import schemas
import workbench
from audits.compare.notes import NO_GROUPS
from audits.holdout.dev import DevSet
from audits.improve.vocabulary import Vocabulary
from audits.improve.weak_slices import CAVEAT, rank_slices
from descriptor_store import edits
from descriptor_store.history import Store
from tests.descriptor_store.packs import pack_of
from tests.images import write_data
from tests.synthetic import MadeUpModel, World, direction


def test_the_look_that_a_pack_lacks_is_its_weakest_slice():
    world = World(descriptors=(12,), images=600)
    pack = edits.remove_variant(world.pack, "c2", "kind 1 of c2")
    dev = DevSet(world.engine, world.collection(by=()), pack)
    result, right = rank_slices(dev, dev.score(pack), Vocabulary.embed(world.engine)), world.right(pack)
    weakest = result.slices[0]
    assert weakest.label == "c2" and set(world.kinds[weakest.rows]) == {1}
    assert [s.accuracy for s in result.slices] == sorted(s.accuracy for s in result.slices)
    assert len({s.title for s in result.slices}) == len(result.slices)
    for found in result.slices:
        assert dev.mask[found.rows].all() and found.right == right[found.rows].tolist()
        assert found.correct == sum(found.right) == found.n - sum(found.taken_by.values())
        assert found.interval[0] - 1e-9 <= found.accuracy <= found.interval[1] + 1e-9


@pytest.fixture
def manifest(private_home, tmp_path):
    """130 cats, which all go to `dog` under p@1, and three small classes."""
    labels = ["cat"] * 130 + ["dog", "[/x]", "hen"] * 24 + ["dog"] * 20
    pack = pack_of(cat=["fur"], dog=["a snout"], hen=["a comb"], **{"[/x]": ["a mark"]})
    with Store() as store:
        for winner in ("dog", "cat"):
            store.commit("p", edits.set_offset(pack, winner, 5), "Start")
    rows = [(label, "ab"[n % 2]) for n, label in enumerate(labels)]
    return write_data(tmp_path, rows, ("label", "slice"))


def test_the_command(cli, manifest, tiny_model, tmp_path):
    line = ("slices", "p@1", manifest, "--model", tiny_model)
    found = json.loads(cli(*line, "--json").out)
    cats = [s for s in found if s["label"] == "cat"]
    assert cats and all(s["correct"] == 0 and s["taken_by"] == {"dog": s["n"]} for s in cats)
    assert all(len(s["paths"]) == s["n"] and s["paths"][0].startswith("images/") for s in found)
    assert found == workbench.slices("p@1", manifest, model=tiny_model).to_json()
    short = " ".join(cli(*line, "--sheet", tmp_path / "short.png").out.split())
    whole = " ".join(cli(*line, "--sheet", tmp_path / "whole.png", "--all").out.split())
    assert CAVEAT in short and "--all lists them" in short and "100%" in whole and "[/x]: " in short
    with Image.open(tmp_path / "short.png") as few, Image.open(tmp_path / "whole.png") as many:
        assert few.height < many.height


def test_a_users_word_can_name_a_slice(manifest, tmp_path):
    def of_image(pixels):
        return direction("mine" if pixels.flat[0] > 127 else "plain", 64)

    model = MadeUpModel(
        64, lambda prompt: direction(prompt.split()[-1] if "mine" in prompt else prompt, 64), of_image
    )
    (tmp_path / "words.txt").write_text("mine\n")
    ours = workbench.slices("p", manifest, model=model).slices
    added = workbench.slices("p", manifest, vocabulary=tmp_path / "words.txt", model=model).slices
    assert sorted(s.rows for s in added) == sorted(s.rows for s in ours)
    assert [any(word.text == "mine" for s in found for word in s.words) for found in (ours, added)] == [
        False,
        True,
    ]


def test_an_audits_slices_do_not_depend_on_the_packs(manifest, tiny_model, tmp_path):
    def audit(after, before, **options):
        return workbench.audit(manifest, after, before, controls=0, model=tiny_model, **options)

    one, other = audit("p@2", "p@1", slices=True, by="slice"), audit("p@1", None, slices=True)
    assert one.by == ["slice", "found slice"] and {row.by for row in one.groups} == set(one.by)
    first, second = (result.images.collection.groupings[-1] for result in (one, other))
    assert first.names == second.names and (first.codes == second.codes).all()
    assert len(set(first.names)) == len(first.names) > 2
    assert sum(row.n for row in other.groups) == other.overall.n == 222
    schemas.validate(one.to_json(), "audit")
    workbench.report(other, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        written = Counter(row["found slice"] or None for row in csv.DictReader(file))
    assert written == {row.name: row.n for row in other.groups}
    workbench.report(other, tmp_path / "out.html", model=tiny_model)
    assert "own columns, and slices from" in (tmp_path / "out.html").read_text()
    plain = audit("p@1", None)
    assert plain.data == other.data
    assert NO_GROUPS in plain.notes and NO_GROUPS not in other.notes and CAVEAT in other.notes


@pytest.mark.real
def test_the_cultures_that_a_narrow_pack_fails_are_found(shared_data):
    with (manifest := shared_data / "attire/manifest.csv").open() as file:
        cultures = {row["path"]: row["culture"] for row in csv.DictReader(file)}
    weakest = workbench.slices(shared_data / "attire/narrow.csv", manifest).slices[:3]
    for culture in ("Spain", "United Kingdom"):
        assert any(np.mean([cultures[path] == culture for path in s.paths]) >= 0.8 for s in weakest)
