"""Input past a limit is refused by name, in a process with too little memory to take it in."""

import os
import resource
import subprocess
import sys

import pytest

from descriptor_store.common import limits
from tests.audits.images.test_decode import png_claiming

MEMORY_CAP = 2**30


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def holding(content):
    return lambda path: path.write_bytes(content())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("command", "name", "write"),
    [
        ("check .", "cat/huge.png", holding(lambda: png_claiming(16_100, 16_100))),
        ("check .", "cat/huge.jpg", sparse(4 * MEMORY_CAP)),
        ("check data.csv", "data.csv", sparse(4 * MEMORY_CAP)),
        (
            "check data.csv --by g",
            "data.csv",
            holding(lambda: b"path,g\n" + b"".join(b"%d,%d\n" % (n, n) for n in range(9999))),
        ),
        ("show pack.json", "pack.json", sparse(4 * MEMORY_CAP)),
        ("show pack.json", "pack.json", holding(lambda: b'{"a":' * 1_000_000)),
        (
            "show pack.csv",
            "pack.csv",
            holding(lambda: b"class,descriptor\n" + b"a,b\n" * (limits.DESCRIPTORS + 1)),
        ),
    ],
    ids=["pixels", "image bytes", "manifest bytes", "groups", "pack bytes", "nesting", "descriptors"],
)
def test_refusal_under_a_memory_cap(tmp_path, command, name, write):
    (tmp_path / "cat").mkdir()
    write(tmp_path / name)
    run = subprocess.run(
        [sys.executable, "-m", "workbench", *command.split()],
        cwd=tmp_path,
        # Every thread reserves address space, which the cap counts.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
        capture_output=True,
        text=True,
    )
    said = run.stdout + run.stderr
    assert (run.returncode, "Traceback" in said) == (1, False), said
    assert name in said and "limit of" in said
