"""Timing one side of a benchmark in a process of its own, so that its peak memory is its own."""

import multiprocessing
import os
import platform
import re
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Measured:
    seconds: float
    answer: object
    peak_mb: float


def best_of(repeats, work):
    """The least time of several runs, and the last run's result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def measure(side, *arguments):
    """`side` returns its seconds and its answer, and its peak bytes if this process did not hold them."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, side, arguments).result()


def _run(side, arguments):
    multiprocessing.set_start_method(None, force=True)  # Workers start as they would in a user's program.
    seconds, answer, *peak = side(*arguments)
    return Measured(seconds, answer, peak[0] / 1e6 if peak else peak_mb())


def peak_mb():
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss starts from the parent's.
        return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def hardware():
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{name[1] if name else platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
