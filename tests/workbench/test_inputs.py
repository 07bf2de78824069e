"""The same pictures get the same figures, however they or their vectors come."""

import io
import json
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import workbench
from descriptor_store import edits
from descriptor_store.history import Store
from tests.images import write_data
from tests.workbench.tui.driver import running
from workbench import DataOptions, WorkbenchError
from workbench.tui.app import Workbench
from workbench.tui.state.attachment import Attachment

COUNT = 45
DATA = "manifest.csv"
LISTS = {"cat": ["fur"], "dog": ["a snout"]}


@pytest.fixture
def model(private_home, tmp_path, tiny_model, monkeypatch):
    rows = [(["cat", "dog"][n % 2], ["NA", "EU", "AS"][n % 3]) for n in range(COUNT)]
    monkeypatch.chdir(write_data(tmp_path, rows).parent)
    with Store() as store:
        store.commit("p", edits.set_model(workbench.load_pack(LISTS), tiny_model), "Start")
    return tiny_model


@pytest.fixture
def frame(model):
    return pd.read_csv(DATA, keep_default_na=False).set_axis(range(3 * COUNT, 0, -3))


@pytest.fixture
def vectors(model):
    """Unlike the tiny model's own, these lie as far apart as real ones."""
    return np.random.default_rng(0).normal(size=(COUNT, 24))


def holding(frame, convert):
    return frame.drop(columns="path").assign(image=[convert(Path(path)) for path in frame["path"]])


def as_parquet(frame):
    holding(frame, lambda path: {"bytes": path.read_bytes(), "path": path.name}).to_parquet("a.parquet")
    return "a.parquet"


def guide(data, **options):
    workbench.worth("p", data, reading=DataOptions(**options))
    with Store() as store:
        store.commit("p", edits.set_offset(store.load(store.head("p")), "cat", 0.01), "Edit")


def audit(data, **options):
    return workbench.audit(data, "p", by="group", controls=0, reading=DataOptions(**options))


