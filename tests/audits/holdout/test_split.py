import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import workbench
from audits.data import read_dataset
from audits.holdout.collector import Collector
from audits.holdout.dev import DevSet
from audits.holdout.split import _in_first_third, choose_rule, dev_mask
from audits.images import copies
from descriptor_store import edits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history import Store
from descriptor_store.pack import Pack, PackClass, SplitRule
from tests.images import write_data

PACK = Pack((PackClass("cat"), PackClass("dog")))
COUNT = 120


@pytest.fixture
def data(tmp_path):
    rows = [(["cat", "dog"][n % 2], f"home {n // 4}", ["train", "test", "Test"][n % 3]) for n in range(COUNT)]
    return write_data(tmp_path, rows, ("label", "home", "side"))


def collect(data, engine, cluster=None):
    return Collector(engine, read_dataset(data), cluster=cluster).whole()


def append(data, lines):
    data.write_text(data.read_text() + "".join(f"{line}\n" for line in lines))


def guided(collection):
    return replace(PACK, guided_by=(DevSet(None, collection, PACK).record,))


def test_the_split_is_a_third_and_never_changes():
    picked = _in_first_third(np.arange(30_000, dtype=np.uint64), "")
    assert picked.mean() == pytest.approx(1 / 3, abs=0.01)
    assert np.flatnonzero(picked)[:6].tolist() == [0, 3, 6, 12, 14, 19]


def test_content_and_salt_decide_but_not_order_or_name(data, engine):
    first = dev_mask(collect(data, engine), SplitRule())
    assert (first != dev_mask(collect(data, engine), SplitRule(salt="1"))).any()
    header, *lines = data.read_text().splitlines()
    (data.parent / "images").rename(data.parent / "moved")
    data.write_text("\n".join([header, *lines[::-1]]).replace("images/", "moved/"))
    assert (dev_mask(collect(data, engine), SplitRule()) == first[::-1]).all()


@pytest.mark.parametrize("rule", [SplitRule(), SplitRule("cluster", "home"), SplitRule("column", "side")])
def test_copies_never_straddle_the_split(data, engine, rule):
    for number in range(20):
        original = data.parent / f"images/{number}.png"
        if number % 2:
            shutil.copy(original, data.parent / f"copy{number}")
        else:
            Image.open(original).resize((96, 80)).save(data.parent / f"copy{number}", "JPEG", quality=90)
    append(data, [f"copy{number},cat,other {number},test" for number in range(20)])
    collection = collect(data, engine)
    dev = dev_mask(collection, rule)
    assert len(set(collection.pictures)) == COUNT
    assert (dev[:20] == dev[COUNT:]).all() and 0 < dev[:20].sum() < 20


def test_likeness_is_found_among_many_hashes_too():
    random = np.random.default_rng(0)
    phashes = random.integers(0, 2**64, 20_000, np.uint64)
    flips = np.bitwise_or.reduce(np.uint64(1) << random.integers(0, 64, (500, 6), np.uint64), axis=1)
    left, right = copies._similar_phashes(np.concatenate([phashes, phashes[:500] ^ flips]))
    assert (left.tolist(), right.tolist()) == ([*range(500)], [*range(20_000, 20_500)])


def test_clusters_stay_whole(data, engine):
    collection = collect(data, engine, "home")
    rule = choose_rule(collection, ())
    assert rule == SplitRule("cluster", "home")
    assert set(dev_mask(collection, rule).reshape(-1, 4).sum(axis=1)) == {0, 4}


def test_a_split_column_decides(data, engine):
    data.write_text(data.read_text().replace("side", "Split"))
    collection = collect(data, engine)
    assert (dev_mask(collection, choose_rule(collection, ())) == (np.arange(COUNT) % 3 == 0)).all()
    data.write_text(data.read_text().replace("Test", "extra"))
    with pytest.raises(WorkbenchError, match="holds 'extra'"):
        DevSet(engine, collect(data, engine), PACK)


def test_an_audit_leaves_out_what_guided_either_side(data, engine, tiny_model):
    dev = DevSet(engine, collect(data, engine), PACK)
    for after, before in ((guided(dev.collection), PACK), (PACK, guided(dev.collection))):
        result = workbench.audit(data, after, before, model=tiny_model)
        assert (result.images.audited == ~dev.mask).all()
        assert (result.totals.left_out, result.overall.n) == (len(dev.rows), COUNT - len(dev.rows))
        assert f"Left out: {len(dev.rows)} dev images" in result.notes[0]


def test_dev_images_are_recognised_after_being_saved_anew(data, engine, tiny_model):
    dev = DevSet(engine, collect(data, engine), PACK)
    pack = guided(dev.collection)
    for path in sorted((data.parent / "images").iterdir())[::2]:
        Image.open(path).resize((96, 80)).save(path, "JPEG", quality=95)
    assert (workbench.audit(data, pack, model=tiny_model).images.guided == dev.mask).all()


def test_a_group_with_only_dev_images_is_named_and_fails_a_floor(data, engine, tiny_model):
    result = workbench.audit(data, guided(collect(data, engine, "home")), by="home", model=tiny_model)
    assert len(result.unaudited_groups) == result.totals.left_out / 4 == COUNT / 4 - len(result.groups)
    assert workbench.gate(result, min_worst=0).exit_code == 4


def test_new_images_count_unless_their_cluster_guided(data, engine, tiny_model, tmp_path):
    header, *lines = data.read_text().splitlines()
    early = tmp_path / "early.csv"
    early.write_text("\n".join([header, *lines[::2]]))
    by_content, by_home = (
        DevSet(engine, collect(early, engine), PACK),
        DevSet(engine, collect(early, engine, "home"), PACK),
    )
    assert workbench.audit(data, guided(by_content.collection), model=tiny_model).totals.left_out == len(
        by_content.rows
    )
    assert workbench.audit(data, guided(by_home.collection), model=tiny_model).totals.left_out == 2 * len(
        by_home.rows
    )
    early.write_text("\n".join([header, *lines[1::2]]))
    assert workbench.audit(early, guided(by_content.collection), model=tiny_model).totals.left_out == 0
    assert workbench.audit(early, guided(by_home.collection), model=tiny_model).totals.left_out == len(
        by_home.rows
    )


def test_other_clusters_owe_nothing_to_the_split(data, engine, tiny_model):
    header, *lines = data.read_text().splitlines()
    data.write_text("\n".join([header, *lines[:60]]))
    pack = guided(collect(data, engine, "home"))
    data.write_text("\n".join([header, *lines[60:]]))
    assert workbench.audit(data, pack, model=tiny_model).totals.left_out == 0


def test_edits_after_a_look_inherit_it_and_an_opened_holdout_is_mentioned(
    cli, data, engine, tiny_model, tmp_path
):
    def audit(*options):
        return json.loads(
            cli("audit", data, "--after", "pets", "--model", tiny_model, "--json", *options).out
        )

    def edit(offset):
        store.edit("pets", lambda pack: edits.set_offset(pack, "cat", offset), "by hand")

    with Store() as store:
        store.commit("pets", PACK, "first")
        store.mark_guided("pets", DevSet(engine, collect(data, engine), PACK).record)
        assert audit()["totals"]["left_out"] == 0
        edit(0.1)
        assert audit("--html", tmp_path / "page.html")["totals"]["left_out"] > 0
        edit(0.2)
        assert "opened" not in str(audit("--html", tmp_path / "page.html", "--open-holdout")["notes"])
        edit(0.3)
        assert "Holdout images were opened" in str(audit()["notes"])
