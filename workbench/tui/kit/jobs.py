"""Background work, in named queues. A queue runs one job at a time, on a thread of its own.

A shared pool would not do: embedding, LLMs and an audit may each hold a thread for minutes.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from descriptor_store.common.errors import WorkbenchError

T = TypeVar("T")
Failed = Callable[[str], object]
# How long a job that runs `afterwards` stands still, at its start and after each key.
PAUSE_SECONDS = 0.2
_LINGER_SECONDS = 60
_GLANCE_SECONDS = 0.05
_NOTICEABLE_SECONDS = 0.4  # A quicker job would only make the status line flicker.


class Stopped(Exception):
    """Raised from the progress callback of a job that is no longer wanted."""


@dataclass(eq=False)
class Job:
    """A piece of background work. With a `title`, it shows in the status line and can be stopped."""

    work: Callable[[], Any]
    then: Callable[[Any], object] | None
    failed: Failed | None
    title: str | None = None
    afterwards: bool = False
    must_finish: bool = False
    # It watches `stop`, and ends in its own time.
    stops_itself: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    is_wanted: bool = True
    started: float | None = None
    has_ended: bool = False
    progress: tuple[str, int, int] | None = None
    paused_until: float = 0.0

    @property
    def is_noticeable(self) -> bool:
        """Whether it has run long enough to show in the status line."""
        return self.started is not None and time.monotonic() - self.started > _NOTICEABLE_SECONDS

    def pause(self) -> None:
        if self.afterwards:
            self.paused_until = time.monotonic() + PAUSE_SECONDS

    def may_go_on(self) -> bool:
        """Sit out a pause, and say whether the job has not been stopped."""
        while (left := self.paused_until - time.monotonic()) > 0 and not self.stop.wait(left):
            pass
        return not self.stop.is_set()


_running = threading.local()


def current_job() -> Job:
    job: Job = _running.job
    return job


def checkpoint(task: str, done: int, total: int) -> None:
    """The progress callback that also pauses or ends a job. Engines share it: it acts on the caller's."""
    job = current_job()
    job.progress = task, done, total
    if not job.may_go_on() and not job.stops_itself:
        raise Stopped


def describe(error: Exception) -> str:
    if isinstance(error, Stopped):
        return "stopped before it was done"
    return str(error) if isinstance(error, WorkbenchError) else f"unexpected {type(error).__name__}: {error}"


class Jobs:
    """The queues. `deliver` runs a function on the UI's thread, where `then` and `failed` are called."""

    def __init__(self, deliver: Callable[[Callable[[], None]], object], failed: Failed) -> None:
        self._deliver, self._failed = deliver, failed
        self._changed = threading.Condition()
        self._queues: dict[str, deque[Job]] = {}
        self._undelivered: dict[Job, str] = {}
        # Writes that failed after their screen had closed.
        self.unheard: list[str] = []

    def latest(
        self,
        queue: str,
        work: Callable[[], T],
        then: Callable[[T], object] | None = None,
        *,
        failed: Failed | None = None,
        title: str | None = None,
        afterwards: bool = False,
        stops_itself: bool = False,
    ) -> None:
        """Replace whatever the queue is doing. The result of a replaced job is never delivered."""
        self.drop(queue)
        self._add(queue, Job(work, then, failed, title, afterwards, stops_itself=stops_itself))

    def in_order(
        self, work: Callable[[], T], then: Callable[[T], object] | None = None, failed: Failed | None = None
    ) -> None:
        """Queue a write to the store. These run in turn, and even quitting waits for them."""
        self._add("store", Job(work, then, failed, must_finish=True))

    def partly(self, call: Callable[[], object]) -> None:
        """From inside a job, hand over a part of its result; or end it, if it was stopped."""
        job = current_job()
        if not job.may_go_on():
            raise Stopped
        self._deliver(partial(self._call, job, call))

    def wait_for(self, queue: str, task: str) -> None:
        """From inside a job, wait for what a queue holds now, and show its progress as `task`."""
        job = current_job()
        with self._changed:
            awaited = list(self._queues.get(queue, ()))
        for other in awaited:
            while not other.has_ended:
                _, done, total = other.progress or ("", 0, 0)
                job.progress = task, done, total
                if job.stop.wait(_GLANCE_SECONDS):
                    raise Stopped
        job.progress = None

    def progress_of(self, queue: str) -> tuple[str, int, int] | None:
        jobs = (job for job, name in self._undelivered.items() if name == queue and job.is_wanted)
        return next((job.progress for job in jobs), None)

    def give_way(self) -> None:
        """Pause the jobs that run `afterwards` at their next checkpoint. They share one interpreter lock."""
        for job in self._undelivered:
            job.pause()

    def drop(self, queue: str | None = None) -> None:
        """Stop a queue's jobs, or all, and forget them."""
        for job, name in self._undelivered.items():
            if queue in (None, name):
                job.is_wanted = False
                job.stop.set()

    def is_busy(self, queue: str | None = None) -> bool:
        return any(job.is_wanted and queue in (None, name) for job, name in self._undelivered.items())

    @property
    def shown(self) -> list[Job]:
        """The running jobs that the user may stop, the newest last."""
        return [job for job in self._undelivered if job.title and job.started and job.is_wanted]

    def wait(self, seconds: float | None = None) -> bool:
        """Whether every job has ended."""
        with self._changed:
            return self._changed.wait_for(lambda: not any(self._queues.values()), seconds)

    def _add(self, queue: str, job: Job) -> None:
        self._undelivered[job] = queue
        job.pause()
        with self._changed:
            if queue not in self._queues:
                self._queues[queue] = deque()
                threading.Thread(target=self._serve, args=(queue,), name=queue, daemon=True).start()
            self._queues[queue].append(job)
            self._changed.notify_all()

    def _serve(self, queue: str) -> None:
        """Run a queue's jobs. The thread lingers, as torch sets up anew for each one that calls it."""
        while True:
            with self._changed:
                if not self._changed.wait_for(lambda: self._queues[queue], _LINGER_SECONDS):
                    del self._queues[queue]
                    return
                job = _running.job = self._queues[queue][0]
            self._deliver(partial(self._finish, job, self._run(job)))
            with self._changed:
                self._queues[queue].popleft().has_ended = True
                self._changed.notify_all()

    def _run(self, job: Job) -> Callable[[], object] | None:
        if not job.may_go_on() and not job.must_finish:
            return None
        job.started = time.monotonic()
        try:
            result = job.work()
        except Exception as error:  # Whatever goes wrong in a job is a message, never the end of the app.
            if job.must_finish and not job.is_wanted:
                self.unheard.append(describe(error))
            subject = f"{job.title}: " if job.title and not job.failed else ""
            return partial(job.failed or self._failed, subject + describe(error))
        return partial(job.then, result) if job.then else None

    def _finish(self, job: Job, call: Callable[[], object] | None) -> None:
        del self._undelivered[job]
        if call:
            self._call(job, call)

    def _call(self, job: Job, call: Callable[[], object]) -> None:
        try:
            if job.is_wanted:
                call()
        except Exception as error:
            self._failed(describe(error))
