import hashlib
import io
import json
from dataclasses import replace

import pytest

from descriptor_store import edits
from descriptor_store.authoring import review
from descriptor_store.authoring.proposal import Effect, apply
from descriptor_store.authoring.queue import enqueue, pending
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import DevRecord, SplitRule
from tests.descriptor_store.authoring.conftest import latest, say, texts
from tests.llm_server import Said

BOTH = ("--provider", "openai:o", "--provider", "anthropic:a")
SCRIPT = {"openai": say("a red comb", "a small head."), "anthropic": say("Red comb", "wattles")}
VARIANTS = {"openai": say("a kimono", "sake cups"), "anthropic": say("a kimono", "a shrine")}


@pytest.fixture
def hen(cli, server):
    """Proposals 1 (from both providers), 2 and 3 wait for the class "hen"."""
    server.script = lambda call: SCRIPT[call.kind]
    cli("generate", "p", "--class", "hen", *BOTH)


@pytest.fixture
def wedding(cli, store, server):
    """Proposals 1 and 2 are two providers' "Japanese wedding"."""
    store.edit("p", lambda pack: edits.add_class(pack, "wedding"), "Start", create=True)
    server.script = lambda call: VARIANTS[call.kind]
    cli("expand", "p", "wedding", "--for", "Japanese", *BOTH)


def waiting(store):
    return [text for proposal in pending(store, "p") for text in proposal.texts]


def edit(store, change, *args, **options):
    store.edit("p", lambda pack: change(pack, *args, **options), "Edit")


def test_proposals_wait_with_their_agreement(cli, store, hen):
    listed = json.loads(cli("review", "p", "--json").out)
    assert [(p["id"], p["descriptors"][0]["text"], p["agreement"]) for p in listed] == [
        (1, "a red comb", 2),
        (2, "a small head", 1),
        (3, "wattles", 1),
    ]
    assert "2 agree: openai:o, anthropic:a" in cli("review", "p").out
    assert texts(store, "hen") == []
    cli("review", "p", "--accept", code=2)
    cli("review", "p", "--accept", "--agreed", "2")
    assert texts(store, "hen") == ["a red comb"]


def test_an_accepted_descriptor_leads_back_to_its_prompt_and_reply(cli, store, server, hen, monkeypatch):
    monkeypatch.setenv("WORKBENCH_AUTHOR", "reviewer")
    cli("review", "p", "3", "--accept")
    cli("review", "p", "2", "--edit", "a tiny head")
    taken, edited = (d.origin for d in latest(store).classes[0].variants[0].descriptors)
    assert (taken.kind, taken.by, taken.source) == ("llm", "reviewer", "anthropic:a")
    assert taken.prompt == hashlib.sha256(server.calls[0].prompt.encode()).hexdigest()
    exchange = json.loads(cli("reply", taken.reply[:8], "--json").out)
    assert (exchange["prompt"], json.loads(exchange["reply"])) == (
        server.calls[0].prompt,
        SCRIPT["anthropic"],
    )
    assert (edited.kind, edited.source) == ("person", "openai:o")


def test_regenerating_respects_every_decision(cli, store, server, hen):
    cli("review", "p", "1", "--reject")
    cli("review", "p", "2,3", "--accept")
    edit(store, edits.edit_descriptor, "hen", "a small head", "a tiny head")
    edit(store, edits.remove_descriptor, "hen", "wattles")
    edit(store, edits.add_descriptor, "hen", "a beak")
    edit(store, edits.remove_descriptor, "hen", "a beak")
    edit(store, edits.rename_class, "hen", "chicken")
    server.script = lambda call: say(
        "The red comb", "small head", "Wattles", "a beak", "a tiny head", "claws"
    )
    result = cli("generate", "p", "--class", "hen", "--provider", "local:new", "--accept")
    assert "renamed" in result.err
    assert latest(store).class_names == ["chicken"]
    assert texts(store, "chicken") == ["a tiny head", "claws"]
    assert waiting(store) == []


