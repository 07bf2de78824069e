"""The wheel, installed outside the checkout, and the manners of the command."""

import json
import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OPEN_THE_APP = """
import asyncio, workbench
from descriptor_store.history import Store
from workbench.tui.app import Workbench
assert "site-packages" in workbench.__file__
async def main():
    async with Workbench(Store()).run_test() as pilot:
        await pilot.pause()
        print(pilot.app.export_screenshot())
asyncio.run(main())
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The scripts of a new environment that holds the wheel and borrows its dependencies from this one."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder / "venv")
    pip, quiet = [sys.executable, "-m", "pip"], {"check": True, "capture_output": True}
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, ROOT], **quiet)
    install = ["--python", folder / "venv/bin/python", "install", "--no-deps", *folder.glob("*.whl")]
    subprocess.run([*pip, *install], **quiet)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    return folder / "venv/bin"


@pytest.fixture
def run(programs, tmp_path):
    def run(program, *arguments, **variables):
        command = [programs / program, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_wheel_runs_the_demo_an_audit_and_the_app(run, tmp_path):
    assert "By style" in run("workbench", "demo", "--folder", "emoji")
    run("workbench", "import", "emoji/emoji-inclusive.csv", "--as", "emoji")
    run("workbench", "export", "emoji", "-o", "emoji.json")
    result = json.loads(
        run("workbench", "audit", "emoji/emoji.csv", "--after", "emoji.json", "--html", "a.html", "--json")
    )
    assert f"Verdict: {result['verdict']}" in (tmp_path / "a.html").read_text()
    assert "emoji" in run("python", "-c", OPEN_THE_APP)


def test_version_and_completion(run):
    assert run("workbench", "--version").startswith("descriptor-workbench 0.")
    words = {"_WORKBENCH_COMPLETE": "complete_bash", "COMP_WORDS": "workbench au", "COMP_CWORD": "1"}
    assert run("workbench", **words).split() == ["audit"]


def test_a_closed_pipe_is_no_error_to_read(programs, tmp_path):
    (tmp_path / "big.json").write_text(json.dumps({f"class {n}": ["a long tail"] * 20 for n in range(500)}))
    command = f"{programs}/workbench show big.json | head -1"
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (len(done.stdout.splitlines()), done.stderr) == (1, "")


def test_doctor_tells_of_a_key_but_not_the_key(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    out = cli("doctor").out
    assert "OPENAI_API_KEY is set" in out and "self-test passed" in out and "sk-secret" not in out
