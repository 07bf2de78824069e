import pytest

from audits.improve import vocabulary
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
    (words := tmp_path / "vocabulary.txt").write_text(orchard.VOCABULARY)
    monkeypatch.setattr(vocabulary, "BUILT_IN", words)


@pytest.fixture(scope="session")
def fruit(tmp_path_factory):
    return orchard.plant(tmp_path_factory.mktemp("data") / "orchard")


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    """The model that sees only colour, with a cache of its own."""
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    return orchard.colour_model()


@pytest.fixture
def store():
    with Store() as opened:
        yield opened


@pytest.fixture
def new_app(store, encoder, fruit):
    """Makes the app, by default on the fruit pack with its data."""

    def make(name="fruit", pack=orchard.PACK, data=fruit):
        if name and not store.find(name):
            store.commit(name, pack, "Import fruit.csv")
        given = Attachment(str(data), ("region",)) if data else None
        return Workbench(store, name, given, ModelOptions(encoder, "cpu"))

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