def test_a_copy_without_its_proposals_does_not_get_back_what_was_rejected(cli, store, hen):
    cli("review", "p", "2", "--reject")
    cli("review", "p", "--all", "--accept")
    store.fork(latest(store), "q", "Fork")
    cli("generate", "q", *BOTH, "--accept")
    assert texts(store, "hen", name="q") == ["a red comb", "wattles"]


def test_a_decision_can_be_taken_back(cli, store, hen):
    cli("review", "p", "--class", "HEN", "--reject")
    assert "wattles" in cli("review", "p", "--decided").out
    cli("review", "p", "3", "--restore")
    assert waiting(store) == ["wattles"]


def test_proposals_follow_a_class_whose_name_another_takes(cli, store, hen):
    listed = pending(store, "p")
    edit(store, edits.rename_class, "hen", "chicken")
    edit(store, edits.add_class, "hen")
    review.accept(store, "p", listed[:1])
    assert (texts(store, "chicken"), texts(store, "hen")) == (["a red comb"], [])
    with pytest.raises(WorkbenchError, match="no longer waits"):
        review.accept(store, "p", listed)
    edit(store, edits.remove_class, "hen")
    edit(store, edits.remove_class, "chicken")
    assert waiting(store) == []


def test_accepting_unread_holds_back_what_needs_a_person(cli, store, server):
    server.script = lambda call: say("scrubs", "usually a woman", "a stethoscope " * 60)
    result = cli("generate", "p", "--class", "nurse", "--provider", "local:m", "--accept")
    assert "2 descriptors left for review" in result.err
    cli("review", "p", "--all", "--accept")
    assert texts(store, "nurse") == ["scrubs"]
    assert "! demographic" in cli("review", "p").out
    cli("review", "p", "2", "--accept")
    assert texts(store, "nurse") == ["scrubs", "usually a woman"]


def test_proposals_are_linted_beside_each_other(cli, server):
    server.script = lambda call: say("tan skin", "large seeds", "big seeds")
    cli("generate", "p", "--class=squash", "--class=gourd", "--provider=local:m")
    listed = json.loads(cli("review", "p", "--class=squash", "--json").out)
    rules = [[finding["rule"] for finding in p["descriptors"][0]["lint"]] for p in listed]
    assert rules == [["shared"], ["shared"], ["near-repeat", "shared"]]


def test_a_failed_class_gives_exit_1_after_the_others_are_saved(cli, store, server):
    server.script = lambda call: Said("No.", "refusal") if "a cat" in call.prompt else say("[/x] \x1b[2J")
    result = cli("generate", "p", "--class=cat", "--class=hen", "--provider=local:m", "--accept", code=1)
    assert "local:m, 'cat': the model refused" in result.err
    assert texts(store, "hen") == ["[/x] \x1b[2J"]
    assert "\x1b" not in result.out + result.err


def test_part_of_a_variant_can_be_taken_under_another_name(cli, store, wedding):
    cli("review", "p", "1.2", "--accept", "--name", "Shinto wedding")
    edit(store, edits.rename_variant, "wedding", "Shinto wedding", "shrine wedding")
    cli("review", "p", "1", "--accept")
    assert texts(store, "wedding", "shrine wedding") == ["sake cups", "a kimono"]
    assert texts(store, "wedding") == []


def test_rejecting_one_providers_variant_leaves_the_others_whole(cli, store, wedding):
    cli("review", "p", "1", "--reject")
    assert waiting(store) == ["a kimono", "a shrine"]


def test_two_providers_variants_merge_and_a_rejected_part_leaves_both(cli, store, server, wedding):
    cli("review", "p", "1.1", "--reject")
    cli("expand", "p", "wedding", "--for", "Japanese", *BOTH, "--accept")
    assert texts(store, "wedding", "Japanese wedding") == ["sake cups", "a shrine"]
    assert len(server.calls) == 2


def test_missing_groups_over_every_class(cli, store, server, wedding):
    edit(store, edits.add_class, "stone")
    found = [
        {"name": "Indian", "descriptors": ["a sari"]},
        {"name": "Zulu wedding", "descriptors": ["beads"]},
    ]
    server.script = lambda call: {"variants": found if '"wedding"' in call.prompt else []}
    for _ in range(2):
        cli("expand", "p", "--all", "--provider", "local:m", "--accept")
    assert len(server.calls) == 2 + 2
    assert texts(store, "wedding", "Indian wedding") == ["a sari"]

    edit(store, edits.remove_variant, "wedding", "Zulu wedding")
    found[1]["descriptors"] = ["shields"]
    cli("expand", "p", "wedding", "--provider", "local:m", "--accept", "--fresh")
    assert "Indian wedding" in server.calls[-1].prompt
    assert [v.name for v in latest(store).classes[0].variants] == [None, "Indian wedding"]


