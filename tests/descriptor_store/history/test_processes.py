"""Real processes that write at once, are killed, or run out of disk."""

import os
import random
import subprocess
import sys
import time

import pytest

from descriptor_store.history import Store
from tests.descriptor_store.packs import texts

WRITER = """
import sys
from descriptor_store import edits
from descriptor_store.history import Store

label, count, is_stale = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "stale"
with Store() as store:
    print("ready", flush=True)
    sys.stdin.readline()
    for number in range(count):
        text = f"{label} {number}"
        def change(pack):
            return edits.add_descriptor(edits.ensure(pack, "hen"), "hen", text)
        if is_stale and (base := store.find("birds")):
            store.commit("birds", change(store.load(base)), text, base)
        else:
            store.edit("birds", change, text, create=True)
        sys.stdout.write(text + "\\n")
        sys.stdout.flush()
"""

# Dies with a transaction too large for the page cache, so that the file itself is half rewritten.
HALF_WRITTEN = """
import os
from descriptor_store.history import Store

with Store().transaction() as db:
    db.execute("UPDATE objects SET body = randomblob(2000000)")
    os.kill(os.getpid(), 9)
"""

LIMITED = """
import resource, sys
from workbench.cli.app import main

limit = int(sys.argv.pop(1))
resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
main()
"""

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def start_writers(*arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, *map(str, args)], **pipes) for args in arguments
    ]
    for writer in writers:
        assert writer.stdout.readline() == "ready\n"
    for writer in writers:
        writer.stdin.close()
    return writers


def acknowledged(writer):
    with writer:
        return writer.stdout.read().splitlines()


def checked_texts():
    """The latest descriptors, after checking that the file and every version are whole."""
    with Store() as store:
        with store.read() as db:
            assert db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        versions = store.log("birds")
        assert [v.number for v in versions] == list(range(len(versions), 0, -1))
        return next(iter([texts(store.load(version), "hen") for version in versions]))


def run_limited(limit, *args):
    command = [sys.executable, "-B", "-c", LIMITED, str(limit), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True)


def test_writers_that_start_on_a_missing_store_all_land():
    writers = start_writers(*[(f"writer{n}", 15, "stale" if n % 2 else "locked") for n in range(4)])
    written = [text for writer in writers for text in acknowledged(writer)]
    assert [writer.returncode for writer in writers] == [0] * 4
    assert len(written) == 60
    assert sorted(checked_texts()) == sorted(written)


def test_of_two_processes_that_reword_one_descriptor_one_is_refused(store):
    command = [sys.executable, "-m", "workbench", "edit", "birds", "hen", "a red comb"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([*command, text], **pipes) for text in ("a tall comb", "a low comb")]
    errors = "".join(run.communicate()[1] for run in runs)
    assert sorted(run.returncode for run in runs) == [0, 1]
    assert "a tall comb" in errors
    assert "a low comb" in errors
    assert store.head("birds").number == 2


def test_a_kill_loses_no_acknowledged_edit(store):
    rng = random.Random(0)
    for attempt in range(8):
        [writer] = start_writers((f"attempt{attempt}", 10**6, "locked"))
        first = writer.stdout.readline().strip()
        time.sleep(rng.uniform(0, 0.04))
        writer.kill()
        assert {first, *acknowledged(writer)} <= set(checked_texts())


@posix
def test_a_half_written_file_is_rolled_back(store):
    before = checked_texts()
    assert subprocess.run([sys.executable, "-c", HALF_WRITTEN]).returncode == -9
    assert store.path.stat().st_size > 2_000_000
    assert checked_texts() == before


@posix
@pytest.mark.parametrize("room", [0, 1, 1.2])
def test_a_full_disk_is_an_error_and_loses_nothing(store, tmp_path, cli, room):
    rng, before, sheet = random.Random(0), checked_texts(), tmp_path / "large.csv"
    sheet.write_text("class,descriptor\n" + "".join(f"hen,{rng.randbytes(200).hex()}\n" for _ in range(500)))
    run = run_limited(int(store.path.stat().st_size * room), "import", sheet, "--as", "birds")
    assert (run.returncode, run.stdout) == (1, "")
    assert run.stderr.startswith(f"error: cannot use the store {store.path}")
    assert checked_texts() == before
    cli("import", sheet, "--as", "birds")


@posix
def test_an_export_to_a_full_disk_leaves_the_old_file(store, tmp_path):
    (target := tmp_path / "out" / "birds.json").parent.mkdir()
    target.write_text("old")
    run = run_limited(50, "export", "birds", "-o", target, "--force")
    assert (run.returncode, run.stderr.startswith("error: cannot write")) == (1, True)
    assert [(path, path.read_text()) for path in target.parent.iterdir()] == [(target, "old")]


def test_store_commands_do_not_import_torch(store, tmp_path):
    commands = [["--help"], ["list"], ["add", "birds", "hen", "x"], ["log", "birds"], ["diff", "birds"]]
    commands += [["blame", "birds"], ["export", "birds", "-o", "b.json"], ["import", "b.json", "--as", "b"]]
    script = (
        "import sys; from workbench.cli.app import app\n"
        f"for args in {commands}: app(args, standalone_mode=False)\n"
        "assert not {'torch', 'open_clip'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path, capture_output=True)
    assert store.names() == ["b", "birds"]
