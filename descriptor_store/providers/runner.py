"""Putting many requests to several providers at once, paying for each reply only once."""

import math
import re
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic

import schemas
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent
from descriptor_store.history import Store, replies
from descriptor_store.pack_json import content_hash
from descriptor_store.providers.base import Completion, Provider
from descriptor_store.providers.failures import ProviderError, timed_out
from descriptor_store.providers.run import Answer, Failure, Request, Run, T, Usage

# Rate limits, time-outs and server errors in a row, each after its retries, that stop a provider.
_PATIENCE = 10
_FIRST_PAUSE_SECONDS = 0.5
_GRACE_SECONDS = 15.0
_POLL_SECONDS = 0.05


def ask_all(
    store: Store,
    providers: Sequence[Provider],
    requests: Sequence[Request[T]],
    *,
    fresh: bool = False,
    progress: Progress = silent,
    cancel: threading.Event | None = None,
    ready: Callable[[], object] = lambda: None,
) -> Run[T]:
    """Put every request to every provider, and keep each reply as it comes.

    Kept replies are reused unless `fresh`. Setting `cancel`, or Ctrl-C, starts no more requests and waits a
    little for those under way; a second Ctrl-C ends the wait. The run so far is then returned.
    `ready` is called before the first request, once every provider is known to have the key that it needs.
    """
    if not providers:
        raise WorkbenchError("name at least one provider, such as openai:MODEL")
    run: Run[T] = Run()
    askers = [
        _Asker(store, run, label, provider, requests) for label, provider in _labelled(providers).items()
    ]
    for asker in askers:
        asker.plan(fresh)
    ready()
    _drive(askers, run, progress, cancel or threading.Event())
    order = {label: position for position, label in enumerate(run.usage)}
    run.answers.sort(key=lambda answer: (answer.index, order[answer.provider]))
    for asker, usage in zip(askers, run.usage.values()):
        usage.not_asked = len(requests) - usage.answered - usage.reused - usage.failed
        usage.uncounted += len(asker.under_way)
    return run


def _labelled(providers: Sequence[Provider]) -> dict[str, Provider]:
    distinct = {provider.identity: provider for provider in providers}.values()
    names = Counter(provider.name for provider in distinct)
    return {p.name if names[p.name] == 1 else f"{p.name}@{p.endpoint.address}": p for p in distinct}


def _drive(askers: list["_Asker[T]"], run: Run[T], progress: Progress, cancel: threading.Event) -> None:
    arrived = threading.Event()
    deadline = math.inf
    while True:
        try:
            arrived.clear()
            for asker in askers:
                asker.collect()
            if deadline == math.inf and (run.cancelled or cancel.is_set()):
                run.cancelled, deadline = True, time.monotonic() + _GRACE_SECONDS
                for asker in askers:
                    asker.waiting.clear()
                progress("Stopping: waiting for the replies that are under way", 0, 1)
            for asker in askers:
                asker.report(progress)
                asker.send(arrived)
            if time.monotonic() > deadline or not any(asker.waiting or asker.under_way for asker in askers):
                return
            arrived.wait(_POLL_SECONDS)
        except KeyboardInterrupt:
            if run.cancelled:
                return
            run.cancelled = True


@dataclass(eq=False)
class _Attempt:
    """One sending of a request. Its thread sets `outcome`, and touches nothing else."""

    index: int
    retries: int = 0
    paused: float = 0.0  # The seconds of all pauses before it.
    deadline: float = math.inf
    outcome: Completion | Exception | None = None


