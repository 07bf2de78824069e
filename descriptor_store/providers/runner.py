"""Putting many requests to several providers at once, paying for each reply only once."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import schemas
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.text import listing
from descriptor_store.history import Store, replies
from descriptor_store.pack import Origin
from descriptor_store.pack_json import content_hash
from descriptor_store.providers.base import Provider, ProviderError

T = TypeVar("T")

# Rate limits, time-outs and server errors in a row, each after its retries, that stop a provider.
_PATIENCE = 10
_GRACE_SECONDS = 15.0
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Request(Generic[T]):
    """A prompt, and how to read its reply. `read` raises `WorkbenchError` for a reply of no use."""

    subject: str  # Names the request in messages.
    prompt: str
    schema: str
    read: Callable[[str], T]


@dataclass(frozen=True)
class Answer(Generic[T]):
    """What was read from one reply. `index` is the request's position; `origin` names the exchange."""

    index: int
    provider: str
    value: T
    origin: Origin


@dataclass(frozen=True)
class Failure:
    provider: str
    subject: str
    message: str


@dataclass
class Usage:
    """One provider's part in a run. Tokens are those paid for in this run, failed replies included."""

    answered: int = 0
    reused: int = 0
    failed: int = 0
    not_asked: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    stopped: str | None = None


@dataclass
class Run(Generic[T]):
    answers: list[Answer[T]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    usage: dict[str, Usage] = field(default_factory=dict)
    cancelled: bool = False

    @property
    def complete(self) -> bool:
        return not any(usage.failed or usage.not_asked for usage in self.usage.values())

    def failure_lines(self) -> list[str]:
        """A line for each provider and message, with the subjects that it befell."""
        subjects = defaultdict(list)
        for failure in self.failures:
            subjects[failure.provider, failure.message].append(repr(failure.subject))
        return [f"{name}, {listing(names, 3)}: {message}" for (name, message), names in subjects.items()]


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
    """Put every request to every provider, and keep each good reply as it comes.

    Kept replies are reused unless `fresh`. Setting `cancel`, or Ctrl-C, starts no more requests and waits a
    little for those under way; a second Ctrl-C ends the wait. The run so far is then returned.
    `ready` is called before the first request, once every provider is known to have the key that it needs.
    """
    if not providers:
        raise WorkbenchError("name at least one provider, such as openai:MODEL")
    run: Run[T] = Run()
    provider_runs = [
        _ProviderRun(store, run, label, provider, requests)
        for label, provider in _labelled(providers).items()
    ]
    for provider_run in provider_runs:
        provider_run.plan(fresh)
    ready()
    try:
        _drive(provider_runs, run, progress, cancel or threading.Event())
    finally:
        for provider_run in provider_runs:
            provider_run.waiting.clear()
    order = {label: position for position, label in enumerate(run.usage)}
    run.answers.sort(key=lambda answer: (answer.index, order[answer.provider]))
    for usage in run.usage.values():
        usage.not_asked = len(requests) - usage.answered - usage.reused - usage.failed
    return run


def _labelled(providers: Sequence[Provider]) -> dict[str, Provider]:
    distinct = {provider.identity: provider for provider in providers}.values()
    names = Counter(provider.name for provider in distinct)
    return {p.name if names[p.name] == 1 else f"{p.name}@{p.endpoint.address}": p for p in distinct}


def _drive(
    provider_runs: list["_ProviderRun[T]"], run: Run[T], progress: Progress, cancel: threading.Event
) -> None:
    arrived = threading.Event()
    deadline: float | None = None
    while True:
        try:
            if deadline is None and (run.cancelled or cancel.is_set()):
                run.cancelled, deadline = True, time.monotonic() + _GRACE_SECONDS
                for provider_run in provider_runs:
                    provider_run.waiting.clear()
                progress("Stopping: waiting for the replies that are under way", 0, 1)
            arrived.clear()
            for provider_run in provider_runs:
                provider_run.start(arrived)
            busy = any(provider_run.is_busy for provider_run in provider_runs)
            for provider_run in provider_runs:
                provider_run.collect(progress)
            if not busy or (deadline is not None and time.monotonic() > deadline):
                return
            arrived.wait(_POLL_SECONDS)
        except KeyboardInterrupt:
            if run.cancelled:
                return
            run.cancelled = True


@dataclass(frozen=True)
class _Outcome:
    index: int
    reply: replies.Reply | None = None
    value: Any = None
    error: Exception | None = None


class _ProviderRun(Generic[T]):
    """One provider's share of a run. Its threads call the provider, and the caller's thread saves."""

    def __init__(
        self, store: Store, run: Run[T], label: str, provider: Provider, requests: Sequence[Request[T]]
    ) -> None:
        self._store, self._run, self._label = store, run, label
        self._provider, self._requests = provider, requests
        self._usage = run.usage[label] = Usage()
        self._keys = [content_hash([provider.identity, r.prompt, schemas.load(r.schema)]) for r in requests]
        self.waiting: deque[int] = deque()
        self._outcomes: deque[_Outcome] = deque()
        self._threads: list[threading.Thread] = []
        self._failures_in_a_row = 0
        self._reported = -1

    def plan(self, fresh: bool) -> None:
        kept = {} if fresh else replies.latest(self._store, self._keys)
        for index, (key, request) in enumerate(zip(self._keys, self._requests)):
            try:
                value = request.read(kept[key].text)
            except (KeyError, WorkbenchError):
                self.waiting.append(index)
            else:
                self._run.answers.append(Answer(index, self._label, value, kept[key].origin))
                self._usage.reused += 1
        if self.waiting:
            self._provider.check_key()

    def start(self, arrived: threading.Event) -> None:
        if self.waiting and not self._threads:
            self._provider.connect()
            for _ in range(min(self._provider.concurrency, len(self.waiting))):
                # Daemons, so that a server that hangs cannot keep the program from ending.
                self._threads.append(threading.Thread(target=self._work, args=(arrived,), daemon=True))
                self._threads[-1].start()

    @property
    def is_busy(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def collect(self, progress: Progress) -> None:
        # An outcome leaves the queue only once it is saved, whenever Ctrl-C comes.
        batch = self._outcomes.copy()
        if good := [outcome.reply for outcome in batch if outcome.reply and not outcome.error]:
            replies.keep(self._store, good)
        for _ in batch:
            self._record(self._outcomes.popleft())
        done = self._usage.answered + self._usage.reused + self._usage.failed
        if done != self._reported:
            self._reported = done
            progress(f"Asking {self._label}", done, len(self._requests))

    def _record(self, outcome: _Outcome) -> None:
        if isinstance(outcome.error, WorkbenchError):
            subject = self._requests[outcome.index].subject
            self._run.failures.append(Failure(self._label, subject, str(outcome.error)))
            self._usage.failed += 1
        elif outcome.error:
            raise outcome.error
        elif outcome.reply:
            self._run.answers.append(Answer(outcome.index, self._label, outcome.value, outcome.reply.origin))
            self._usage.answered += 1
        if outcome.reply:
            self._usage.input_tokens += outcome.reply.input_tokens
            self._usage.output_tokens += outcome.reply.output_tokens

    def _work(self, arrived: threading.Event) -> None:
        while True:
            try:
                index = self.waiting.popleft()
            except IndexError:
                return
            outcome = self._ask(index)
            self._judge(outcome.error)
            self._outcomes.append(outcome)
            arrived.set()

    def _ask(self, index: int) -> _Outcome:
        request, outcome = self._requests[index], _Outcome(index)
        try:
            completion = self._provider.complete(request.prompt, request.schema)
            asked = self._keys[index], self._provider.name, self._provider.identity, request.prompt
            said = completion.text, completion.input_tokens, completion.output_tokens
            outcome = replace(outcome, reply=replies.Reply(*asked, *said))
            if completion.fault:
                raise ProviderError(completion.fault)
            return replace(outcome, value=request.read(completion.text))
        except Exception as error:  # `_record` raises, in the caller's thread, what is no WorkbenchError.
            return replace(outcome, error=error)

    def _judge(self, error: Exception | None) -> None:
        reach = error.reach if isinstance(error, ProviderError) else "reply"
        self._failures_in_a_row = 0 if reach == "reply" else self._failures_in_a_row + 1
        if self.waiting and (reach == "provider" or self._failures_in_a_row >= _PATIENCE):
            self.waiting.clear()
            self._usage.stopped = str(error)
