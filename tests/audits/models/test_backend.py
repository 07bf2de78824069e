"""A model that is given as an object works wherever a name does."""

import pytest
from safetensors import safe_open

import workbench
from audits.engine import Engine
from audits.holdout.dev import DevSet
from audits.improve.tuning.selection import tune_pack
from audits.models.tokenizer import tokenizer_for
from audits.options import ModelOptions
from audits.study import Study
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Pack, PackClass
from descriptor_store.tokens import overlong_count
from tests.images import write_data
from tests.synthetic import World

PACK = Pack((PackClass("cat"), PackClass("dog")))


def test_an_audit_names_the_model_and_feeds_it(made_up, tmp_path):
    audit = workbench.audit(write_data(tmp_path, [("cat", ""), ("dog", "")]), PACK, model=made_up)
    assert (audit.model.name, audit.model.hash, made_up.image_batches) == ("made-up", made_up.hash, [2])


def test_an_export_holds_its_prototypes(made_up, store, tmp_path):
    Study(store, running=ModelOptions(made_up)).export("birds", tmp_path / "birds.safetensors")
    with safe_open(tmp_path / "birds.safetensors", "np") as file:
        assert (file.metadata()["model"], file.get_tensor("prototypes").shape[1]) == (
            "made-up",
            made_up.width,
        )


def test_its_context_limits_prompts(made_up):
    made_up.context = 4
    assert [overlong_count(text, tokenizer_for(made_up)) for text in ("a cat", "a big cat")] == [None, 5]
    with pytest.raises(WorkbenchError, match="reads only 4"):
        Engine(made_up).embed_prompts(["a big cat"])


def test_half_a_model_is_refused(made_up):
    del made_up.hash
    with pytest.raises(WorkbenchError, match="neither a name nor"):
        Engine(made_up).embed_prompts(["cat"])


def test_tuning_works_in_the_models_logits():
    def tuned(logit_scale):
        world = World()
        world.engine.model.logit_scale = logit_scale
        return tune_pack(DevSet(world.engine, world.collection(), world.pack), world.pack).pack

    assert tuned(100) == tuned(100) != tuned(50)
