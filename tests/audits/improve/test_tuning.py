import json
import threading
from dataclasses import replace

import numpy as np
import pytest

import workbench
from audits.engines import Engines
from audits.holdout.collector import Collector
from audits.holdout.dev import DevSet
from audits.improve.tuning import Cancelled, tune_pack
from audits.improve.tuning.fitting import SETTINGS, Objective
from audits.improve.tuning.numbers import marks
from audits.improve.tuning.protection import Protection
from audits.improve.tuning.selection import lesson_of
from audits.improve.tuning.validation import deal_folds
from audits.scoring.matrix import NEAR_TIE
from audits.study import Study
from descriptor_store import edits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history import Store
from descriptor_store.pack_json import pack_from_document, pack_to_document
from tests.synthetic import World


def awkward_objective(normalize):
    """Zero and uneven weights, an offset, a bare name, lists of labels and a class with no images."""
    world = World(descriptors=(3, 0, 2), images=300)
    pack = edits.set_weight(replace(world.pack, normalize=normalize), "c0", "feature 1", 0)
    pack = edits.set_offset(edits.set_weight(pack, "c2", "feature 0", 2.5), "c3", 0.01)
    labels = [f"['c{c % 4}', 'c2']" if n % 7 == 0 else f"c{c % 4}" for n, c in enumerate(world.labels)]
    dev = DevSet(world.engine, world.collection(label=labels), pack)
    objective = Objective(pack, lesson_of(dev, pack, False, None))
    return dev, objective.problem, objective


@pytest.mark.parametrize("normalize", [False, True])
def test_the_differentiable_form_scores_as_the_scoring_module_does(normalize):
    dev, problem, objective = awkward_objective(normalize)
    point = np.random.default_rng(0).normal(size=len(objective.start)) / 2
    shares, levels = objective.numbers(point)
    pack = problem.written(shares, levels)
    pairs = problem.pairs
    ours = problem.scores(pairs, problem.effective(shares)[0], levels) / problem.logit_scale
    theirs = dev.matrix.columns(dev.engine.prototypes(pack))[pairs.images, pairs.rows]
    assert len(ours) == len(dev.rows) * 8 and pack != problem.pack
    np.testing.assert_allclose(ours, theirs, atol=2 * NEAR_TIE)  # Rounding the pack takes up the second.
    assert pack.classes[0].variants[0].descriptors[1].weight == 0
    assert pack.classes[4] == problem.pack.classes[4]


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("setting", SETTINGS[1:], ids=lambda setting: setting.name)
def test_the_gradient_matches_finite_differences(normalize, setting):
    *_, objective = awkward_objective(normalize)
    point = np.random.default_rng(1).normal(size=len(objective.start)) / 2
    steps = 0.01 * np.eye(len(point))
    slopes = [
        (objective.loss(point + s, setting)[0] - objective.loss(point - s, setting)[0]) / 0.02 for s in steps
    ]
    np.testing.assert_allclose(objective.loss(point, setting)[1], slopes, atol=0.02, rtol=0.01)


@pytest.mark.parametrize(("classes", "normalize"), [(5, False), (5, True), (40, False)])
def test_tuning_lifts_the_holdout_and_reports_the_rounded_pack(classes, normalize):
    world = World(classes, images=1500, width=256)
    pack = replace(world.pack, normalize=normalize)
    dev = DevSet(world.engine, world.collection(), pack)
    tuning = tune_pack(dev, pack)
    right = world.right(tuning.pack)
    assert right[~dev.mask].mean() > world.right(pack)[~dev.mask].mean() + 0.05
    assert tuning.fitted.overall.correct_after == right[dev.rows].sum()
    assert tuning.expected.overall.accuracy_after == pytest.approx(right[~dev.mask].mean(), abs=0.07)
    assert tuning.pack.all_prompts() == pack.all_prompts() and tuning.pack.model == "made-up"
    [record] = tuning.pack.guided_by
    assert record.tuned and not record.unprotected and record.as_seen() == dev.record
    for variant in (variant for cls in tuning.pack.classes for variant in cls.variants):
        assert variant.offset == round(variant.offset, 4)
        assert all(0 < d.weight == round(d.weight, 2) for d in variant.descriptors)


