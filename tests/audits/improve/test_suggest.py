import json
import threading

import numpy as np
import pytest

import workbench
from audits.holdout.dev import DevSet
from audits.improve.suggest import suggest_edits, weak_cells
from descriptor_store import edits
from descriptor_store.authoring.proposal import apply
from descriptor_store.authoring.queue import pending
from descriptor_store.authoring.review import accept
from descriptor_store.history import Store
from descriptor_store.providers import parse_provider
from tests.images import write_data
from tests.llm_server import Http, LLMServer
from tests.synthetic import World


@pytest.fixture(autouse=True)
def server(private_home, monkeypatch):
    def script(call):
        if call.wants_variants:
            return {
                "variants": [{"name": "kind 1 of c0", "descriptors": ["feature 0", "feature 1", "feature 2"]}]
            }
        return {"descriptors": ["a blur", "a haze"]}

    with LLMServer(script) as running:
        running.serve_all(monkeypatch)
        yield running


@pytest.fixture
def narrow(private_home):
    """A stored pack in which c0 lacks the variant for its second kind."""
    world = World(seed=3, width=512)
    pack = edits.remove_variant(world.pack, "c0", "kind 1 of c0")
    secrets = [f"secret-{n}" for n in range(len(world.labels))]
    with Store() as store:
        store.commit("p", pack, "Start")
        yield world, store, pack, DevSet(world.engine, world.collection(owner=secrets), pack)


def test_the_missing_variant_is_asked_for_measured_and_ranked_first(narrow, server):
    world, store, pack, dev = narrow
    result = suggest_edits(store, "p", dev, [parse_provider("local:m")], cells=1, only="c0")
    [cell] = result.cells
    members = dev.mask & (world.labels == 0) & (world.kinds == 1)
    assert (cell.group, cell.n, cell.right) == ("1", members.sum(), world.right(pack)[members].sum())

    proposals = result.queued.proposals
    assert proposals == pending(store, "p") and proposals[0].variant == "kind 1 of c0"
    assert {p.class_name for p in proposals} == {"c0", cell.rivals[0].label}
    for proposal in proposals:
        was, now = world.right(pack)[dev.rows], world.right(apply(pack, proposal))[dev.rows]
        assert proposal.effect.gain == pytest.approx(100 * np.mean(now & ~was))
        assert proposal.effect.harm == pytest.approx(100 * np.mean(was & ~now))
    nets = [p.effect.gain - p.effect.harm for p in proposals]
    assert nets == sorted(nets, reverse=True) and nets[0] > 0
    assert store.load(accept(store, "p", proposals[:1])).guided_by == (dev.record,)

    sent = json.dumps([call.body for call in server.calls])
    assert len(server.calls) == 3 and "kind: 1" in sent and "feature 2" in sent
    assert not any(private in sent for private in ("photo-", ".jpg", "secret", "made-up", "image_url"))

    server.script = lambda call: {"variants": []} if call.wants_variants else {"descriptors": ["a fog"]}
    suggest_edits(store, "p", dev, [parse_provider("local:m")], cells=1)
    assert {p.effect.version for p in pending(store, "p")} == {2}


def test_cells_come_from_dev_alone_and_the_worst_first(narrow):
    world, _, pack, dev = narrow
    cells = weak_cells(dev, dev.score(pack), 3)
    assert cells[0].right / cells[0].n <= cells[-1].right / cells[-1].n
    world.vectors[~dev.mask] = world.vectors[0]
    again = DevSet(world.engine, world.collection(), pack)
    assert weak_cells(again, again.score(pack), 3) == cells


def test_a_cancel_while_scoring_keeps_the_proposals_and_a_rerun_pays_nothing(narrow, server):
    _, store, _, dev = narrow
    cancel, providers = threading.Event(), [parse_provider("local:m")]

    def progress(task, done, total):
        if task.startswith("Scoring"):
            cancel.set()

    stopped = suggest_edits(store, "p", dev, providers, only="c0", progress=progress, cancel=cancel)
    assert stopped.run.cancelled
    assert sum(p.effect is not None for p in stopped.queued.proposals) == 1 < len(stopped.queued.proposals)
    assert all(p.dev_record for p in stopped.queued.proposals)
    calls = len(server.calls)
    again = suggest_edits(store, "p", dev, providers, only="c0")
    assert (len(server.calls), again.queued.new) == (calls, 0)
    assert all(p.effect for p in again.queued.proposals)


def test_the_command_survives_overlong_text_and_a_failing_provider(cli, server, tmp_path, tiny_model):
    data = write_data(tmp_path, [("hen", "a"), ("fox", "b")] * 15)
    (tmp_path / "p.csv").write_text("class,descriptor\nhen,a comb\nfox,a tail\n")
    cli("import", tmp_path / "p.csv", "--as", "p")
    overlong = "x7" * 45
    server.script = lambda call: (
        Http(400, {"error": "no"}) if call.wants_variants else {"descriptors": ["[/x] spots", overlong]}
    )
    run = cli("suggest", "p", data, "--provider", "local:m", "--model", tiny_model, "--by", "group", code=1)
    assert "Weakest on dev" in run.out and "[/x] spots" in run.out and "workbench review p" in run.err
    result = workbench.suggest("p", data, "local:m", by="group", model=tiny_model)
    measured = {p.texts[0]: p.effect is not None for p in result.queued.proposals}
    assert measured == {"[/x] spots": True, overlong: False}
    assert str(tmp_path) not in json.dumps([call.body for call in server.calls])
