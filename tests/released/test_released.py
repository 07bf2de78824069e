"""Today's code opens what the release wrote, and prints what it printed. New JSON keys are allowed."""

import ctypes
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

import pytest

from tests.llm_server import LLMServer
from tests.released import world
from tests.released.cases import CASES, FIXTURES, PACKS, run, run_case

PINNED = json.loads((FIXTURES / "outputs.json").read_text())

# Values that were changed on purpose, and are compared by type only. A key path leaves out list positions,
# and * stands for anything, as in ("audit", "*.finding"): "why it changed".
CHANGED = {
    ("tune", "setting"): "a person's numbers are held, and near ties count as partly right",
    ("tune", "trials.error"): "it is the error of the smooth accuracy",
    ("tune", "trials.balanced"): "a class counts by its number of images, so that luck decides less",
    ("tune", "notes"): "one says that a person's numbers were kept",
    ("fork", "hash"): "a fork's first version records all that was seen in its source",
    ("search", "*"): "a stored pack's holdout is no longer ranked unasked",
}

# Values that no two machines or runs share. They too are compared by type only.
UNSTABLE = {
    ("doctor", "*.detail"): "describes the machine",
    ("cache", "bytes"): "depends on what ran before",
    ("demo", "*"): "its pictures are drawn by packages of any version",
    ("generate", "*.reply"): "the hash covers the server's port",
    ("expand", "*.reply"): "the hash covers the server's port",
    ("suggest", "*.reply"): "the hash covers the server's port",
}
TOLERANCE = 1e-3  # Embeddings are rounded to float16.


def differences(command, released, today, path="", exact=True):
    """A line for each released key that is missing today or has another value."""
    if any(command == name and fnmatch(path, pattern) for name, pattern in CHANGED | UNSTABLE):
        exact = False
    if isinstance(released, dict) and isinstance(today, dict):
        for key, value in released.items():
            inner = f"{path}.{key}".removeprefix(".")
            if key in today:
                yield from differences(command, value, today[key], inner, exact)
            else:
                yield f"{inner} is missing"
    elif isinstance(released, list) and isinstance(today, list):
        has_more_notes = path == "notes" and len(today) > len(released)
        if exact and len(released) != len(today) and not has_more_notes:
            yield f"{path} had {len(released)} items and has {len(today)}: {today!r:.300}"
        for old, new in zip(released, today):
            yield from differences(command, old, new, path, exact)
    elif not agree(released, today, exact):
        yield f"{path} was {released!r:.300} and is {today!r:.300}"


def agree(released, today, exact):
    if not exact:
        kinds = {type(released), type(today)}
        return len(kinds) == 1 or kinds == {int, float} or None in (released, today)  # JSON has one number.
    if isinstance(released, float):
        return today == pytest.approx(released, abs=TOLERANCE)
    return type(released) is type(today) and released == today


def assert_as_released(case, results):
    found = []
    for line, today in results.items():
        released = PINNED["cases"][case][line]
        assert today["exit"] == released["exit"], line
        found += [f"{line}: {text}" for text in differences(line.split()[0], released["json"], today["json"])]
    assert not found, "\n".join(found)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return world.build(tmp_path_factory.mktemp("released"))


@pytest.fixture
def store(private_home, folder, monkeypatch):
    """A copy of the pinned store, in the surroundings in which it was made."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("WORKBENCH_AUTHOR", "ada")
    monkeypatch.setenv("WORKBENCH_CACHE", str(folder / "cache"))
    with LLMServer(world.answer) as llm:
        llm.serve_all(monkeypatch)
        yield Path(shutil.copyfile(FIXTURES / "store.sqlite", os.environ["WORKBENCH_STORE"]))


def rows(path, table):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        return db.execute(f"SELECT * FROM {table}").fetchall()


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.real] if case == "demo" else []) for case in CASES]
)
def test_commands_print_what_they_did(store, case):
    assert_as_released(case, run_case(case, PINNED["reply"]))


def test_every_released_command_is_pinned():
    assert {case: list(results) for case, results in PINNED["cases"].items()} == CASES
    assert {line.split()[0] for lines in CASES.values() for line in lines} == set(PINNED["commands"])


def test_the_pinned_store_uses_every_table():
    path = FIXTURES / "store.sqlite"
    tables = [name for kind, name, *_ in rows(path, "sqlite_master") if kind == "table"]
    assert len(tables) == 9 and all(rows(path, table) for table in tables)
    assert len(rows(path, "versions")) == sum(PACKS.values())


@pytest.mark.parametrize("kind", ["holdout", "clustered holdout", "pending holdout", "exported holdout"])
def test_the_pinned_audits_leave_out_dev_images_also_when_resaved(kind):
    audits = [[*PINNED["cases"][f"{kind} of {data}"].values()][-1] for data in ("photos", "resaved")]
    original, resaved = (audit["json"]["overall"]["n"] for audit in audits)
    assert original == resaved < 70


def test_settings_and_replies_outlast_an_edit(store):
    """No command prints the app's settings, or lists the replies."""
    assert run("add fruit plum 'a dusty look'")["json"]["ref"] == "fruit@12"
    assert rows(store, "settings") == rows(FIXTURES / "store.sqlite", "settings")
    for _, digest, *_, text, _, _, _ in rows(FIXTURES / "store.sqlite", "replies"):
        assert text in run(f"reply {digest}")["json"].values()


def test_a_pack_file_is_exported_again_as_it_was(store, tmp_path):
    run(f"import {FIXTURES / 'pack.json'} --as again")
    run(f"export again -o {tmp_path / 'again.json'} --format pack")
    released, today = (json.loads(p.read_text()) for p in (FIXTURES / "pack.json", tmp_path / "again.json"))
    assert not [*differences("export", released, today)]


def obey_permissions():
    """Root may write any file. Without CAP_DAC_OVERRIDE (1), given up by PR_CAPBSET_DROP (24), it may not."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(24, 1, 0, 0, 0) == 0


READER = """
import json, os, sys
from tests.released.cases import run
assert not os.access(os.environ["WORKBENCH_STORE"], os.W_OK)
print(json.dumps({line: run(line.replace("{reply}", sys.argv[1])) for line in sys.argv[2:]}))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="gives up a capability of Linux")
def test_a_read_only_store_opens_whole(store):
    cases = ["versions", "history", "proposals"]
    store.chmod(0o444)
    store.parent.chmod(0o555)
    reader = subprocess.run(
        [sys.executable, "-c", READER, PINNED["reply"], *(line for case in cases for line in CASES[case])],
        cwd=Path(__file__).parents[2],
        preexec_fn=obey_permissions,
        capture_output=True,
        text=True,
    )
    store.parent.chmod(0o755)
    assert reader.returncode == 0, reader.stderr
    results = json.loads(reader.stdout)
    for case in cases:
        assert_as_released(case, {line: results[line] for line in CASES[case]})
    assert store.read_bytes() == (FIXTURES / "store.sqlite").read_bytes()


def test_the_comparison_allows_new_keys_and_nothing_else():
    released = {"rows": [{"n": 3, "p": 0.5, "finding": None}]}
    assert not [*differences("audit", released, {"rows": [{"n": 3, "p": 0.5001, "finding": None, "new": 1}]})]
    assert len([*differences("show", released, {"rows": [{"n": 4, "p": 0.51}, {}]})]) == 4
