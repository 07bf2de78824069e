"""Embedding only dev, and a part of it first, against embedding everything."""

from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from audits.compare.audit import AuditOptions
from audits.holdout import collector
from audits.holdout.split import is_listed
from audits.options import DataOptions, ModelOptions
from audits.study import Study
from descriptor_store import edits
from descriptor_store.history import Store
from descriptor_store.pack import Pack, PackClass
from tests.images import write_data
from tests.synthetic import MadeUpModel, unit

PACK = Pack((PackClass("cat"), PackClass("dog")))
COUNT, COPIES = 300, 30


def coarse_colours(pixels):
    """An embedding that a picture's copies share."""
    return unit(pixels.reshape(4, 8, 4, 8, 3).mean(axis=(1, 3)).ravel() - 128)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(collector, "_FIRST_PART", 8)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = [(["cat", "dog"][n % 2], f"home {n // 3}", ["dev", "test", "test"][n % 3]) for n in range(COUNT)]
    manifest = write_data(tmp_path_factory.mktemp("data"), rows, ("label", "home", "side"))
    lines = ["images/broken.png,cat,home 1,test", "images/absent.png,cat,home 1,dev"]
    (manifest.parent / "images/broken.png").write_text("no picture")
    for n in range(COPIES):
        Image.open(manifest.parent / f"images/{n}.png").save(manifest.parent / f"images/{n}.jpg", quality=95)
        lines.append(f"images/{n}.jpg,{rows[n][0]},elsewhere {n},test")
    manifest.write_text(manifest.read_text() + "\n".join(lines))
    manifest.with_name("column.csv").write_text(manifest.read_text().replace("side", "split", 1))
    return manifest


@pytest.fixture(params=["content", "cluster", "column"])
def new_study(request, data, tmp_path):
    """Makes studies that share no cached vector and no store, unless they are given the same."""
    stores = []

    def make(model=None):
        stores.append(Store(tmp_path / f"{len(stores)}.sqlite"))
        stores[-1].commit("pets", PACK, "Start")
        model = model or MadeUpModel(48, of_image=coarse_colours)
        manifest = data.with_name("column.csv") if request.param == "column" else data
        cluster = "home" if request.param == "cluster" else None
        return Study(stores[-1], manifest, cluster=cluster, running=ModelOptions(model, "cpu")), model

    yield make
    for store in stores:
        store.close()


def from_everything(study):
    study.collection(study.engine(PACK))
    return study.dev("pets")


def test_dev_alone_is_the_dev_of_everything(new_study):
    (study, model), wanted = new_study(), from_everything(new_study()[0])
    dev = study.dev("pets")
    assert (dev.record, dev.notes) == (wanted.record, wanted.notes)
    assert (dev.vectors == wanted.vectors).all() and (dev.families == wanted.families).all()
    assert len(set(dev.collection.pictures.tolist())) == COUNT + 2
    assert len(dev.rows) <= sum(model.image_batches) <= len(dev.rows) + 2 * COPIES

    embedded = sum(model.image_batches)
    assert [part.is_partial for part in new_study(model)[0].growing_dev("pets")] == [False]
    assert sum(model.image_batches) == embedded
    study.audit("pets", options=AuditOptions(controls=0))
    assert sum(model.image_batches) == COUNT + COPIES


def test_parts_grow_into_the_same_dev_set_and_leave_one_record(new_study):
    (study, model), wanted = new_study(), from_everything(new_study()[0])
    parts = []
    for dev in study.growing_dev("pets"):
        assert study.store.seen("pets") == (dev.record,)
        assert (dev.vectors == wanted.collection.images.vectors[dev.rows]).all()
        assert parts or sum(model.image_batches) <= 8 + 2 * COPIES
        study.store.commit("pets", edits.set_offset(PACK, "cat", len(parts) / 100 + 0.01), "Edit")
        parts.append(dev)
    assert [dev.is_partial for dev in parts] == [True] * (len(parts) - 1) + [False] and len(parts) > 3
    assert all(set(smaller.rows) < set(larger.rows) for smaller, larger in pairwise(parts))
    assert study.load("pets").guided_by == (wanted.record,)


def test_quitting_early_leaves_the_same_holdout(new_study):
    (study, model), wanted = new_study(), from_everything(new_study()[0])
    first = next(study.growing_dev("pets"))
    assert len(first.rows) < 20 < first.expected
    study.store.commit("pets", edits.set_offset(PACK, "cat", 0.1), "Edit")
    audit = study.audit("pets", options=AuditOptions(controls=0))
    assert np.array_equal(audit.images.guided, wanted.mask)
    gone = np.setdiff1d(first.rows, [*range(COPIES), *range(COUNT, len(wanted.mask))])[0]
    reading = DataOptions(where=f"path!={study.data.paths[gone]}")
    fewer = Study(study.store, study.data.origin, reading=reading, running=ModelOptions(model, "cpu"))
    guided = fewer.audit("pets", options=AuditOptions(controls=0)).images.guided
    assert np.array_equal(guided, np.delete(wanted.mask, gone))


def test_showing_all_of_dev_completes_a_partial_record(new_study):
    (study, _), wanted = new_study(), from_everything(new_study()[0])
    next(study.growing_dev("pets"))
    assert study.search("pets", "cat").searched == len(wanted.rows)
    assert study.store.seen("pets") == (wanted.record,)


def test_an_opened_holdout_reaches_a_fork_of_a_partial_record(new_study):
    study, _ = new_study()
    next(study.growing_dev("pets"))
    study.store.commit("fork", study.load("pets"), "Fork")
    study.dev("pets")
    study.search("pets", "cat", open_holdout=True)
    assert [record.holdout_opened for record in study.store.seen("fork")] == [True]


@pytest.mark.parametrize("new_study", ["content"], indirect=True)
def test_a_dev_image_beyond_the_first_part_opens_no_holdout(new_study):
    (study, _), wanted = new_study(), from_everything(new_study()[0])
    first = next(study.growing_dev("pets"))
    alone = np.arange(COPIES, COUNT)
    row = np.setdiff1d(np.intersect1d(wanted.rows, alone), first.rows)[0]
    study.explain("pets", study.data.sources[row])
    assert not any(record.holdout_opened for record in study.store.seen("pets"))
    assert is_listed(first.collection.images.digests, b"".join(r.images for r in study.store.seen("pets")))[
        row
    ]
    study.explain("pets", study.data.sources[np.setdiff1d(alone, wanted.rows)[0]])
    assert any(record.holdout_opened for record in study.store.seen("pets"))
