import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from audits.engine import Engine
from audits.images.decode import fit
from audits.models import transformer
from audits.models.backend import find_model
from audits.models.loading import _known_name
from audits.models.open_clip import open_clip_arguments
from audits.models.tokenizer import tokenizer_for
from audits.models.towers import ImageTower, TextTower
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.formats import read_pack
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from descriptor_store.tokens import overlong_count
from tests.images import picture
from tests.models import TINY, save_model

PROMPTS = [
    "hen",
    "hen, which has a small head",
    "hen, which has a small head!",
    "Hen, which can fly",
    "着物 🎎",
]
PROMPTS += [f"thing {number}, which has {'very ' * number}long legs" for number in range(0, 60, 6)]
THEIR_TOKENIZER = open_clip.get_tokenizer("ViT-B-32")
PICTURES = [picture(0, (300, 260)), picture(1, (64, 64)), picture(2, (90, 400))]


def encode_images(engine, pictures):
    pixels = np.stack([fit(image, engine.model.preprocessing) for image in pictures])
    return engine.model.encode_images(pixels, engine.runtime)


def encode_text(engine, prompts):
    return engine.model.encode_text(prompts, [*map(engine.model.tokenize, prompts)], engine.runtime)


def agreement(engine, architecture, tag=None, prompts=PROMPTS):
    """The least cosine between our embeddings and those of open_clip's own model and transform."""
    plain, transform = open_clip.create_model_from_pretrained(architecture, tag)
    with torch.inference_mode():
        images = plain.eval().encode_image(torch.stack([*map(transform, PICTURES)]), normalize=True)
        texts = plain.encode_text(open_clip.get_tokenizer(architecture)(prompts), normalize=True)
    our_images = encode_images(engine, PICTURES)
    our_texts = encode_text(engine, prompts)
    return min((our_images * images.numpy()).sum(axis=1).min(), (our_texts * texts.numpy()).sum(axis=1).min())


@pytest.mark.real
@pytest.mark.parametrize("name", ["ViT-B-32", "ViT-B-16", "ViT-L-14"])
def test_openai_models_match_open_clip(name):
    engine = Engine(name, device="cpu")
    assert ImageTower.serves(engine.model.checkpoint.config) and TextTower.serves(
        engine.model.checkpoint.config
    )
    assert agreement(engine, f"{name}-quickgelu", "openai", PROMPTS[:6]) > 0.99999
    assert engine.model.logit_scale == pytest.approx(100, rel=1e-3)


def changed(tower=None, **settings):
    return TINY | ({tower: TINY[tower] | settings} if tower else settings)


@pytest.mark.parametrize(
    ("config", "fast"),
    [
        (changed(quick_gelu=False), (True, True)),
        (changed(custom_text=True), (True, True)),
        (changed("vision_cfg", image_size=36, mlp_ratio=2.5), (True, True)),
        (changed("vision_cfg", pool_type="avg", ls_init_value=0.5), (False, True)),
        (changed("vision_cfg", layers=[1, 1, 1, 1], width=8, patch_size=None), (False, True)),
        (changed("text_cfg", no_causal_mask=True, pool_type="last"), (True, False)),
    ],
)
def test_other_architectures_match_open_clip(tmp_path, config, fast):
    preprocess = {"mean": [0.5] * 3, "std": [0.5] * 3, "resize_mode": "squash", "interpolation": "bilinear"}
    folder = save_model(tmp_path / "model", config, preprocess=preprocess)
    assert (ImageTower.serves(config), TextTower.serves(config)) == fast
    assert agreement(Engine(str(folder), device="cpu"), f"local-dir:{folder}") > 0.99999


