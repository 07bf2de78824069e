import json
import os

import numpy as np
import open_clip
import pytest

from audits.models.devices import Runtime
from audits.models.encoder import Encoder
from audits.models.fallbacks import FallbackWarning, note_once
from audits.scoring.matrix import ImageMatrix
from audits.scoring.torch_backend import DeviceImages
from tests.models import TINY
from workbench import device_report
from workbench.doctor import examine


def test_every_key_variable_is_reported_but_no_key(store, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "sk-secret")
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    [providers] = [fact.detail for fact in examine(store) if fact.topic == "providers"]
    assert providers.split("; ") == [
        "openai: OPENAI_API_KEY is not set",
        "anthropic: ANTHROPIC_API_KEY is not set, ANTHROPIC_AUTH_TOKEN is set",
        "local: needs no key, WORKBENCH_LOCAL_KEY is not set",
    ]


@pytest.fixture
def bench(cli, monkeypatch):
    """Runs a brief `doctor --bench`, and gives its facts."""
    monkeypatch.setattr(device_report, "_SECONDS_A_TIMING", 0)
    monkeypatch.setattr(device_report, "_MOST_FILES", 40)
    monkeypatch.setattr(device_report, "_SCORED_ON_CPU", 3000)
    return lambda *options, code=0: json.loads(cli("doctor", "--bench", "--json", *options, code=code).out)


def failed(facts):
    return [topic for topic, fact in facts.items() if not fact["ok"]]


def test_the_bench_needs_no_model_and_leaves_nothing(bench, monkeypatch, tmp_path):
    monkeypatch.setattr(open_clip, "get_model_config", lambda _: dict(TINY))
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    facts = bench("--device", "cpu")
    assert [*facts][3:] == ["model", "images", "text", "decoding", "embedding", "scoring", "fallbacks"]
    assert (failed(facts), facts["fallbacks"]["detail"]) == ([], "none")
    assert "random weights" in facts["model"]["detail"]
    assert (os.environ["WORKBENCH_CACHE"], [*tmp_path.iterdir()]) == (str(tmp_path / "cache"), [])


@pytest.mark.parametrize(
    ("owner", "method", "spoil", "topics"),
    [
        (Encoder, "encode_images", lambda vectors: np.roll(vectors, 1, axis=0), ["images", "embedding"]),
        (Encoder, "encode_text", lambda vectors: vectors + np.float32(0.01), ["text"]),
        (ImageMatrix, "top1", lambda best: best._replace(rows=best.rows[::-1]), ["scoring"]),
        (ImageMatrix, "topk", lambda best: best._replace(scores=best.scores * np.nan), ["scoring"]),
    ],
)
def test_a_wrong_result_fails_its_check(bench, tiny_model, monkeypatch, owner, method, spoil, topics):
    right = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: spoil(right(*arguments)))
    assert failed(bench("--model", tiny_model, "--device", "cpu", code=1)) == topics


def test_the_report_shows_errors_and_fallbacks_but_no_path_or_name(bench, cli, tiny_model, monkeypatch):
    def fail(*_):
        note_once("no compiler for ada in C:\\Users\\Ada Byron\\cc.exe today")
        raise OSError("cannot open '/home/ada/my secrets/x.so'")

    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.setattr(ImageMatrix, "top1", fail)
    out = cli("doctor", "--bench", "--model", tiny_model, "--device", "cpu", code=1).out
    assert out.splitlines()[-2:] == [
        "scoring   PROBLEM: cannot open [path]",
        "fallbacks no compiler for [user] in [path] today",
    ]
    assert "tiny-model" not in out


def test_a_model_that_left_the_device_is_a_failure(bench, tiny_model, monkeypatch):
    def load_text(encoder, device, load=Encoder._text_tower):
        if device != "cpu":
            raise RuntimeError("MPS backend out of memory")
        return load(encoder, device)

    monkeypatch.setattr("audits.engine.choose_runtime", lambda *_: Runtime("mps", "fp32"))
    monkeypatch.setattr(Runtime, "scoring_device", None)
    monkeypatch.setattr(Encoder, "_text_tower", load_text)
    assert failed(bench("--model", tiny_model, code=1)) == ["fallbacks"]


@pytest.mark.gpu
def test_the_bench_passes_on_cuda(cli):
    assert "fallbacks none" in cli("doctor", "--bench", "--device", "cuda", "--decoder", "mixed").out


def test_scoring_that_left_the_device_is_a_failure(store, monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA error: an illegal memory access")

    monkeypatch.setattr(Runtime, "scoring_device", "cpu")
    monkeypatch.setattr(DeviceImages, "send", fail)
    with pytest.warns(FallbackWarning, match="illegal"):
        [kernel] = [fact for fact in examine(store) if fact.topic == "kernel"]
    assert not kernel.ok and "NumPy" in kernel.detail