FORMS = {
    "paths": lambda frame: frame,
    "bytes": lambda frame: holding(frame, Path.read_bytes),
    "pillow": lambda frame: holding(frame, Image.open),
    "pillow of bytes": lambda frame: holding(frame, lambda path: Image.open(io.BytesIO(path.read_bytes()))),
    "dataset": lambda frame: (
        datasets.Dataset.from_pandas(holding(frame, Path.read_bytes))
        .cast_column("image", datasets.Image())
        .class_encode_column("label")
    ),
    "parquet": as_parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_has_the_files_split_and_figures(frame, form):
    data = FORMS[form](frame)
    guide(data)
    ours, files = audit(data), audit(DATA)
    assert ours.overall.n < COUNT and ours.data.hash == files.data.hash
    assert ours.groups == files.groups and ours.group("NA").n
    assert (ours.images.guided == files.images.guided).all()
    assert files.next_step and (ours.next_step is None) == (form != "parquet")
    assert not workbench.check(data, "p").has_errors
    assert np.array_equal(workbench.class_scores("p", data), workbench.class_scores("p", DATA))
    assert workbench.search("p", "cat", data, sheet="sheet.png") and Image.open("sheet.png").width


def test_a_converted_pillow_image_is_left_out_if_its_file_guided_the_pack(frame):
    guide(DATA)
    converted = holding(frame, lambda path: Image.open(path).convert("RGB"))
    assert (audit(converted).images.guided == audit(DATA).images.guided).all()


def test_single_images_of_every_kind(model):
    path = Path("images/3.png")
    kinds = [path, path.read_bytes(), Image.open(path), Image.open(path).copy(), {"bytes": path.read_bytes()}]
    scores = [workbench.classify("p", image)[0].score for image in kinds]
    assert scores == pytest.approx([scores[0]] * 5, abs=1e-3)
    found = workbench.classify("p", [*kinds, b"no image"])
    assert [item.path for item in found[:2]] == ["images/3.png", "image 1"] and found[-1].error
    explained = workbench.explain("p", path.read_bytes(), picture="why.png")
    assert explained == workbench.explain("p", path) and Path("why.png").exists()


def test_class_scores_are_classifys_by_the_frames_index(frame):
    frame.loc[3, "path"] = "gone.png"
    reading = DataOptions(where=["group=AS"])
    scores, found = (
        call("p", frame, reading=reading) for call in (workbench.class_scores, workbench.classify)
    )
    assert [*scores.index] == [*frame.index[frame["group"] == "AS"]] and scores.loc[3].isna().all()
    assert [*scores.max(axis=1)][:-1] == pytest.approx([item.score for item in found[:-1]], abs=1e-6)
    assert [*scores.dropna().idxmax(axis=1)] == [item.label for item in found[:-1]]


def test_no_images_have_no_scores(model):
    assert workbench.class_scores("p", []).shape == (0, 2)


def test_a_pack_may_be_a_dict(model, cli):
    cli("export", "p", "-o", "p.json")
    assert workbench.load_pack(json.loads(Path("p.json").read_text())) == workbench.load_pack("p.json")
    assert workbench.audit(DATA, LISTS, controls=0, model=model).overall == audit(DATA).overall
    assert workbench.compare(DATA, LISTS, model=model)
    for bad in ({}, {"cat": "fur"}, {"cat": {"fur"}}, {"format": "x"}):
        with pytest.raises(WorkbenchError, match="the dict"):
            workbench.load_pack(bad)


def test_saved_vectors_come_back_with_the_same_figures(model, cli):
    Path("images/4.png").write_text("damaged")
    cli("embed", DATA, "-o", "all.npy", "--model", model)
    cli("embed", DATA, "-o", "some.npy", "--model", model, "--where", "group!=AS")
    assert np.array_equal(np.load("all.npy"), workbench.image_vectors(DATA, model=model))
    guide(DATA)
    plain = audit(DATA, where=["group!=AS"])
    for name in ("all.npy", "some.npy"):
        brought = audit(DATA, where=["group!=AS"], vectors=name)
        assert (brought.groups, brought.overall, len(brought.skipped)) == (plain.groups, plain.overall, 1)
    assert "--vectors all.npy" in cli("audit", DATA, "--after", "p", "--vectors", "all.npy").out
    assert audit(DATA, vectors=np.load("all.npy")).next_step is None


def test_only_our_own_file_of_vectors_is_replaced_unasked(model, cli, vectors):
    np.save("v.npy", vectors)
    words = ["embed", DATA, "-o", "v.npy", "--model", model]
    assert "--force" in cli(*words, code=1).err and np.array_equal(np.load("v.npy"), vectors)
    cli(*words, "--force")
    cli(*words)


def test_wrong_vectors_are_refused(frame, vectors):
    holed = vectors.copy()
    holed[2, 5] = np.inf
    Path("text.npy").write_text("1,2")
    np.save("objects.npy", np.array([{}]))
    wrong = {
        "23 wide": vectors[:, 1:],
        "44 vectors for 45 rows": vectors[1:],
        "images/2.png is missing, or holds NaN": holed,
        "another model": vectors,
        "a row for each image": vectors[0],
        "text.npy: not a readable": "text.npy",
        "objects.npy: not a readable": "objects.npy",
        "no column 'clip'": "clip",
        "another index": pd.Series([*vectors], frame.index[::-1]),
    }
    for message, given in wrong.items():
        with pytest.raises(WorkbenchError, match=message):
            audit(frame, vectors=given)
    with pytest.raises(WorkbenchError, match="their vectors differ"):
        audit(frame.assign(path="one.png"), vectors=vectors)


def test_vectors_of_which_a_few_are_out_of_order_are_refused(frame, model):
    ours = workbench.image_vectors(DATA, model=model)
    ours[-3:] = ours[-3:][::-1].copy()
    with pytest.raises(WorkbenchError, match="not in the order of the rows: image 45 of 45"):
        audit(frame, vectors=ours)


def test_one_rule_needs_no_list_and_a_list_of_label_names_is_refused(frame):
    assert audit(frame, where="group=EU").overall.n == COUNT // 3
    with pytest.raises(WorkbenchError, match="label_names is text"):
        audit(frame, label_names=["cat", "dog"])


def test_a_dataset_that_converts_its_pictures_on_reading_is_refused(frame):
    dataset = datasets.Dataset.from_pandas(holding(frame, Path.read_bytes))
    assert audit(dataset.cast_column("image", datasets.Image(mode="RGB"))).overall.n == COUNT
    with pytest.raises(WorkbenchError, match="the mode 'L' of 'image' would not be applied"):
        audit(dataset.cast_column("image", datasets.Image(mode="L")))


def test_brought_vectors_stay_out_of_the_cache(model, tmp_path, monkeypatch):
    ours = workbench.image_vectors(DATA, model=model)
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "empty"))
    nudged = 7 * (ours + np.float32(0.01))
    used = workbench.image_vectors(DATA, model=model, reading=DataOptions(vectors=nudged))
    assert np.allclose(used, nudged / np.linalg.norm(nudged, axis=1, keepdims=True), atol=1e-3)
    assert workbench.embed(DATA, model=model).embedded == COUNT - 8
    assert np.allclose(workbench.image_vectors(DATA, model=model), ours, atol=1e-3)


