"""The contract that every provider keeps, through its real SDK."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import threading

import pytest

from descriptor_store.authoring.generate import generate
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.providers import ProviderOptions, Usage, parse_provider, runner
from tests.descriptor_store.authoring.conftest import say
from tests.llm_server import ANTHROPIC_KEY, INPUT_TOKENS, OPENAI_KEY, OUTPUT_TOKENS, Http, LLMServer, Said

every_kind = pytest.mark.parametrize("kind", ["openai", "anthropic", "local"])
MANY = [f"class {number}" for number in range(200)]
FAULTS = {
    "limited": (Http(429, {"error": {"message": "slow down"}}), "rate limit"),
    "overloaded": (Http(529, {"error": {"message": "busy"}}), "the server failed (HTTP 529: busy)"),
    "rejected": (Http(400, {"error": {"message": "too long"}}), "rejected the request (HTTP 400: too long)"),
    "refusal": (Said("Not that.", "refusal"), "refused: Not that."),
    "apology": ("I'm sorry, but I can't help with that.", "refused"),
    "truncated": (Said('{"descriptors": ["a', "cut"), "cut off"),
    "truncated prose": (Said("- a comb\n- a sm", "cut"), "cut off"),
    "blank": ("  ", "empty reply"),
    "nothing listed": (say("", " "), "empty reply"),
    "broken": ('{"descriptors": ["a", ', "malformed"),
    "wrong shape": ({"descriptors": [1]}, "malformed"),
    "chatter": ("Hens are lovely birds, and there is a great deal to say about them.", "malformed"),
    "endless": (say("x" * 3000), "malformed"),
    "surrogate": ('{"descriptors": ["\\ud800"]}', "malformed"),
    "hollow": (Http(200, {}), "malformed"),
    "web page": (Http(200, "<html>Sign in</html>"), "malformed"),
    "garbled": (Http(200, '{"choi'), "malformed"),
    "dropped": (Http(None), "broke off"),
}


def ask(store, spec, names=("hen",), settings=None, **options):
    return generate(
        store, "p", [parse_provider(spec, settings or ProviderOptions(retries=0))], names, **options
    )


@every_kind
def test_a_reply_is_paid_for_once(store, server, kind):
    first, second = ask(store, f"{kind}:m"), ask(store, f"{kind}:m")
    [call] = server.calls
    assert (call.kind, call.body["model"]) == (kind, "m")
    assert call.prompt.startswith("What are useful features for distinguishing a hen in a photo?")
    assert '"required": ["descriptors"]' in json.dumps(call.body)
    assert call.body.get("store") is (False if kind == "openai" else None)
    key = {"openai": OPENAI_KEY, "anthropic": ANTHROPIC_KEY, "local": "no-key"}[kind]
    assert call.headers["authorization"] == f"Bearer {key}"
    assert first.run.usage[f"{kind}:m"] == Usage(1, 0, 0, 0, INPUT_TOKENS, OUTPUT_TOKENS)
    assert second.run.usage[f"{kind}:m"] == Usage(reused=1)
    assert [p.texts for p in second.queued.proposals] == [["a red comb"], ["a small head"]]


@every_kind
def test_each_fault_is_named_and_not_reused_and_the_rest_go_on(store, server, kind):
    def script(call):
        return next(
            (sent for name, (sent, _) in FAULTS.items() if f"a {name} in" in call.prompt), say("a comb")
        )

    server.script = script
    run = ask(store, f"{kind}:m", [*FAULTS, "hen"]).run
    messages = {failure.subject: failure.message for failure in run.failures}
    assert {name: FAULTS[name][1] in message for name, message in messages.items()} == dict.fromkeys(
        FAULTS, True
    )
    assert [answer.value.variants for answer in run.answers] == [[(None, ("a comb",))]]
    assert run.usage[f"{kind}:m"].output_tokens == 12 * OUTPUT_TOKENS

    server.script, server.calls = lambda call: say("a wing"), []
    assert ask(store, f"{kind}:m", [*FAULTS, "hen"]).run.complete
    assert len(server.calls) == len(FAULTS)


@every_kind
@pytest.mark.parametrize(
    ("status", "words"), [(401, "key was refused"), (404, "no such model"), (500, "failed")]
)
def test_a_provider_that_cannot_work_stops_early_and_alone(store, server, kind, status, words):
    server.script = lambda call: Http(status) if call.body["model"] == "bad" else say("a comb")
    providers = [parse_provider(f"{kind}:{model}", ProviderOptions(retries=0)) for model in ("bad", "good")]
    usage = generate(store, "p", providers, MANY[:30]).run.usage
    assert words in usage[f"{kind}:bad"].stopped
    assert usage[f"{kind}:bad"].not_asked >= 10
    assert usage[f"{kind}:good"].answered == 30


def test_an_unreachable_server_stops_at_once(store):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run = ask(store, f"local:m@http://me:hunter22@127.0.0.1:{silent.getsockname()[1]}", MANY).run
    assert len(run.failures) <= 2
    assert "cannot reach http://127.0.0.1:" in run.failures[0].message


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_a_missing_key_is_named_before_anything_happens(cli, store, server, monkeypatch, kind):
    monkeypatch.delenv(f"{kind.upper()}_API_KEY")
    result = cli(
        "generate", "p", "--class", "hen", "--provider", "local:m", "--provider", f"{kind}:m", code=1
    )
    assert f"set {kind.upper()}_API_KEY" in result.err
    assert not server.calls
    assert not store.path.exists()


def test_local_gets_nothing_that_was_meant_for_openai(store, server, monkeypatch):
    for name in ("ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: Bearer private\nAccept: private"
    )
    ask(store, "local:m")
    monkeypatch.setenv("WORKBENCH_LOCAL_KEY", "its-own-key")
    ask(store, "local:m", fresh=True)
    assert [call.headers["authorization"] for call in server.calls] == ["Bearer no-key", "Bearer its-own-key"]
    assert "private" not in str([call.headers for call in server.calls])


@every_kind
def test_echoed_secrets_reach_neither_the_store_nor_the_output(cli, store, server, monkeypatch, kind):
    def echo(call):
        seen = f"{call.headers['authorization']} {call.path} pass/word-1"
        return Http(400, {"error": {"message": seen}}) if "hen" in call.prompt.split("?")[0] else say(seen)

    server.script = lambda call: echo(call) if kind == "local" else _without_password(echo(call))
    monkeypatch.setenv(
        "WORKBENCH_LOCAL_URL", server.url.replace("//", "//me:pass%2Fword-1@") + "?key=query-secret"
    )
    result = cli(
        "generate", "p", "--class=hen", "--class=cat", f"--provider={kind}:m", "--accept", "--json", code=1
    )
    everything = result.out + result.err + store.path.read_bytes().decode("latin-1")
    basic = base64.b64encode(b"me:pass/word-1").decode()
    assert "[redacted]" in result.err
    assert "[redacted]" in result.out
    for secret in (OPENAI_KEY, ANTHROPIC_KEY, basic, "word-1", "query-secret", "127.0.0.1"):
        assert secret not in everything


def _without_password(sent):
    body = json.loads(json.dumps(getattr(sent, "body", sent)).replace("pass/word-1", ""))
    return Http(sent.status, body) if isinstance(sent, Http) else body


def test_a_placeholder_key_is_not_cut_out_of_replies(store, server, monkeypatch):
    monkeypatch.setenv("WORKBENCH_LOCAL_KEY", "test")
    server.script = lambda call: say("a test tube")
    assert ask(store, "local:m").queued.proposals[0].texts == ["a test tube"]


def test_local_servers_with_one_model_name_are_told_apart(store, server):
    with LLMServer(lambda call: say("A red comb", "wattles")) as other:
        providers = [
            parse_provider(f"local:q:3b@q4@{url}") for url in (server.url, other.origin, server.origin)
        ]
        result = generate(store, "p", providers, ["hen"])
    assert [call.body["model"] for call in server.calls + other.calls] == ["q:3b@q4"] * 2
    agreement = {proposal.texts[0]: proposal.agreement for proposal in result.queued.proposals}
    assert agreement == {"a red comb": 2, "a small head": 1, "wattles": 1}


def test_whatever_changes_the_question_is_asked_anew(store, server):
    ask(store, "local:m")
    ask(store, "local:other")
    ask(store, "local:m", hint="birds")
    ask(store, "local:m", question="Describe a {category} {braces}.")
    ask(store, "local:m", fresh=True)
    assert len(server.calls) == 5
    assert "birds" in server.calls[2].prompt
    assert server.calls[3].prompt.startswith("Describe a hen {braces}.")


def test_providers_and_classes_are_asked_at_once(store, server):
    together = threading.Barrier(6, timeout=30)
    server.script = lambda call: say(f"number {together.wait()}")
    providers = [parse_provider(f"{kind}:m") for kind in ("openai", "anthropic", "local")]
    seen = {}
    generate(
        store, "p", providers, ["hen", "cat"], progress=lambda task, *counts: seen.update({task: counts})
    )
    assert seen == {f"Asking {provider.name}": (2, 2) for provider in providers}


def test_cancelling_keeps_the_replies_under_way(store, server):
    cancel = threading.Event()
    server.script = lambda call: (len(server.calls) >= 5 and cancel.set()) or say("a comb")
    result = ask(store, "local:m", MANY, cancel=cancel)
    assert result.run.cancelled
    assert 5 <= len(result.queued.proposals) == len(server.calls) < len(MANY)


def test_cancelling_does_not_wait_for_a_server_that_hangs(store, server, monkeypatch):
    monkeypatch.setattr(runner, "_GRACE_SECONDS", 0.01)
    cancel, released = threading.Event(), threading.Event()
    server.script = lambda call: cancel.set() or released.wait(30)
    assert ask(store, "local:m", cancel=cancel).run.usage["local:m"].not_asked == 1
    released.set()


def test_a_run_resumes_after_ctrl_c(cli, server, tmp_path):
    def script(call):
        if len(server.calls) == 5:
            os.kill(process.pid, signal.SIGINT)
        return say("a comb")

    server.script = script
    (tmp_path / "names.txt").write_text("\n".join(MANY))
    command = ["generate", "p", "--classes", tmp_path / "names.txt", "--provider=local:m", "--concurrency=1"]
    signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # A background job ignores it, as would its child.
    process = subprocess.Popen(
        [sys.executable, "-m", "workbench", *command], stderr=subprocess.PIPE, text=True
    )
    assert "Stopped." in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert len(server.calls) < len(MANY)
    cli(*command)
    assert len(server.calls) == len(MANY)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("opnai:m", "did you mean 'openai'"),
        ("openai", "needs a model"),
        ("local:http://me:hunter22@127.0.0.1:1", "needs a model"),
        ("local:m@me:hunter22@127.0.0.1:1", "must look like"),
        ("local:m@http://me:hunter22/x@127.0.0.1:1", "must look like"),
        ("local:m@127.0.0.1:1", "must look like"),
        ("openai:m@http://me:hunter22@127.0.0.1:1", "takes no URL"),
    ],
)
def test_a_bad_spec_is_explained_without_its_password(spec, words):
    with pytest.raises(WorkbenchError, match=words) as error:
        parse_provider(spec)
    assert "hunter22" not in str(error.value)
