"""Retries, pauses and time-outs, and what they cost."""

import threading

import pytest

from descriptor_store.providers import ProviderOptions
from tests.descriptor_store.authoring.conftest import say
from tests.descriptor_store.providers.test_providers import MANY, ask, every_kind
from tests.llm_server import Http


@every_kind
def test_a_passing_rate_limit_is_waited_out_aloud(store, server, kind):
    server.script = lambda call: Http(429) if len(server.calls) < 3 else say("a comb")
    told = []
    result = ask(store, f"{kind}:m", settings=ProviderOptions(), progress=lambda *state: told.append(state))
    assert result.run.complete
    assert any(task == f"Waiting 1 s to retry {kind}:m: rate limit reached" for task, _, _ in told)
    assert told[-1] == (f"Asking {kind}:m", 1, 1)


@every_kind
@pytest.mark.parametrize("pause", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_pause_past_the_timeout_stops_the_provider(store, server, kind, pause):
    server.script = lambda call: Http(429, headers={"retry-after": pause})
    run = ask(store, f"{kind}:m", MANY, ProviderOptions(concurrency=1)).run
    assert "longer than --timeout" in run.usage[f"{kind}:m"].stopped
    assert len(server.calls) == 1


def test_the_pauses_of_a_request_stay_within_the_timeout_together(store, server):
    pauses = iter(["0.2", "59.9"])
    server.script = lambda call: Http(503, headers={"retry-after": next(pauses)})
    [failure] = ask(store, "local:m", settings=ProviderOptions(timeout=60)).run.failures
    assert ("HTTP 503" in failure.message, len(server.calls)) == (True, 2)


def test_a_pause_can_be_cancelled(store, server):
    server.script = lambda call: Http(429, headers={"retry-after": "170"})
    cancel = threading.Event()

    def progress(task, done, total):
        if task.startswith("Waiting 170 s"):
            cancel.set()

    run = ask(store, "local:m", settings=ProviderOptions(), progress=progress, cancel=cancel).run
    assert (run.cancelled, len(server.calls)) == (True, 1)


@every_kind
@pytest.mark.parametrize("sends_blanks", [False, True])
def test_a_slow_request_is_sent_once_and_not_called_free(cli, server, kind, sends_blanks):
    released = threading.Event()

    def blanks():
        while not released.wait(0.02):
            yield b" "

    server.script = lambda call: Http(200, blanks()) if sends_blanks else released.wait(30)
    result = cli("generate", "p", "--class=hen", f"--provider={kind}:m", "--timeout=0.3", code=1)
    released.set()
    assert "no reply within 0.3 s" in result.err
    assert "1 request of unknown cost" in result.err
    assert len(server.calls) <= 1


@every_kind
@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"type": "invalid_request_error", "message": "Your credit balance is too low."}),
        (400, {"message": "You have reached your specified API usage limits."}),
        (429, {"message": "No more.", "details": {"error_code": "enforced_spend_limit_reached"}}),
        (429, {"message": "No more.", "code": "insufficient_quota"}),
        (200, {"message": "No more.", "code": 402}),
    ],
)
def test_no_credit_stops_at_the_first_request(store, server, kind, status, error):
    server.script = lambda call: Http(status, {"error": error})
    run = ask(store, f"{kind}:m", MANY[:20], ProviderOptions(concurrency=1)).run
    assert "out of credit" in run.usage[f"{kind}:m"].stopped
    assert len(server.calls) == 1


def test_a_rate_limit_that_mentions_billing_is_retried(store, server):
    limit = Http(429, {"error": {"message": "Quota exceeded this minute. Check your plan and billing."}})
    server.script = lambda call: limit if len(server.calls) == 1 else say("a comb")
    assert ask(store, "local:m", settings=ProviderOptions()).run.complete
