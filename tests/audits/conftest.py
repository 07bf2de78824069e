import pytest

from audits.engine import Engine
from audits.models.backend import find_model
from tests.synthetic import MadeUpModel


@pytest.fixture
def cold_cache(tmp_path, monkeypatch, session_cache, tiny_model):
    """An empty cache but for the tiny model's facts, which take a second to gather."""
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
def made_up():
    return MadeUpModel()