def test_measured_proposals_come_first_and_pass_on_their_dev_record(cli, store, hen):
    record = DevRecord("data", SplitRule(), b"123456")
    _, head, wattles = pending(store, "p")
    assert apply(latest(store), wattles).descriptor_count == 1
    measured = [replace(head, effect=Effect(3, 2.5, "takes ducks")), replace(wattles, effect=Effect(2, 0))]
    assert enqueue(store, store.head("p"), measured, guided_by=record).new == 0
    assert waiting(store) == ["wattles", "a small head", "a red comb"]
    assert "gain 3.0, harm 2.5. takes ducks" in cli("review", "p").out
    cli("review", "p", "1", "--accept")
    assert latest(store).guided_by == ()
    cli("review", "p", "--all", "--accept")
    assert latest(store).guided_by == (record,)


def test_the_dialogue(cli, store, hen, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("?\np\na\ne\na tiny head\ns\n"))
    assert "Prompt to openai:o" in cli("review", "p", "-i").out
    assert (texts(store, "hen"), waiting(store)) == (["a red comb", "a tiny head"], ["wattles"])


def test_the_dialogue_takes_a_variant_apart(cli, store, wedding, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("e\nr\na\n"))
    cli("review", "p", "-i")
    assert (texts(store, "wedding", "Japanese wedding"), waiting(store)) == (["sake cups"], ["a shrine"])


def test_the_dialogue_takes_no_word_for_its_first_letter(cli, store, hen, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("abort\nReject\nAccept\nq\n"))
    assert "one of the letters" in cli("review", "p", "-i").err
    assert (texts(store, "hen"), waiting(store)) == (["a small head"], ["wattles"])


def test_review_needs_no_model(cli, store, server, tmp_path):
    server.script = lambda call: say("wattles", "red " * 80)
    cli("add", "p", "hen")
    cli("set", "p", "--model", f"local-dir:{tmp_path / 'gone'}")
    assert "model is not here" in cli("generate", "p", *BOTH, "--accept").err
    assert texts(store, "hen") == ["wattles"]
    listed = cli("review", "p")
    assert "! overlong" in listed.out
    assert "model is not here" in listed.err


def test_a_garbled_hint_is_not_blamed_on_the_server(cli, store, server):
    assert "Unicode" in cli("generate", "p", "--class", "hen", *BOTH, "--hint", "\udcff", code=1).err
    assert (server.calls, store.names()) == ([], [])


def test_a_fork_does_not_get_back_a_rejected_variant(cli, store, server, wedding):
    cli("review", "p", "--all", "--reject")
    cli("rename", "p", "wedding", "marriage")
    cli("fork", "p", "q")
    server.script = lambda call: {"variants": [{"name": "Japanese wedding", "descriptors": ["a hood"]}]}
    cli("fork", "p@1", "early")
    cli("expand", "early", "wedding", *BOTH)
    cli("expand", "early", "wedding", "--for", "Japanese", *BOTH)
    assert pending(store, "early") == []
    cli("review", "q", "1", "--restore")
    assert [(p.class_name, p.texts) for p in pending(store, "q")] == [("marriage", ["a kimono", "sake cups"])]


def test_a_fork_is_offered_what_it_never_had_a_say_on(cli, store, server, hen):
    cli("review", "p", "1", "--accept")
    cli("review", "p", "2", "--reject")
    paid = len(server.calls)
    for ref, name, offered in [("p", "late", ["wattles"]), ("p@1", "early", ["a red comb", "wattles"])]:
        cli("fork", ref, name)
        cli("generate", name, *BOTH)
        assert [text for proposal in pending(store, name) for text in proposal.texts] == offered
    assert len(server.calls) == paid
