import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from audits.holdout.dev import DevSet
from audits.improve.worth import appraise, measure_worth
from descriptor_store import edits
from descriptor_store.history import Store
from descriptor_store.pack import Pack, PackClass
from tests.images import write_data
from tests.synthetic import World


@pytest.mark.parametrize("normalize", [False, True])
def test_worth_is_what_leaving_each_out_does(normalize):
    world = World(descriptors=(3, 1, 2), noise=2)
    pack = edits.set_weight(replace(world.pack, normalize=normalize), "c0", "feature 1", 0)
    pack = edits.set_offset(edits.set_weight(pack, "c2", "feature 0", 2.5), "c3", 0.01)
    labels = [f"['c{c}', 'c4']" if n % 7 == 0 else f"c{c}" for n, c in enumerate(world.labels)]
    dev = DevSet(world.engine, world.collection(label=labels), pack)
    scored = dev.score(pack)
    worths = measure_worth(dev, scored)
    assert len(worths) == pack.descriptor_count + 5
    for worth in worths:
        if worth.descriptor is None:
            without = edits.remove_variant(pack, worth.label, worth.variant)
        else:
            without = edits.remove_descriptor(pack, worth.label, worth.descriptor, variant=worth.variant)
        figures = dev.figures(dev.score(without), scored)
        classes, groups = (
            {row.name: row.fixed - row.broken for row in rows if row.fixed != row.broken}
            for rows in (figures.classes, figures.groups)
        )
        assert (worth.own, worth.classes, worth.groups) == (classes.pop(worth.label, 0), classes, groups)
    assert any(w.own > 0 for w in worths) and any(w.others < 0 for w in worths)
    assert measure_worth(dev, scored, "C2") == [w for w in worths if w.label == "c2"]


def test_one_class_is_shown_with_the_variants_that_take_its_images():
    world = World()
    pack = edits.set_offset(world.pack, "c1", 1, variant="kind 1 of c1")
    dev = DevSet(world.engine, world.collection(), pack)
    result = appraise(dev, dev.score(pack), "c0")
    [mistake] = result.mistakes
    assert (mistake.variant, len(mistake.rows)) == ("kind 1 of c1", np.sum(world.labels[dev.rows] == 0))
    assert Counter(w.label for w in result.worths) == {"c0": 7, "c1": 1}


def test_bare_names_have_no_worth_to_measure():
    world = World()
    pack = Pack(tuple(PackClass(name) for name in world.pack.class_names))
    dev = DevSet(world.engine, world.collection(), pack)
    assert appraise(dev, dev.score(pack)).worths == []


def test_the_command_shows_text_as_text_and_marks_the_next_version(cli, tmp_path, tiny_model):
    data = write_data(tmp_path, [("hen", "[/x]"), ("fox", "b")] * 15)
    (tmp_path / "p.csv").write_text("class,descriptor\nhen,[bold]a comb\nhen,wings\nfox,a tail\n")
    options = [data, "--by", "group", "--model", tiny_model]
    assert "not in the store" in cli("worth", tmp_path / "p.csv", *options).err
    cli("import", tmp_path / "p.csv", "--as", "p")
    assert "did you mean 'hen'" in cli("worth", "p", *options, "--class", "hens", code=1).err
    assert "hen: [bold]a comb" in cli("worth", "p", *options, "--all", "--salt", "s").out
    result = json.loads(cli("worth", "p", *options, "--json").out)
    assert result["overall"]["n"] - result["overall"]["correct"] == sum(m["n"] for m in result["mistakes"])
    cli("add", "p", "fox", "red fur")
    with Store() as store:
        [record] = store.load(store.head("p")).guided_by
    assert (record.rule.salt, record.tuned) == ("s", False)
