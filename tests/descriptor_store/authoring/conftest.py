import pytest

from descriptor_store.history import Store
from tests.llm_server import LLMServer


@pytest.fixture(autouse=True)
def server(private_home, monkeypatch):
    """Every kind of provider points at this server, in every test here."""
    with LLMServer() as running:
        running.serve_all(monkeypatch)
        yield running


@pytest.fixture
def store(private_home):
    with Store() as opened:
        yield opened


def latest(store, name="p"):
    return store.load(store.head(name))


def texts(store, class_name, variant=None, name="p"):
    pack = latest(store, name)
    cls = pack.classes[pack.class_index(class_name)]
    return [descriptor.text for descriptor in cls.variants[cls.variant_index(variant)].descriptors]


def say(*descriptors):
    return {"descriptors": list(descriptors)}
