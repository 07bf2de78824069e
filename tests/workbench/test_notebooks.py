"""Every result of the Python API has a frame, a short `repr` and a chart."""

import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from fairlearn.metrics import MetricFrame
from sklearn.metrics import accuracy_score

import workbench
from descriptor_store import edits
from descriptor_store.common.results import Result
from descriptor_store.history import Store
from tests.descriptor_store.packs import pack_of
from tests.images import write_data
from tests.llm_server import LLMServer
from tests.synthetic import MadeUpModel

TAG = "<script>x</script>"
DATA = "manifest.csv"
PACK = pack_of(**{"cat": ["fur", TAG], TAG: ["a snout"], "None": ["feathers"]})
EDITED = edits.set_offset(PACK, "cat", 0.2)
CALLS = {
    "audit": lambda m: workbench.audit(DATA, EDITED, PACK, by="country", model=m),
    "check": lambda m: workbench.check(DATA, PACK, by=["country", "label"]),
    "classify": lambda m: workbench.classify(PACK, DATA, top=2, model=m),
    "compare": lambda m: workbench.compare(DATA, [PACK, EDITED], by="country", model=m),
    "compare_models": lambda m: workbench.compare_models(DATA, PACK, [m]),
    "embed": lambda m: workbench.embed(DATA, model=m),
    "explain": lambda m: workbench.explain(PACK, "images/0.png", rival=TAG, model=m),
    "expand": lambda m: workbench.expand("p", "local:small", ["cat"]),
    "export": lambda m: workbench.export("p", "p.json"),
    "generate": lambda m: workbench.generate("p", "local:small", ["cat"]),
    "merge": lambda m: workbench.merge(
        sheet("fur"), sheet("fur", "paws"), sheet("ears", "fur"), "merged.csv"
    ),
    "flips": lambda m: workbench.flips(DATA, EDITED, PACK, by="country", model=m),
    "gate": lambda m: workbench.gate(CALLS["audit"](m), min_class=1),
    "improve": lambda m: workbench.improve("p", DATA, "better", model=m),
    "load_pack": lambda m: workbench.load_pack("p"),
    "search": lambda m: workbench.search(PACK, "cat", DATA, model=m),
    "slices": lambda m: workbench.slices(PACK, DATA, model=m),
    "suggest": lambda m: workbench.suggest("p", DATA, "local:small", cells=1, model=m),
    "tune": lambda m: workbench.tune(PACK, DATA, by="country", model=m),
    "worth": lambda m: workbench.worth(PACK, DATA, by="country", model=m),
}


@pytest.fixture
def model(tmp_path, monkeypatch):
    rows = [(["CAT", TAG, "None"][n % 3], ["NA", "Peru", TAG, ""][n % 4], n % 2) for n in range(180)]
    monkeypatch.chdir(write_data(tmp_path, rows, ("label", "country", "status")).parent)
    with Store() as store:
        store.commit("p", PACK, "Start")
    return MadeUpModel()


def sheet(*texts):
    path = Path(f"{'-'.join(texts)}.csv")
    path.write_text("class,descriptor\n" + "".join(f"cat,{text}\n" for text in texts))
    return path


def answer(call):
    if call.wants_variants:
        return {"variants": [{"name": "regional form", "descriptors": ["bright paint", "a woven pattern"]}]}
    return {"descriptors": ["a plain outline"]}


@pytest.mark.parametrize("name", CALLS)
def test_a_result_shows_itself(model, monkeypatch, name):
    with LLMServer(answer) as server:
        server.serve_all(monkeypatch)
        result = CALLS[name](model)
    frame, html = result.to_frame(), result._repr_html_()
    assert len(frame) and len(frame.columns) > 1
    assert len(repr(result)) < 350 and " object at " not in repr(result)
    assert "<script" not in html and ("<pre" in html or "<table" in html)
    if name in ("audit", "compare", "flips", "load_pack"):
        assert "&lt;script&gt;" in html and ".png" not in html
    assert isinstance(result, list) == (name in ("classify", "compare_models"))


def test_every_function_returns_such_a_result():
    plain = {"report", "image_frame", "image_vectors", "class_scores"}  # text, frames and arrays
    functions = {name for name in workbench.__all__ if name.islower()} - plain
    assert functions == set(CALLS)
    assert all(issubclass(getattr(workbench, f).__annotations__["return"], Result) for f in functions)


def test_an_audits_frame_is_its_json(model):
    audit = CALLS["audit"](model)
    document, frame = audit.to_json(), audit.to_frame()
    rows = [document["overall"], *document["groups"], *document["classes"], *document["cells"]]
    assert frame.astype(object).where(frame.notna(), None).to_dict("records") == rows
    assert {"NA", "None"} <= set(frame.name)


def test_fairlearn_gets_our_figures_from_the_frame_of_images(model, tmp_path):
    guided = replace(EDITED, guided_by=workbench.tune(PACK, DATA, model=model).pack.guided_by)
    (tmp_path / "images/1.png").unlink()
    audit = workbench.audit(DATA, guided, PACK, by=["country", "status"], model=model)
    images = workbench.image_frame(pickle.loads(pickle.dumps(audit)))
    assert set(images.status) == {"audited", "dev", "skipped"} and set(images.status_group) == {"0", "1"}
    audited = images[images.status == "audited"]
    assert audited.right_after.sum() == audit.overall.correct_after
    grouped = audited.dropna(subset="country")
    for side in ("before", "after"):
        theirs = MetricFrame(
            metrics=accuracy_score,
            y_true=grouped.label,
            y_pred=grouped[side],
            sensitive_features=grouped.country,
        )
        ours = {r.name: getattr(r, f"accuracy_{side}") for r in audit.named_groups if r.by == "country"}
        assert theirs.by_group.to_dict() == pytest.approx(ours) and "NA" in ours
        assert theirs.difference() == pytest.approx(getattr(audit.gaps[0], side).gap)


def test_pandas_waits_for_a_frame():
    script = (
        "import sys, workbench.api as api; pack = api.Pack(); repr(pack); assert 'pandas' not in sys.modules;"
        "assert 'descriptor' in pack.to_frame()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