def test_the_holdout_has_no_part_in_it_and_retuning_does_not_drift():
    world = World()
    dev = DevSet(world.engine, world.collection(), world.pack)
    first = tune_pack(dev, world.pack)
    again = tune_pack(dev, first.pack)
    assert first.changed and (again.pack, again.trials) == (first.pack, first.trials)
    world.labels[~dev.mask], world.vectors[~dev.mask] = 0, world.vectors[0]
    assert (
        tune_pack(DevSet(world.engine, world.collection(), world.pack), world.pack).pack.classes
        == first.pack.classes
    )


def test_a_class_without_dev_images_keeps_its_recall_unless_unprotected():
    changes = {False: [], True: []}
    for hidden in range(6):
        world = World(6, 1, width=256, images=900)
        is_dev = (np.arange(900) % 3 == 0) & (world.labels != hidden)
        dev = DevSet(world.engine, world.collection(split=np.where(is_dev, "dev", "test")), world.pack)
        for unprotected, found in changes.items():
            tuning = tune_pack(dev, world.pack, unprotected=unprotected)
            assert tuning.unseen == [f"c{hidden}"] and tuning.record.unprotected == unprotected
            assert {d.weight for d in tuning.pack.classes[hidden].variants[0].descriptors} == {1}
            after = dev.score(tuning.pack).winners.classes
            assert tuning.unfixed <= (0 if unprotected else (after == hidden).sum())
            assert bool(tuning.unfixed) == ("on dev unfixed" in tuning.notes[-1])
            before, after = (world.right(p)[world.labels == hidden].mean() for p in (world.pack, tuning.pack))
            found.append(after - before)
    assert min(changes[False]) > -0.1 > np.mean(changes[True])


def test_one_mislabelled_dev_image_does_not_cost_a_class_its_protection():
    changes = []
    for scarce in range(6):
        world = World(6, 1, width=256, images=900)
        is_dev = (np.arange(900) % 3 == 0) & (world.labels != scarce)
        labels = [f"c{scarce if n == is_dev.argmax() else c}" for n, c in enumerate(world.labels)]
        collection = world.collection(label=labels, split=np.where(is_dev, "dev", "test"))
        tuning = tune_pack(DevSet(world.engine, collection, world.pack), world.pack)
        before, after = (world.right(p)[world.labels == scarce].mean() for p in (world.pack, tuning.pack))
        changes.append(after - before)
    assert min(changes) > -0.1


def test_the_price_of_a_loss_spares_a_class_that_took_too_many_images(monkeypatch):
    world = World(12, images=900, width=256)
    pack = edits.set_offset(world.pack, "c0", 0.15)
    lesson = lesson_of(DevSet(world.engine, world.collection(by=()), pack), pack, False, None)

    def its_accuracy():
        return world.right(Objective(pack, lesson).fit(SETTINGS[1]).pack)[world.labels == 0].mean()

    priced = its_accuracy()
    monkeypatch.setattr("audits.improve.tuning.fitting._PRICE_OF_A_LOSS", 0)
    assert priced > its_accuracy() + 0.2


def test_retuning_keeps_the_numbers_that_a_person_set():
    world = World()
    dev = DevSet(world.engine, world.collection(), world.pack)
    pack = tune_pack(dev, edits.set_weight(world.pack, "c0", 0, 2.345)).pack
    assert pack.classes[1].variants[0].offset and pack.classes[2].variants[0].descriptors[1].weight != 1
    pack = edits.set_offset(edits.set_offset(pack, "c1", 0), "c3", 0.00123)
    pack = pack_from_document(pack_to_document(edits.set_weight(pack, "c2", 1, 1)))
    for _ in range(2):
        tuning = tune_pack(dev, pack)
        pack, (c0, c1, c2, c3, _) = tuning.pack, (cls.variants[0] for cls in tuning.pack.classes)
        assert (c0.descriptors[0].weight, c1.offset, c2.descriptors[1].weight, c3.offset) == (
            2.345,
            0,
            1,
            0.00123,
        )
        assert c0.descriptors[1].weight != 1 and "4 weights and offsets" in " ".join(tuning.notes)


def test_a_tuning_without_marks_or_an_undone_one_holds_no_number():
    world = World()
    dev = DevSet(world.engine, world.collection(), world.pack)
    first = tune_pack(dev, world.pack).pack
    unmarked = replace(first, guided_by=(replace(first.guided_by[0], fitted=b""),))
    undone = replace(world.pack, guided_by=first.guided_by)
    assert tune_pack(dev, unmarked).pack.classes == tune_pack(dev, undone).pack.classes == first.classes