def test_vectors_alone_keep_their_split_in_any_order_form_or_rounding(frame, vectors, cli):
    vectors[1] = vectors[0]
    bare = frame.drop(columns="path").assign(clip=[*vectors])
    guide(bare, vectors="clip")
    guided = pd.Series(audit(bare, vectors="clip").images.guided, bare.index)
    assert 5 < guided.sum() < 25
    some = bare.sample(frac=1, random_state=0)
    result = audit(some, vectors="clip", where=["group!=EU"])
    assert [*result.images.guided] == [*guided[some.index[some["group"] != "EU"]]]
    assert [*audit(bare, vectors=vectors + 1e-3).images.guided] == [*guided]
    assert [
        copies.conflicting for copies in workbench.check(bare, reading=DataOptions(vectors="clip")).duplicates
    ] == [True]
    bare.drop(columns="clip").to_csv("bare.csv", index=False)
    bare.to_parquet("bare.parquet")
    np.save("v.npy", vectors)
    for data, given in (("bare.csv", "v.npy"), ("bare.parquet", "clip")):
        found = json.loads(cli("audit", data, "--after", "p", "--vectors", given, "--json").out)
        assert found["overall"]["n"] == COUNT - guided.sum()


def test_vectors_alone_are_refused_for_a_pack_that_files_guided(frame, model):
    bare, ours = frame.drop(columns="path"), workbench.image_vectors(DATA, model=model)
    guide(DATA)
    reading, holdout = DataOptions(vectors=ours), audit(DATA).overall.n
    for use in (
        lambda: audit(bare, vectors=ours),
        lambda: workbench.compare(bare, ["p@1", "p@2"], reading=reading),
        lambda: workbench.flips(bare, "p@2", before="p@1", reading=reading),
        lambda: workbench.improve("p", bare, "better", reading=reading),
        lambda: workbench.search("p", "cat", bare, reading=reading),
    ):
        with pytest.raises(WorkbenchError, match="image files guided this pack"):
            use()
    with Store() as store:
        assert store.names() == ["p"]
    assert audit(frame, vectors=ours).overall.n == holdout < COUNT
    workbench.export("p", "copy.csv", lossy=True)
    assert workbench.audit(bare, "copy.csv", model=model, reading=reading).overall.n == COUNT


def test_files_need_the_vectors_that_guided_a_pack_if_the_model_makes_others(frame, model, vectors):
    theirs = workbench.image_vectors(DATA, model=model) + 0.02 * vectors  # As from another resizing.
    bare = frame.drop(columns="path")
    guide(bare, vectors=theirs)
    with pytest.raises(WorkbenchError, match="Give those vectors too"):
        audit(frame)
    guided = audit(bare, vectors=theirs).images.guided
    assert guided.any() and audit(frame, vectors=theirs).images.guided[guided].all()


def test_vectors_that_guided_a_pack_are_found_among_their_files(frame, model):
    bare, ours = frame.drop(columns="path"), workbench.image_vectors(DATA, model=model)
    guide(bare, vectors=ours)
    guided = audit(bare, vectors=ours).images.guided
    assert guided.any() and audit(DATA).images.guided[guided].all()


def test_what_needs_pixels_or_a_second_model_says_so(frame, vectors, tmp_path, model):
    from tests.models import save_model

    gone, reading = frame.assign(path="gone/" + frame["path"]), DataOptions(vectors=vectors)
    assert not any(item.error for item in workbench.classify("p", gone, reading=reading))
    with pytest.raises(WorkbenchError, match="only its vector"):
        workbench.search("p", "cat", gone, sheet="sheet.png", reading=reading)
    with pytest.raises(WorkbenchError, match="only its vector"):
        workbench.classify("p", gone, multi=True, reading=reading)
    with pytest.raises(WorkbenchError, match="one model"):
        workbench.compare(gone, "p", [model, str(save_model(tmp_path / "other", seed=1))], reading=reading)


async def test_the_app_shows_pictures_from_parquet(frame):
    with Store() as store:
        app = Workbench(store, "p", Attachment(as_parquet(frame)), workbench.api.ModelOptions(device="cpu"))
        async with running(app) as user:
            await user.press("i")
            images = user.app.screen.query_one("#images").items
            assert user.app.screen.image_set.picture(images[0]).size == (48, 40)


def test_a_manifest_needs_neither_pandas_nor_arrow(model):
    code = (
        f"import sys, workbench; workbench.check({DATA!r}); print({{'pandas', 'pyarrow'}} & {{*sys.modules}})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
