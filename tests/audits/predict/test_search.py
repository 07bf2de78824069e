import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import average_precision_score

import workbench
from audits.data import read_dataset
from audits.holdout.collector import Collector
from audits.holdout.split import dev_record
from audits.predict.search import average_precision, query_for, search_collection
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Descriptor, Pack, PackClass, SplitRule, Variant

HEN = PackClass("hen", (Variant(None, (Descriptor("a comb"),)), Variant("chick", (Descriptor("down"),))))
PACK = Pack((PackClass("fox"), HEN))
LABELS = ["Hen", "fox", "\"['yak', 'hen']\"", "yak", ""] * 4
IS_HEN = np.array([True, False, True, False, False] * 4)
IS_LABELLED = np.array([*map(bool, LABELS)])


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "photos").mkdir()
    rng, lines = np.random.default_rng(0), ["path,label,farm"]
    for row, label in enumerate(LABELS):
        pixels = rng.integers(0, 256, (4, 4, 3), np.uint8)
        Image.fromarray(pixels).resize((40, 32)).save(tmp_path / f"photos/{row}.png")
        lines.append(f"photos/{row}.png,{label},{['north', 'south', 'south', ''][row % 4]}")
    (tmp_path / "data.csv").write_text("\n".join([*lines, "photos/gone.png,hen,north"]))
    return tmp_path / "data.csv"


@pytest.fixture
def collection(manifest, engine):
    return Collector(engine, read_dataset(manifest), ["farm"]).whole()


@pytest.fixture
def search(engine, collection):
    def run(pack, name, descriptors=(), with_name=True, top=20, dev=None):
        return search_collection(
            engine, collection, pack, query_for(pack, name, descriptors, with_name), top, dev
        )

    return run


def scores_of(engine, collection, pack):
    return engine.matrix(collection.images.vectors[:-1]).columns(engine.prototypes(pack)).max(axis=1)


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3)), min_size=1).filter(lambda rows: max(rows)[0]))
def test_average_precision_agrees_with_scikit_learn_with_ties(rows):
    truth, scores = map(np.array, zip(*rows))
    assert average_precision(truth, scores / 8) == pytest.approx(average_precision_score(truth, scores))


def test_ranking_precision_and_shares(search, engine, collection):
    result = search(PACK, "HEN", top=6)
    scores, bare = (
        scores_of(engine, collection, Pack((HEN,))),
        scores_of(engine, collection, Pack((HEN,)).baseline()),
    )
    best = np.argsort(-scores)[:6]
    assert [hit.row for hit in result.hits] == best.tolist()
    assert [hit.is_match for hit in result.hits] == [IS_HEN[r] if IS_LABELLED[r] else None for r in best]
    expected = [average_precision_score(IS_HEN[IS_LABELLED], own[IS_LABELLED]) for own in (scores, bare)]
    assert [result.precision.average, result.precision.by_name] == pytest.approx(expected)
    assert (result.searched, result.precision.n, result.precision.matches) == (20, 16, 8)
    assert [(s.name, s.n, s.matches) for s in result.shares] == [
        ("north", 5, 2),
        ("south", 10, 4),
        (None, 5, 2),
    ]
    north = result.shares[0]
    assert (north.hits, north.hits_by_name) == (sum(best % 4 == 0), sum(np.argsort(-bare)[:6] % 4 == 0))
    assert [item["path"] for item in result.skipped] == ["photos/gone.png"]
    assert result.notes == ["Average precision leaves out 4 images without a label."]


def test_a_mask_hides_the_other_rows(search):
    result = search(PACK, "hen", dev=np.arange(21) < 7)
    assert sorted(hit.row for hit in result.hits) == list(range(7))
    assert (result.precision.n, sum(share.n for share in result.shares)) == (6, 7)


def test_precision_leaves_out_the_images_that_guided_the_pack(search, collection):
    dev = np.arange(21) < 10
    guided = replace(PACK, guided_by=(dev_record(collection, SplitRule(), dev, "label"),))
    result = search(guided, "hen")
    assert result.precision == replace(search(PACK, "hen", dev=~dev).precision, left_out=8)
    assert "8 dev images that guided the pack" in result.notes[0]
    assert len(result.hits) == 20
    assert search(guided, "hen", dev=dev).precision.n == 8


def test_typed_descriptors_need_no_pack_and_no_name(search):
    for pack in (None, PACK):
        result = search(pack, "yak", ["horns"])
        assert (result.prompts, result.precision.matches) == (["yak, which has horns"], 8)
    assert search(PACK, "hen", ["a beak"], with_name=False).prompts == ["a beak"]
    unlabelled = search(None, "yakk")
    assert unlabelled.precision is None
    assert "did you mean 'yak'" in unlabelled.notes[0]
    with pytest.raises(WorkbenchError, match=r"did you mean 'hen'.*--descriptor"):
        search(PACK, "hens")
    with pytest.raises(WorkbenchError, match="no descriptors"):
        search(PACK, "fox", with_name=False)


def test_the_command_on_a_plain_folder(cli, manifest, tiny_model):
    folder, sheet = manifest.parent / "photos", manifest.parent / "sheet.jpg"
    command = ("search", "[/x]", folder, "-d", "spots", "--model", tiny_model)
    assert "[/x]: the best 7 of 20 images" in cli(*command, "--top", 7, "--sheet", sheet).out
    assert Image.open(sheet).height > 2 * 200
    result = json.loads(cli(*command, "--json").out)
    assert (len(result["hits"]), result["precision"], result["notes"]) == (20, None, [])
    assert "would be lost" in cli(*command, "--sheet", folder / "3.png", code=1).err
    assert "REF" in cli("search", "pack.json", folder, code=2).err


def test_descriptors_find_real_photos_under_a_name_that_means_nothing(shared_data):
    result = workbench.search(
        None,
        "zorblat",
        shared_data / "attire/manifest.csv",
        descriptors=["a person on a rock face", "ropes and a harness"],
        with_name=False,
        reading=workbench.DataOptions(map=["label:climbing=zorblat"]),
    )
    assert result.precision.average > 0.7 > 0.2 > result.precision.by_name
