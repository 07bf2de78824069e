import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

from audits.engine import Engine
from descriptor_store import edits, refs
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack_json import dev_record_from_document
from tests.descriptor_store.packs import DEV, audit_result, birds
from tests.studies import export

PAGE = Path(__file__).parents[3] / "docs" / "pack-format.md"
NEAR_TIE = 2e-4


def test_the_file_holds_the_engines_numbers_and_is_always_the_same(cli, store, tmp_path, tiny_model):
    engine = Engine(tiny_model)
    pack = edits.set_offset(edits.add_variant(birds(), "hen", "silkie"), "hen", 0.25, variant="silkie")
    version = store.commit("birds", pack, "Silkie", guided_by=DEV)
    model = {"name": engine.model.name, "hash": engine.model.hash}
    store.record_audit(audit_result() | {"model": model}, None, version)
    paths = [tmp_path / f"{number}.safetensors" for number in range(3)]
    for path in paths:
        cli("export", "birds", "-o", path)
    [content] = {path.read_bytes() for path in paths}
    assert str(Path(tiny_model).parent).encode() not in content
    with safe_open(paths[0], "np") as file:
        assert np.array_equal(file.get_tensor("prototypes"), engine.prototypes(pack).vectors)
        assert file.get_tensor("offsets").tolist() == [0, 0.25, 0]
        assert file.get_tensor("row_class").tolist() == [0, 0, 1]
        meta = file.metadata()
    assert (meta["model_hash"], json.loads(meta["variants"])) == (engine.model.hash, ["hen", "silkie", "owl"])
    assert [*map(dev_record_from_document, json.loads(meta["guided_by"]))] == [DEV]
    assert json.loads(meta["audit"])["verdict"] == "improved"


def test_no_other_model_stands_in_for_the_audited_one(cli, store, tmp_path, tiny_model):
    for name in ("local-dir:elsewhere", f"local-dir:{tiny_model}"):
        store.record_audit(audit_result(model=name), None, store.head("birds"))
        assert "--model" in cli("export", "birds", "-o", tmp_path / "out.safetensors", code=1).err


def test_a_tuned_pack_is_not_exported_for_another_model(tmp_path, tiny_model, shared_data):
    tuned = replace(birds(), model="ViT-B-32-quickgelu/openai", guided_by=(replace(DEV, tuned=True),))
    with pytest.raises(WorkbenchError, match="tuned for"):
        export(tuned, tmp_path / "out.safetensors", model=tiny_model)


def test_the_script_in_the_docs_gives_the_workbenchs_predictions(cli, tmp_path, shared_data):
    cli("import", shared_data / "attire" / "inclusive.csv", "--as", "attire")
    cli("edit", "attire", "dance", "stage lighting", "--weight", 0.5, "--offset", 0.01)
    cli("export", "attire", "-o", exported := tmp_path / "attire.safetensors")
    images = [str(path) for path in sorted((shared_data / "attire" / "images").iterdir())[::19]]
    script, _ = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    alone = "import sys; sys.modules.update(dict.fromkeys(['workbench', 'audits', 'descriptor_store']))\n"
    output = subprocess.check_output([sys.executable, "-c", alone + script, exported, *images], text=True)
    labels = [line.split("\t")[1] for line in output.splitlines()]

    pack, engine = refs.resolve("attire").pack, Engine()
    best = engine.matrix(engine.embed_images(images).vectors).topk(engine.prototypes(pack), 2)
    is_clear = best.scores[:, 0] - best.scores[:, 1] > NEAR_TIE
    expected = np.array(pack.class_names)[best.classes[:, 0]]
    assert is_clear.mean() > 0.9
    assert len(set(labels)) > 4
    assert np.array(labels)[is_clear].tolist() == expected[is_clear].tolist()