@pytest.mark.parametrize("onednn", [False, True])
def test_both_kinds_of_product_match_open_clip(tiny_model, monkeypatch, onednn):
    if onednn and torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("oneDNN is used on x86 only")
    assert not onednn or transformer._has_onednn(torch.float32)
    monkeypatch.setattr(transformer, "prefers_onednn", lambda: onednn)
    monkeypatch.setattr(transformer, "_FEW_ROWS", 0)
    monkeypatch.setattr(transformer, "_has_onednn", lambda _: onednn)
    assert agreement(Engine(tiny_model, device="cpu"), f"local-dir:{tiny_model}") > 0.99999


def test_onednn_is_left_out_when_torch_changes_its_private_calls(tiny_model, monkeypatch):
    monkeypatch.setattr(transformer, "prefers_onednn", lambda: True)
    monkeypatch.setattr(transformer, "_has_onednn", transformer._has_onednn.__wrapped__)
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert agreement(Engine(tiny_model, device="cpu"), f"local-dir:{tiny_model}") > 0.99999


def test_the_logit_scale_is_that_of_the_weights(tiny_model, tmp_path):
    weights = shutil.copytree(tiny_model, tmp_path / "model") / "open_clip_model.safetensors"
    state = {key: value.clone() for key, value in load_file(weights).items()}
    save_file(state | {"logit_scale": torch.tensor(42.0).log()}, weights)
    assert find_model(weights.parent).logit_scale == pytest.approx(42)


def test_an_edit_encodes_alike_once_the_weights_are_packed(engine):
    first, second = (encode_text(engine, ["hen"]) for _ in range(2))
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_a_batch_in_two_lanes_gives_the_same_and_leaves_torch_its_threads(engine):
    prompts = [f"hen {number}" for number in range(70)]
    found, threads = [], torch.get_num_threads()
    for count in (1, 2):
        torch.set_num_threads(count)
        texts = encode_text(engine, prompts)
        found.append(np.concatenate([texts, encode_images(engine, map(picture, range(9)))]))
    with ThreadPoolExecutor(1) as other:
        assert (torch.get_num_threads(), other.submit(torch.get_num_threads).result()) == (2, 2)
    torch.set_num_threads(threads)
    np.testing.assert_allclose(*found, atol=1e-5)


@pytest.mark.parametrize("config", [TINY, changed("vision_cfg", pool_type="avg")])
def test_float16_on_a_cpu_rounds_but_multiplies_in_float32(tmp_path, config):
    folder = str(save_model(tmp_path / "model", config))
    half, full = (Engine(folder, device="cpu", precision=precision) for precision in ("fp16", "fp32"))
    assert 1e-5 < np.abs(encode_images(half, PICTURES) - encode_images(full, PICTURES)).max() < 2e-3
    tower = transformer.Weights({}, torch.device("cpu"), torch.float16)
    product = transformer.Linear(torch.tensor([[2049.0]]), torch.zeros(1), tower)(torch.tensor([[2049.0]]))
    assert (product.item(), product.dtype) == (2048**2, torch.float32)


def test_bfloat16_is_close_but_not_the_same(tiny_model):
    assert (
        0.999
        < agreement(Engine(tiny_model, device="cpu", precision="bf16"), f"local-dir:{tiny_model}")
        < 0.999999
    )


@pytest.mark.gpu
def test_float16_on_cuda_matches_open_clip(tmp_path):
    folder = save_model(tmp_path / "model", open_clip.get_model_config("ViT-B-32-quickgelu"))
    assert agreement(Engine(str(folder), device="cuda"), f"local-dir:{folder}") > 0.999


