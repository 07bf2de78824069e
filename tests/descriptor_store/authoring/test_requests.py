"""Answers as proposals, on the kinds of reply that a small model gives."""

import json

from descriptor_store.authoring.queue import enqueue, pending
from descriptor_store.authoring.requests import descriptors_request, drafts, variants_request
from descriptor_store.providers import ask_all, parse_provider
from tests.descriptor_store.authoring.conftest import latest, say, texts


def test_what_only_copies_a_rival_is_left_out(cli, store, server, tmp_path):
    (tmp_path / "p.json").write_text(
        json.dumps({"folk dress": ["a kilt"], "dance": ["a stage", "spotlights"]})
    )
    cli("import", tmp_path / "p.json", "--as", "p")
    pack = latest(store)
    dress, rivals = pack.classes[0], pack.classes[1].variants
    variants = [
        {"name": "flamenco folk dress", "descriptors": ["A stage.", "spotlights"]},
        {"name": "folk_dress_irish", "descriptors": ["a kilt", "a harp badge"]},
    ]
    server.script = lambda call: {"variants": variants} if call.prompt == "new" else say("stage", "a shawl")
    requests = [
        variants_request("", "new", dress, rivals),
        descriptors_request("", "more", dress, None, rivals),
    ]
    run = ask_all(store, [parse_provider("local:m")], requests)
    queued = enqueue(store, store.head("p"), drafts(pack, run.answers))
    assert [(proposal.variant, proposal.texts) for proposal in queued.proposals] == [
        (None, ["a shawl"]),
        ("folk dress irish", ["a kilt", "a harp badge"]),
    ]
    assert queued.summary.startswith("3 new descriptors proposed; 3 left out")


def test_a_sentence_in_a_reply_waits_for_review(cli, store, server):
    server.script = lambda call: say("Most teapots have a spout.", "A domed lid.")
    cli("generate", "p", "--class=teapot", "--provider=local:m", "--accept")
    assert texts(store, "teapot") == ["A domed lid"]
    assert [proposal.texts for proposal in pending(store, "p")] == [["Most teapots have a spout."]]
