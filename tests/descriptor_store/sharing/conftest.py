import json
from pathlib import Path

import pytest

from descriptor_store import refs
from descriptor_store.authoring import review
from descriptor_store.authoring.queue import pending
from descriptor_store.history import Store
from descriptor_store.pack_json import pack_hash
from tests.descriptor_store.packs import audit_result, birds, texts
from tests.llm_server import LLMServer


class Person:
    """Someone with a store of their own, in which the pack is `birds`."""

    def __init__(self, cli, path):
        self.cli, self.path = cli, path

    def run(self, command, *args, **expected):
        return self.cli(command, "birds", *args, "--store", self.path, **expected)

    def export(self, name):
        self.run("export", "-o", name)
        return Path(name)

    def take(self, file, *options, **expected):
        return self.cli("import", file, "--as", "birds", *options, "--store", self.path, **expected)

    def pack(self):
        with Store(self.path) as store:
            return refs.resolve("birds", store).pack

    def texts(self, class_name):
        return texts(self.pack(), class_name)

    def audit(self, verdict):
        after = {"name": "birds", "hash": pack_hash(self.pack())}
        with Store(self.path) as store:
            store.record_audit(audit_result(verdict) | {"after": after}, None, store.head("birds"))

    def log(self):
        return json.loads(self.run("log", "--json").out)

    def waiting(self):
        with Store(self.path) as store:
            return [(p.variant, text) for p in pending(store, "birds") for text in p.texts]

    def reject_all(self):
        with Store(self.path) as store:
            review.reject(store, "birds", pending(store, "birds"))


@pytest.fixture
def ada(cli, private_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Store(tmp_path / "ada.sqlite") as store:
        store.commit("birds", birds(), "Start")
    person = Person(cli, store.path)
    person.take(person.export("start.json"))  # Gives each descriptor an origin.
    return person


@pytest.fixture
def bob(cli, tmp_path):
    return Person(cli, tmp_path / "bob.sqlite")


@pytest.fixture
def llm(private_home, monkeypatch):
    def answer(call):
        if call.wants_variants:
            return {"variants": [{"name": "silkie", "descriptors": ["fluff", "black skin"]}]}
        return {"descriptors": ["yellow legs"]}

    with LLMServer(answer) as server:
        server.serve_all(monkeypatch)
        yield "openai:m"
