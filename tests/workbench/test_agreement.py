"""The command line, the API and the app agree on each use case that they share."""

import json
import shlex
from pathlib import Path

import pytest

import workbench
from audits.options import ModelOptions
from descriptor_store import edits
from descriptor_store.authoring.queue import pending
from descriptor_store.history import Store
from tests.descriptor_store.packs import pack_of
from tests.images import write_data
from tests.llm_server import LLMServer
from tests.workbench.tui.driver import running
from workbench.tui.app import Workbench
from workbench.tui.state.attachment import Attachment

DATA = "manifest.csv"
PACK = pack_of(cat=["fur", "whiskers"], dog=["a snout"], hen=["feathers"])
# Each front end works on a store of its own, which starts as the others do.
STORES = ("cli.sqlite", "api.sqlite", "app.sqlite")
API = {"by": "home", "store": "api.sqlite"}


@pytest.fixture(autouse=True)
def stores(private_home, tmp_path, tiny_model, monkeypatch):
    rows = [(["cat", "dog", "dog", "dog", "hen"][n % 5], ["north", "south"][n % 2]) for n in range(90)]
    monkeypatch.chdir(write_data(tmp_path, rows, ("label", "home")).parent)
    pack = edits.set_model(PACK, tiny_model)
    for path in STORES:
        with Store(path) as store:
            store.commit("p", pack, "Start")
            store.commit("p", edits.set_offset(pack, "cat", 0.01), "Raise cat")


@pytest.fixture
def run(cli):
    return lambda line: json.loads(cli(*shlex.split(line), "--store", "cli.sqlite", "--json").out)


@pytest.fixture
async def user():
    with Store("app.sqlite") as store:
        async with running(Workbench(store, "p", Attachment(DATA, ("home",)), ModelOptions())) as driver:
            yield driver


def kept(path):
    """All that a store knows of the pack."""
    with Store(path) as store:
        return [(version.message, store.load(version)) for version in store.log("p")], store.seen("p")


async def test_edits(run, user):
    run(f"worth p {DATA} --by home")  # The app has shown dev figures.
    for line in (
        "add p cat paws",
        "edit p cat paws claws",
        "edit p cat claws --weight 2",
        "rename p cat Cat",
    ):
        run(line)
    for key, text in (("a", "paws"), ("e", "claws"), ("w", "2")):
        await user.press(key)
        await user.enter(text)
    await user.press("left", "e")
    await user.enter("Cat")
    assert kept("cli.sqlite") == kept("app.sqlite")


async def test_audit(run, user):
    await user.press("4", "a", "enter")
    documents = [
        run(f"audit {DATA} --before p@1 --after p@2 --by home"),
        workbench.audit(DATA, "p@2", "p@1", **API).to_json(),
        user.workspace.audits.audit.to_json(),
    ]
    for document in documents:
        del document["next_step"]  # It names the store.
    assert documents[0] == documents[1] == documents[2]


async def test_worth(run, user):
    await user.until(lambda: user.workspace.curate.descriptors.class_figures)
    in_app = {
        place.text: worth.net
        for place, worth in user.workspace.curate.descriptors.class_figures.worth.items()
    }
    by_command = {
        w["descriptor"]: w["net"] for w in run(f"worth p {DATA} --by home")["worth"] if w["class"] == "cat"
    }
    by_call = {w.descriptor: w.net for w in workbench.worth("p", DATA, **API).worths if w.label == "cat"}
    assert in_app == by_command == by_call and len(in_app) == 2
    assert kept(STORES[0]) == kept(STORES[1]) == kept(STORES[2])


async def test_search(run, user):
    await user.press("f", "enter")
    in_app = [image.path for image in user.app.screen.query_one("#images").items]
    by_command = [hit["path"] for hit in run(f"search p cat {DATA} --by home --top 100")["hits"]]
    by_call = [hit.path for hit in workbench.search("p", "cat", DATA, top=100, **API).hits]
    assert in_app == by_command == by_call and 10 < len(in_app) < 50


async def test_tune_and_export(run, user):
    run(f"tune p {DATA} --by home --as p")
    workbench.tune("p", DATA, "p", **API)
    await user.press("T", "enter", "E", "enter")
    assert kept(STORES[0]) == kept(STORES[1]) == kept(STORES[2])
    run("export p -o cli.json")
    assert Path("cli.json").read_bytes() == Path("p.json").read_bytes()


async def test_improve(run, user):
    by_command = run(f"improve p {DATA} --by home --as p --unprotected")["audit"]
    by_call = workbench.improve("p", DATA, "p", unprotected=True, **API).audit.to_json()
    await user.press("I", "tab", "tab", "tab", "space", "enter")
    documents = [by_command, by_call, user.workspace.audits.audit.to_json()]
    for document in documents:
        del document["next_step"]  # It names the store.
    assert documents[0] == documents[1] == documents[2]
    assert kept(STORES[0]) == kept(STORES[1]) == kept(STORES[2])


async def test_suggest(run, user, monkeypatch):
    def answer(call):
        variants = [{"name": "wild form", "descriptors": ["stripes"]}]
        return {"variants": variants} if call.wants_variants else {"descriptors": ["a long tail"]}

    with LLMServer(answer) as server:
        server.serve_all(monkeypatch)
        run(f"suggest p {DATA} --by home --provider openai:m")
        workbench.suggest("p", DATA, "openai:m", **API)
        await user.press("S")
        await user.enter("openai:m")
    queues = []
    for path in STORES:
        with Store(path) as store:
            queues.append([(p.class_name, p.texts, p.effect) for p in pending(store, "p")])
    assert queues[0] == queues[1] == queues[2] != []
