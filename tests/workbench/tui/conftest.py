import pytest

from audits.engine import Engine
from audits.models.backend import find_model
from audits.options import ModelOptions
from descriptor_store.history import Store
from tests.llm_server import LLMServer
from tests.workbench.tui import orchard
from workbench.tui.app import Workbench
from workbench.tui.kit import jobs
from workbench.tui.state.attachment import Attachment


@pytest.fixture(autouse=True)
def plain_sitting(private_home, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_AUTHOR", "ada")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jobs, "PAUSE_SECONDS", 0)


@pytest.fixture(scope="session")
def fruit(tmp_path_factory):
    return orchard.plant(tmp_path_factory.mktemp("data") / "orchard")


@pytest.fixture
def encoder(tiny_model, session_cache, tmp_path, monkeypatch):
    """The stand-in towers, with a cache of their own."""
    stand_in = orchard.ColourEncoder(find_model(tiny_model).width)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "models").symlink_to(session_cache / "models")
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Engine, "encoder", stand_in)
    return stand_in


@pytest.fixture
def store():
    with Store() as opened:
        yield opened


@pytest.fixture
def new_app(store, encoder, fruit, tiny_model):
    """Makes the app, by default on the fruit pack with its data."""

    def make(name="fruit", pack=orchard.PACK, data=fruit):
        if name and not store.find(name):
            store.commit(name, pack, "Import fruit.csv")
        given = Attachment(str(data), ("region",)) if data else None
        return Workbench(store, name, given, ModelOptions(tiny_model, "cpu"))

    return make


def green_apples(call):
    if call.kind == "openai":
        return {"descriptors": ["green skin", "smells fresh"]}
    return {"descriptors": ["green skin", "a green sheen"]}


@pytest.fixture
def llm(monkeypatch):
    with LLMServer(green_apples) as server:
        server.serve_all(monkeypatch)
        yield server