def test_a_pytorch_checkpoint_loads(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    weights = folder / "open_clip_model.safetensors"
    torch.save({f"module.{key}": value for key, value in load_file(weights).items()}, folder / "model.pth")
    weights.unlink()
    assert agreement(Engine(str(folder), device="cpu"), f"local-dir:{tiny_model}") > 0.99999


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_an_images_bits_do_not_depend_on_its_batch(tmp_path, precision, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)  # Several threads may divide a small product in several ways.
    if not transformer._has_onednn(torch.bfloat16 if precision == "bf16" else torch.float32):
        pytest.skip("holds only with oneDNN")
    folder = save_model(tmp_path / "model", changed("vision_cfg", width=512, head_width=64))
    engine, pictures = Engine(str(folder), device="cpu", precision=precision), [*map(picture, range(20))]
    together = encode_images(engine, pictures)
    parts = [encode_images(engine, pictures[a:b][::-1])[::-1] for a, b in [(0, 1), (1, 3), (3, 20)]]
    np.testing.assert_array_equal(np.concatenate(parts), together)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("ViT-B/32", ("ViT-B-32-quickgelu", "openai")),
        ("vit-b-32:openai", ("ViT-B-32-quickgelu", "openai")),
        ("ViT-L/14@336px", ("ViT-L-14-336-quickgelu", "openai")),
        ("ViT-B-32/laion400m_e32", ("ViT-B-32-quickgelu", "laion400m_e32")),
        ("ViT-B-32/laion2b_s34b_b79k", ("ViT-B-32", "laion2b_s34b_b79k")),
    ],
)
def test_names_get_the_activation_of_their_weights(name, wanted):
    assert _known_name(name) == wanted == open_clip_arguments("/".join(wanted))


@pytest.mark.parametrize(
    ("name", "hint"), [("ViT-B-33", "did you mean 'ViT-B-32"), ("ViT-B-32/x", "ViT-B-32/openai")]
)
def test_unknown_names_get_known_ones(name, hint):
    with pytest.raises(WorkbenchError, match=hint):
        find_model(name)


@pytest.mark.parametrize("damage", ["missing", "cut", "incomplete", "nan"])
def test_bad_weights_are_an_error(tiny_model, tmp_path, damage):
    weights = shutil.copytree(tiny_model, tmp_path / "model") / "open_clip_model.safetensors"
    state = {key: value.clone() for key, value in load_file(weights).items()}
    if damage == "missing":
        weights.unlink()
    elif damage == "cut":
        weights.write_bytes(weights.read_bytes()[:-100])
    elif damage == "incomplete":
        save_file({key: value for key, value in state.items() if key != "ln_final.bias"}, weights)
    else:
        save_file(state | {"ln_final.bias": state["ln_final.bias"] * torch.nan}, weights)
    with pytest.raises(WorkbenchError, match=str(weights.parent)):
        Engine(str(weights.parent)).embed_prompts(["hen"])


def test_an_overlong_prompt_names_its_descriptor(engine):
    def pack(words):
        return Pack((PackClass("hen", (Variant(descriptors=(Descriptor(" ".join(["red"] * words)),)),)),))

    assert len(engine.prototypes(pack(71))) == 1
    with pytest.raises(WorkbenchError, match=r"descriptor 'red red .* of 'hen' makes a prompt of 78 tokens"):
        engine.prototypes(pack(72))
    assert [overlong_count(pack(n).all_prompts()[-1], tokenizer_for()) for n in (71, 72)] == [None, 78]


def test_text_after_a_literal_end_mark_is_read(engine):
    ids = engine.model.tokenize("hen <end_of_text> red &lt;END_OF_TEXT&gt;")
    assert ids.count(ids[-1]) == 1


@settings(max_examples=300)
@given(st.text(max_size=40) | st.text("aeilnrst' .,!&;#-1é着Σ\n", max_size=60))
@example("It's a HEN&amp;s cafÃ© aaaaaaa !!!!! 1080p ﬁsh “x”")
def test_tokens_are_open_clips(tiny_model, text):
    assert find_model(tiny_model).tokenize(text) == THEIR_TOKENIZER.encode(text, add_special_tokens=True)


@pytest.mark.real
def test_tokens_of_the_papers_descriptors_are_open_clips(engine, shared_data):
    for prompt in read_pack(shared_data / "descriptors/descriptors_imagenet.json").all_prompts():
        assert engine.model.tokenize(prompt) == THEIR_TOKENIZER.encode(prompt, add_special_tokens=True)
