import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import ExifTags, Image

import workbench
from audits.engine import Engine
from audits.options import ModelOptions
from audits.scoring.matrix import NEAR_TIE
from descriptor_store import edits
from descriptor_store.common.errors import WorkbenchError
from tests.descriptor_store.packs import birds
from tests.models import save_model
from tests.studies import export
from tests.test_docs import blocks
from tests.workbench.tui.driver import running
from workbench.tui.app import Workbench
from workbench.tui.state.attachment import Attachment


def run_script(model, images):
    """The labels and scores of the documented script, which cannot import torch or the workbench."""
    _, script = blocks("pack-format.md", "python")
    barred = ["workbench", "audits", "descriptor_store", "torch", "open_clip", "onnx"]
    alone = f"import sys; sys.modules.update(dict.fromkeys({barred}))\n"
    output = subprocess.check_output([sys.executable, "-c", alone + script, model, *images], text=True)
    _, labels, scores = zip(*(line.split("\t") for line in output.splitlines()))
    return np.array(labels), np.array(scores, float)


def rich_pack():
    pack = edits.add_descriptor(edits.add_variant(birds(), "hen", "silkie"), "hen", "fluff", variant="silkie")
    pack = edits.set_offset(edits.set_weight(pack, "owl", 0, 3), "owl", 0.02)
    return replace(pack, normalize=True)


def awkward_images(folder):
    rng, paths = np.random.default_rng(0), []
    for number, shape in enumerate([(50, 91, 3), (77, 40, 3), (33, 32, 4), (20, 45), (64, 47, 3)]):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = [6, 1, 1, 3, 5][number]
        paths.append(str(folder / f"{number}.png"))
        Image.fromarray(rng.integers(0, 256, shape, np.uint8)).save(paths[-1], exif=exif)
    return paths


@pytest.mark.real
def test_any_batch_gets_the_engines_scores(cli, store, tmp_path, tiny_model):
    store.commit("birds", pack := rich_pack(), "Rich")
    (path := tmp_path / "birds.onnx").write_text("mine")
    command = ["export", "birds", "--model", tiny_model, "-o", path]
    assert "--force" in cli(*command, code=1).err
    cli(*command, "--force")
    content = path.read_bytes()
    cli(*command)
    assert path.read_bytes() == content
    assert not any(part.encode() in content for part in (str(Path(tiny_model).parent), "site-packages"))

    session, engine = onnxruntime.InferenceSession(path), Engine(tiny_model)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["hen", "owl"]
    prototypes = engine.prototypes(pack)
    for count in (1, 2, 37):
        pixels = np.random.default_rng(count).integers(0, 256, (count, 32, 32, 3), np.uint8)
        rows = engine.model.encode_images(pixels, engine.runtime) @ prototypes.vectors.T + prototypes.offsets
        expected = np.stack([rows[:, :2].max(axis=1), rows[:, 2]], axis=1)
        assert session.run(["scores"], {"pixels": pixels})[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("mode", ["shortest", "squash", "longest"])
def test_the_script_sees_the_pixels_that_the_workbench_does(tmp_path, mode):
    model = str(save_model(tmp_path / "model", preprocess={"resize_mode": mode}))
    export(rich_pack(), tmp_path / "birds.onnx", model=model)
    images = awkward_images(tmp_path)
    labels, scores = run_script(tmp_path / "birds.onnx", images)
    expected = workbench.classify(rich_pack(), images, model=model)
    assert labels.tolist() == [prediction.label for prediction in expected]
    assert scores == pytest.approx([prediction.score for prediction in expected], abs=NEAR_TIE)


async def test_the_app_writes_it_by_the_suffix(store, tmp_path, tiny_model):
    async with running(Workbench(store, "birds", Attachment(), ModelOptions(tiny_model, "cpu"))) as user:
        await user.press("E")
        await user.enter(str(tmp_path / "birds.onnx"))
    assert onnxruntime.InferenceSession(tmp_path / "birds.onnx").get_outputs()[0].shape == ["images", 2]


def test_what_is_missing_is_named(tmp_path, made_up, tiny_model, monkeypatch):
    with pytest.raises(WorkbenchError, match="image_module"):
        export(birds(), tmp_path / "a.onnx", model=made_up)
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(WorkbenchError, match=r"descriptor-workbench\[onnx\]"):
        export(birds(), tmp_path / "a.onnx", model=tiny_model)
    assert not (tmp_path / "a.onnx").exists()


@pytest.mark.real
def test_the_script_gives_the_audited_predictions(tmp_path, shared_data):
    pack = workbench.load_pack(shared_data / "attire" / "inclusive.csv")
    pack = edits.set_offset(edits.set_weight(pack, "dance", 0, 0.5), "dance", 0.01)
    export(pack, tmp_path / "attire.onnx")
    images = [str(path) for path in sorted((shared_data / "attire" / "images").iterdir())[::11]]
    labels, scores = run_script(tmp_path / "attire.onnx", images)

    engine = Engine()
    best = engine.matrix(engine.embed_images(images).vectors).topk(engine.prototypes(pack), 2)
    is_clear = best.scores[:, 0] - best.scores[:, 1] > NEAR_TIE
    expected = np.array(pack.class_names)[best.classes[:, 0]]
    assert is_clear.mean() > 0.9 and len(set(labels)) > 4
    assert labels[is_clear].tolist() == expected[is_clear].tolist()
    assert scores == pytest.approx(best.scores[:, 0], abs=NEAR_TIE)
