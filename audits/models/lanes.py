"""Two halves of a batch side by side, each on half of the cores.

Cores that share one operation wait for each other after every step. In lanes they wait once a batch.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from torch import Tensor

_LANES = 2


def in_lanes(work: Callable[[Any], Tensor], batch: Any, least: int) -> Tensor:
    """`work(batch)`, split if the cores divide evenly and the batch has at least `least` items."""
    threads = torch.get_num_threads()
    run = torch.inference_mode()(work)
    if threads % _LANES or len(batch) < least:
        return run(batch)
    middle = len(batch) // 2
    return torch.cat(list(_pool(threads).map(run, [batch[:middle], batch[middle:]])))


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    pool, everyone = ThreadPoolExecutor(_LANES), threading.Barrier(_LANES)

    def narrow(_: int) -> None:
        torch.get_num_threads()  # A thread's first call resets its count, so that must come before.
        torch.set_num_threads(threads // _LANES)
        everyone.wait()

    list(pool.map(narrow, range(_LANES)))
    torch.set_num_threads(threads)  # The last count set is also the default of new threads.
    return pool


if hasattr(os, "register_at_fork"):  # A forked child has the pool but not its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
