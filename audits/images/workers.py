"""Work on images that runs ahead of its consumer, in threads or in processes.

The processes are fresh interpreters that answer through pipes. Unlike `multiprocessing`'s, they can be
started from any thread, need no main guard in a user's script, and take no room in /dev/shm.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from typing import IO, Any, TypeVar, cast

from audits.arrays import Indices
from audits.models.devices import cores
from audits.models.fallbacks import note_once
from descriptor_store.common.errors import WorkbenchError

_PIPE_BYTES = 2**20
# A site's own start-up code may print before this.
_READY = b"\0ready\n"
_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


@contextmanager
def ahead(
    work: Callable[[_Job], _Result], jobs: Iterable[_Job], threads: int, depth: int
) -> Iterator[Iterator[_Result]]:
    """The jobs' results in order. Threads start at once, and stay `depth` jobs ahead of the caller."""
    pool, waiting = ThreadPoolExecutor(threads), iter(jobs)
    pending: deque[Future[_Result]] = deque()

    def results() -> Iterator[_Result]:
        for job in waiting:
            pending.append(pool.submit(work, job))
            yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        pending.extend(pool.submit(work, job) for _, job in zip(range(depth), waiting))
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)


def in_batches(
    work: Callable[[int], Any], items: Indices, size: int
) -> Generator[tuple[Indices, list[Any]], None, None]:
    """Batches of items with their results. Threads work on the next two while the caller uses one."""
    with ahead(work, items.tolist(), cores(), 2 * size) as results:
        for start in range(0, len(items), size):
            batch = items[start : start + size]
            yield batch, [next(results) for _ in batch]


@contextmanager
def in_processes(work: Callable[[_Job], _Result], count: int) -> Iterator[Callable[[_Job], _Result]]:
    """`work` as a function for `count` threads at once, each served by a process with a copy of it."""
    idle: SimpleQueue[_Worker] = SimpleQueue()
    pickled = pickle.dumps(work, pickle.HIGHEST_PROTOCOL)

    def call(job: _Job) -> _Result:
        worker = idle.get()
        try:
            return cast(_Result, worker.ask(job))
        except WorkbenchError:  # A picture in memory that cannot be sent. `work` will say what is wrong.
            pass
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            worker.stop()  # Its later answers could be out of step.
            note_once("a worker process has stopped; threads take over its share")
        finally:
            idle.put(worker)
        return work(job)

    with ExitStack() as stack:
        for _ in range(count):
            idle.put(worker := _Worker(pickled))
            stack.callback(worker.stop)
        yield call


class _Worker:
    """A process that starts with its first job, and ends when this one closes the pipe or dies."""

    def __init__(self, pickled_work: bytes) -> None:
        self._unsent = pickled_work
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, job: object) -> object:
        question = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
        self._process = self._process or _start()
        questions, answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        questions.writelines([self._unsent, question])
        questions.flush()
        while self._unsent and not (line := answers.readline()).endswith(_READY):
            if not line:
                raise EOFError
        self._unsent = b""
        return pickle.load(answers)

    def stop(self) -> None:
        if self._process:
            with suppress(OSError), self._process as process:
                process.kill()


def _start() -> "subprocess.Popen[bytes]":
    one_core = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # Nothing may print over the app.
        env=os.environ | one_core | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C is for this process to handle.
    )
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # Past a user's quota, the pipe stays small.
            fcntl.fcntl(cast(IO[bytes], process.stdout), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return process


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # What a library prints must not land among the answers.
        answers.write(_READY)
        work = pickle.load(sys.stdin.buffer)
        while True:
            pickle.dump(work(pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


if __name__ == "__main__":
    _serve()
