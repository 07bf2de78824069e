import pytest

from audits.engine import Engine
from audits.models.encoder import Encoder


@pytest.fixture
def cold_cache(tmp_path, monkeypatch, session_cache, tiny_model):
    """An empty cache but for the tiny model's facts, which take a second to gather."""
    from audits.models.backend import find_model

    find_model(tiny_model)
    cache = tmp_path / "cache"
    cache.mkdir()
    (cache / "models").symlink_to(session_cache / "models")
    monkeypatch.setenv("WORKBENCH_CACHE", str(cache))
    return cache


@pytest.fixture
def engine(tiny_model):
    return Engine(tiny_model, device="cpu")


@pytest.fixture
def encoded_work(monkeypatch):
    """What reaches the model: the size of each batch of images, and every prompt."""
    work = {"images": [], "prompts": []}
    images, prompts = Encoder.encode_images, Encoder.encode_prompts

    def encode_images(self, pixels):
        work["images"].append(len(pixels))
        return images(self, pixels)

    def encode_prompts(self, texts, tokens):
        work["prompts"] += texts
        return prompts(self, texts, tokens)

    monkeypatch.setattr(Encoder, "encode_images", encode_images)
    monkeypatch.setattr(Encoder, "encode_prompts", encode_prompts)
    return work
