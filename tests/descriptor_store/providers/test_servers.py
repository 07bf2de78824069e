"""The ways in which real servers differ from their API's plainest case."""

import json

import pytest

from descriptor_store.authoring.expand import expand
from descriptor_store.providers import ProviderOptions, parse_provider
from tests.descriptor_store.authoring.conftest import say
from tests.descriptor_store.providers.test_providers import MANY, ask, every_kind
from tests.llm_server import Http, Said

WHOLE = json.dumps(say("a comb"))


def chat(content, end, **more):
    return Http(200, {"choices": [{"message": {"content": content}, "finish_reason": end, **more}]})


def test_commentary_is_not_part_of_the_answer(store, server):
    output = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in [("commentary", json.dumps(say("working on it"))), ("final_answer", WHOLE)]
    ]
    server.script = lambda call: Http(200, {"status": "completed", "output": output})
    assert [proposal.texts for proposal in ask(store, "openai:m").queued.proposals] == [["a comb"]]
    output.pop()
    assert ask(store, "openai:m", fresh=True).run.failures[0].message == "empty reply"


def test_anthropic_is_sent_a_long_request_under_its_default_timeout(store):
    assert ask(store, "anthropic:m", settings=ProviderOptions(max_tokens=32_000, timeout=600)).run.complete


@pytest.mark.parametrize(
    ("content", "end", "is_read"),
    [
        ("- a comb\n- a small he", "error", False),
        ("- a comb\n- a small he", "abort", False),
        ("- a comb\n- a small he", None, False),
        (WHOLE, "model_length", False),
        (WHOLE, None, True),
        ("- a comb", "eos_token", True),
        ("- a comb", "STOP", True),
    ],
)
def test_only_a_reply_that_is_known_to_be_whole_is_read(store, server, content, end, is_read):
    server.script = lambda call: chat(content, end)
    result = ask(store, "local:m")
    assert [proposal.texts for proposal in result.queued.proposals] == ([["a comb"]] if is_read else [])
    assert all("cut off" in failure.message for failure in result.run.failures)


@pytest.mark.parametrize(("native", "is_read"), [("MAX_TOKENS", False), ("completed", True), (None, True)])
def test_a_gateways_stop_does_not_hide_that_the_model_was_cut_off(store, server, native, is_read):
    server.script = lambda call: chat("- a small he", "stop", native_finish_reason=native)
    assert ask(store, "local:m").run.complete == is_read


@every_kind
@pytest.mark.parametrize("field", ["message", "detail"])
def test_a_flat_error_under_http_200_keeps_its_cause(store, server, kind, field):
    server.script = lambda call: Http(200, {"code": 503, field: "upstream fell over"})
    assert "HTTP 503: upstream fell over" in ask(store, f"{kind}:m").run.failures[0].message


def test_a_message_beside_an_answer_is_no_error(store, server):
    server.script = lambda call: Http(200, chat(WHOLE, "stop").body | {"code": 0, "message": "Success"})
    assert ask(store, "local:m").run.complete


@pytest.mark.parametrize(
    "sent",
    [
        Http(200, {"error": {"code": 502, "message": "upstream fell over"}}),
        Http(200, {"error": "upstream fell over"}),
        chat("- a small he", "stop", error={"code": 502, "message": "upstream fell over"}),
    ],
)
def test_an_error_under_http_200_keeps_its_cause_and_is_retried(store, server, sent):
    server.script = lambda call: sent
    assert "upstream fell over" in ask(store, "local:m").run.failures[0].message
    server.script = lambda call: sent if len(server.calls) == 2 else say("a comb")
    assert ask(store, "local:m", settings=ProviderOptions()).queued.proposals[0].texts == ["a comb"]


@pytest.mark.parametrize(
    ("field", "words", "rejections"),
    [
        ("response_format", "response_format is not supported", 1),
        ("response_format", "Request contains an invalid argument.", 2),
        ("reasoning_effort", "Unknown field reasoning_effort", 1),
        ("reasoning_effort", "", 1),
        ("max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens' instead.", 1),
    ],
)
def test_a_field_that_a_server_rejects_is_left_out_from_then_on(store, server, field, words, rejections):
    server.script = lambda call: Http(400, {"error": words}) if field in call.body else "1. a comb"
    assert ask(store, "local:m", MANY[:5], ProviderOptions(concurrency=1)).run.complete
    assert len(server.calls) == 5 + rejections
    last = server.calls[-1].body
    assert last.get("max_tokens", last.get("max_completion_tokens")) == 2_048


def test_a_local_model_reasons_only_when_it_is_given_room(store, server):
    ask(store, "local:m")
    ask(store, "local:m", settings=ProviderOptions(max_tokens=8_000), fresh=True)
    assert [call.body.get("reasoning_effort") for call in server.calls] == ["none", None]


@every_kind
def test_prompt_and_schema_ask_for_the_same_and_sizes_are_checked_here(store, server, kind):
    server.script = lambda call: {"variants": []} if call.wants_variants else say(*MANY)
    assert "malformed" in ask(store, f"{kind}:m").run.failures[0].message
    assert expand(store, "p", [parse_provider(f"{kind}:m")]).run.complete
    for call in server.calls:
        assert "Answer in JSON" in call.prompt
        assert "numbered" not in call.prompt
        assert "maxItems" not in json.dumps(call.body)


def test_a_failed_reply_can_be_read_and_hides_no_good_one(cli, store, server):
    ask(store, "local:m")
    server.script = lambda call: Said("- a comb\n- a small he", "cut")
    [line] = ask(store, "local:m", fresh=True).run.failure_lines()
    assert "a small he" in cli("reply", line.partition("(reply ")[2][:12]).out
    again = ask(store, "local:m")
    assert again.run.usage["local:m"].reused == 1
    assert [proposal.texts for proposal in again.queued.proposals] == [["a red comb"], ["a small head"]]