@pytest.mark.parametrize("why", ["one label", "one cluster", "nothing to gain"])
def test_without_evidence_the_pack_stays_as_it_is(why):
    world = World(images=120)
    split = np.where(np.arange(120) < 60, "dev", "test")
    predicted = (
        world.engine.matrix(world.vectors.astype(np.float16))
        .top1(world.engine.prototypes(world.pack))
        .classes
    )
    columns = {
        "one label": {"label": ["c0"] * 120},
        "one cluster": {"cluster": "home", "home": split},
        "nothing to gain": {"label": [f"c{c}" for c in predicted]},
    }[why]
    tuning = tune_pack(DevSet(world.engine, world.collection(split=split, **columns), world.pack), world.pack)
    assert not tuning.changed and not tuning.record.tuned
    assert replace(tuning.pack, guided_by=()) == world.pack
    assert why == "nothing to gain" or why in " ".join(tuning.notes)


def test_folds_keep_copies_and_clusters_together_also_when_only_the_record_names_them():
    world = World()
    homes = np.arange(900) // 5
    clustered = DevSet(world.engine, world.collection(cluster="home", home=homes), world.pack)
    collection = world.collection(home=homes)
    first, last = clustered.rows[[0, -1]]
    collection.images.digests[last], collection.images.vectors[last] = (
        collection.images.digests[first],
        collection.images.vectors[first],
    )
    dev = DevSet(world.engine, collection, replace(world.pack, guided_by=(clustered.record,)))
    folds = deal_folds(dev.families, world.labels[dev.rows], world.kinds[dev.rows])
    assert set(folds) == set(range(5)) and dev.families[0] == dev.families[-1]
    assert all(len(set(folds[homes[dev.rows] == home])) == 1 for home in homes[dev.rows])


def test_progress_and_cancel():
    world, cancel, seen = World(), threading.Event(), []

    def progress(task, done, total):
        seen.append((done, total))
        if done == 2:
            cancel.set()

    with pytest.raises(Cancelled):
        tune_pack(
            DevSet(world.engine, world.collection(), world.pack), world.pack, progress=progress, cancel=cancel
        )
    assert seen == [(0, 16), (1, 16), (2, 16)]


@pytest.fixture
def stored(monkeypatch, private_home):
    world = World()
    collection = world.collection()
    monkeypatch.setattr(Study, "data", collection.data)
    for method in ("whole", "for_dev"):
        monkeypatch.setattr(Collector, method, lambda *_: collection)
    monkeypatch.setattr(Study, "engine", lambda *_: world.engine)
    monkeypatch.setattr(Engines, "of", lambda *_: world.engine)
    with Store() as store:
        store.commit("p", world.pack, "Start")
        yield store


def test_an_edit_made_while_tuning_is_kept(stored):
    def progress(task, done, total):
        if done == 1:
            stored.edit("p", lambda pack: edits.add_descriptor(pack, "c0", "stripes"), "Add")

    result = workbench.tune("p", "data", "p", progress=progress)
    saved = stored.load(result.version)
    assert result.version.number == 3 and saved.classes[1] == result.pack.classes[1]
    assert saved.classes[0].variants[0].descriptors[-1].text == "stripes"


def test_an_unrelated_pack_is_not_replaced_but_an_earlier_tuning_is(stored, cli):
    other = stored.commit("other", World(2).pack, "Start")
    with pytest.raises(WorkbenchError, match="--overwrite"):
        workbench.tune("p", "data", "other")
    assert stored.head("other") == other
    assert "other@2" in cli("tune", "p", "data", "--as", "other", "--overwrite").out
    again = json.loads(cli("tune", "p", "data", "--as", "other", "--salt", "b", "--json").out)
    assert (again["ref"], again["split"]["salt"]) == ("other@3", "b")
    assert len(stored.load(stored.head("other")).guided_by) == 2
    cli("edit", "other", "c0", "feature 0", "--weight", "7")
    assert "--overwrite" in cli("tune", "p", "data", "--as", "other", code=1).err


