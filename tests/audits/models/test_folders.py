"""Model folders as people put them together."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from audits.engine import Engine
from audits.models.backend import find_model
from descriptor_store.common.errors import WorkbenchError


@pytest.fixture
def weights(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model") / "open_clip_model.safetensors"


def test_a_training_checkpoint_loads_if_it_is_the_only_one(weights, tiny_model):
    folder = weights.parent
    torch.save({"epoch": 32, "state_dict": load_file(weights)}, folder / "epoch_32.pt")
    weights.unlink()
    ours, theirs = (Engine(str(path), device="cpu").embed_prompts(["hen"]) for path in (folder, tiny_model))
    assert ours == pytest.approx(theirs, abs=1e-5)
    shutil.copy(folder / "epoch_32.pt", folder / "epoch_1.pt")
    with pytest.raises(WorkbenchError, match=r"epoch_1\.pt and epoch_32\.pt may each be"):
        find_model(folder)


def test_weights_like_openais_need_their_activation_stated(weights):
    def set_activation(**stated):
        config = json.loads(config_file.read_text())
        config["model_cfg"].pop("quick_gelu", None)
        config["model_cfg"] |= stated
        config_file.write_text(json.dumps(config))

    config_file = weights.with_name("open_clip_config.json")
    set_activation()
    find_model(weights.parent)
    state = {key: value.clone() for key, value in load_file(weights).items()}
    save_file(state | {"text_projection": state["text_projection"].half().float()}, weights)
    with pytest.raises(WorkbenchError, match='"quick_gelu": true'):
        find_model(weights.parent)
    for stated in (True, False):
        set_activation(quick_gelu=stated)
        assert find_model(weights.parent).checkpoint.config["quick_gelu"] is stated