class _Asker(Generic[T]):
    """One provider's share of a run. The caller's thread times, retries and saves its requests."""

    def __init__(
        self, store: Store, run: Run[T], label: str, provider: Provider, requests: Sequence[Request[T]]
    ) -> None:
        self._store, self._run, self._label = store, run, label
        self._provider, self._requests = provider, requests
        self._usage = run.usage[label] = Usage()
        self._keys = [
            content_hash([provider.identity, r.kept_prompt, schemas.load(r.schema)]) for r in requests
        ]
        self.waiting: deque[_Attempt] = deque()
        self.under_way: list[_Attempt] = []
        self._failures_in_a_row = 0
        self._paused_until, self._pause_notice = 0.0, ""
        self._reported: tuple[int, str] | None = None

    def plan(self, fresh: bool) -> None:
        kept = {} if fresh else replies.latest(self._store, self._keys)
        for index, (key, request) in enumerate(zip(self._keys, self._requests)):
            try:
                value = request.read(kept[key].text)
            except (KeyError, WorkbenchError):
                self.waiting.append(_Attempt(index))
            else:
                self._run.answers.append(Answer(index, self._label, value, kept[key].origin))
                self._usage.reused += 1
        if self.waiting:
            self._provider.check_key()

    def report(self, progress: Progress) -> None:
        done = self._usage.answered + self._usage.reused + self._usage.failed
        if self._pause_notice and (not self.waiting or time.monotonic() >= self._paused_until):
            progress(self._pause_notice, 1, 1)
            self._pause_notice, self._reported = "", None
        if self._reported != (done, self._pause_notice):
            self._reported = done, self._pause_notice
            progress(f"Asking {self._label}", done, len(self._requests))
            if self._pause_notice:
                progress(self._pause_notice, 0, 1)

    def send(self, arrived: threading.Event) -> None:
        def ask(attempt: _Attempt) -> None:
            request = self._requests[attempt.index]
            try:
                attempt.outcome = self._provider.complete(request.prompt, request.schema, request.images)
            except Exception as error:  # `collect` raises, in the caller's thread, what is no ProviderError.
                attempt.outcome = error
            arrived.set()

        while self.waiting and len(self.under_way) < self._provider.concurrency and not self._pause_notice:
            self._provider.connect()
            attempt = self.waiting.popleft()
            # The SDKs' time-out is for each read, and so never ends a server that keeps sending blanks.
            attempt.deadline = time.monotonic() + self._provider.options.timeout
            # A daemon, so that a server that hangs cannot keep the program from ending.
            thread = threading.Thread(target=ask, args=(attempt,), daemon=True)
            self.under_way.append(attempt)
            thread.start()

    def collect(self) -> None:
        for attempt in self.under_way.copy():
            if isinstance(outcome := attempt.outcome, Completion):
                self._read(attempt, outcome)
            elif isinstance(outcome, ProviderError):
                self._retry_or_fail(attempt, outcome)
            elif outcome:
                raise outcome
            elif time.monotonic() > attempt.deadline:
                self._retry_or_fail(attempt, timed_out(self._provider.options.timeout))

    def _read(self, attempt: _Attempt, said: Completion) -> None:
        request, provider = self._requests[attempt.index], self._provider
        reply = replies.Reply(
            request=self._keys[attempt.index],
            provider=provider.name,
            server=provider.identity,
            prompt=request.kept_prompt,
            text=said.text,
            input_tokens=said.input_tokens,
            output_tokens=said.output_tokens,
        )
        try:
            if said.fault:
                raise ProviderError(said.fault)
            value = request.read(said.text)
        except WorkbenchError as error:
            # Kept for a person to read, under a key that no run looks up.
            reply = replace(reply, request=content_hash([reply.request, "failed"]))
            self._keep(attempt, reply)
            self._fail(attempt, ProviderError(str(error)), reply.hash if reply.text.strip() else None)
        else:
            self._keep(attempt, reply)
            self._run.answers.append(Answer(attempt.index, self._label, value, reply.origin))
            self._usage.answered += 1
            self._failures_in_a_row = 0

    def _keep(self, attempt: _Attempt, reply: replies.Reply) -> None:
        replies.keep(self._store, [reply])
        self.under_way.remove(attempt)  # Only once it is saved, whenever Ctrl-C comes.
        self._usage.input_tokens += reply.input_tokens
        self._usage.output_tokens += reply.output_tokens
        if not reply.input_tokens and not reply.output_tokens:
            self._usage.uncounted += 1

    def _retry_or_fail(self, attempt: _Attempt, error: ProviderError) -> None:
        self.under_way.remove(attempt)
        if error.may_be_billed:
            self._usage.uncounted += 1
        options = self._provider.options
        if error.pause and error.pause > options.timeout:
            too_long = f"the server asks for a pause of {error.pause:,.0f} s, which is longer than --timeout"
            error = ProviderError(f"{too_long}: {error}", "provider")
        pause = _FIRST_PAUSE_SECONDS * 2**attempt.retries if error.pause is None else error.pause
        is_spent = attempt.retries >= options.retries or attempt.paused + pause > options.timeout
        if not error.transient or is_spent or self._usage.stopped or self._run.cancelled:
            self._fail(attempt, error)
            return
        self.waiting.appendleft(_Attempt(attempt.index, attempt.retries + 1, attempt.paused + pause))
        if time.monotonic() + pause > self._paused_until:  # The other requests would meet the same.
            self._paused_until = time.monotonic() + pause
            cause = re.split(r";| \(", error.message)[0]
            self._pause_notice = f"Waiting {math.ceil(pause)} s to retry {self._label}: {cause}"

    def _fail(self, attempt: _Attempt, error: ProviderError, reply: str | None = None) -> None:
        self._run.failures.append(
            Failure(self._label, self._requests[attempt.index].subject, str(error), reply)
        )
        self._usage.failed += 1
        self._failures_in_a_row = 0 if error.reach == "reply" else self._failures_in_a_row + 1
        if self.waiting and (error.reach == "provider" or self._failures_in_a_row >= _PATIENCE):
            self.waiting.clear()
            self._usage.stopped = str(error)