@pytest.mark.real
def test_on_real_photos_the_harm_to_dance_is_seen_traced_and_mended(shared_data, cli):
    data, pack = shared_data / "attire" / "manifest.csv", shared_data / "attire" / "inclusive.csv"
    harmed = workbench.audit(data, pack, pack.with_name("narrow.csv"), by="culture", controls=0)
    assert [row.name for row in harmed.classes if row.finding == "lost"] == ["dance"]
    assert "to 'Indian traditional clothing'" in cli("worth", pack, data, "--class", "dance").out

    figures, satellites = [], []
    tiles, descriptors = (
        shared_data / "eurosat/manifest.csv",
        shared_data / "descriptors/descriptors_eurosat.json",
    )
    for salt in (f"report-{number}" for number in range(8)):
        cli("tune", pack, data, "--by", "culture", "--salt", salt, "--as", salt, "--unprotected")
        audit = workbench.audit(data, salt, pack, by="culture", controls=0)
        assert audit.totals.left_out > 300
        worst = min(row.accuracy_after for row in audit.groups if row.name)
        dance = next(row.accuracy_after for row in audit.classes if row.name == "dance")
        figures.append((audit.overall.accuracy_after, worst, dance))
        tuned = workbench.tune(descriptors, tiles, salt=salt).pack
        satellites.append(workbench.audit(tiles, tuned, controls=0).overall.accuracy_after)
    assert (np.mean(figures, axis=0) >= (0.97, 0.92, 0.90)).all(), np.mean(figures, axis=0)
    assert np.mean(satellites) >= 0.58


@pytest.mark.parametrize("twist", ["a person's offset", "second in a few lists", "one image"])
def test_a_class_that_dev_cannot_speak_for_is_protected_or_the_risk_recorded(twist):
    world = World(6, 1, width=256, images=900)
    pack, is_hidden, labels = world.pack, world.labels == 2, [f"c{label}" for label in world.labels]
    is_dev = (np.arange(900) % 3 == 0) & ~is_hidden
    if twist == "a person's offset":
        pack = edits.set_offset(pack, "c2", 0.0001)
    elif twist == "one image":
        is_dev[np.flatnonzero(is_hidden)[0]] = True
    else:
        for row in np.flatnonzero(is_dev)[:3]:
            labels[row] = f'["{labels[row]}", "c2"]'
    dev = DevSet(world.engine, world.collection(label=labels, split=np.where(is_dev, "dev", "test")), pack)
    protected, risked = tune_pack(dev, pack), tune_pack(dev, pack, unprotected=True)
    start, kept, lost = (world.right(each)[is_hidden].mean() for each in (pack, protected.pack, risked.pack))
    assert protected.changed and lost < start - 0.1 and kept > start - 0.05
    assert risked.record.unprotected and "'c2'" in " ".join(risked.notes)


def test_a_second_right_label_is_no_rival():
    world = World(6, 1, width=256)
    labels = ['["c0", "c1"]' if label < 2 else f"c{label}" for label in world.labels]
    dev = DevSet(world.engine, world.collection(label=labels), world.pack)
    prototypes, listed = world.engine.prototypes(world.pack), world.labels[dev.rows] < 2
    scores = dev.matrix.columns(prototypes)[listed]
    margins = lesson_of(dev, world.pack, False, None).margins(prototypes)[listed]
    np.testing.assert_allclose(margins, 100 * (scores[:, :2].max(1) - scores[:, 2:].max(1)), atol=1e-3)


def test_retuning_holds_a_class_without_images_level_with_the_earlier_fit_unless_that_risked_it():
    world = World(6, 1, width=256, images=900)
    is_dev = (np.arange(900) % 3 == 0) & (world.labels != 2)
    dev = DevSet(world.engine, world.collection(split=np.where(is_dev, "dev", "test")), world.pack)

    def offsets(unprotected):
        """The class's, after a fit that left it 5 logits high, and after a protected refit."""
        tuned = tune_pack(dev, world.pack, unprotected=unprotected).pack
        raised = edits.set_offset(tuned, "c2", tuned.classes[2].variants[0].offset + 0.05)
        record = replace(tuned.guided_by[0], fitted=marks(raised, ()))
        lesson = lesson_of(dev, replace(raised, guided_by=(record,)), False, None)
        refitted = Protection(lesson).applied(Objective(lesson.start, lesson).fit(SETTINGS[1]).pack)
        return [pack.classes[2].variants[0].offset for pack in (raised, refitted)]

    (raised, kept), (risked, restored) = offsets(False), offsets(True)
    assert kept == pytest.approx(raised, abs=0.01) and restored < risked - 0.02


def test_a_refit_that_does_no_better_on_dev_leaves_the_earlier_one_unless_text_was_added(monkeypatch):
    world = World()
    dev = DevSet(world.engine, world.collection(), world.pack)
    first = tune_pack(dev, world.pack).pack
    monkeypatch.setattr("audits.improve.tuning.fitting._DESCENT", {"maxiter": 3})
    assert tune_pack(dev, first).pack == first
    assert tune_pack(dev, edits.add_descriptor(first, "c0", "another")).changed
