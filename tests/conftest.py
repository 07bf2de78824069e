import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from audits.models import fallbacks
from descriptor_store.history import Store
from tests.descriptor_store import packs

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"shared_data", "demo_files", "programs"} & set(item.fixturenames):
            item.add_marker(pytest.mark.real)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


def missing(reason):
    """A developer may lack what a test needs, but CI must run everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        missing("needs the real images in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def session_cache(tmp_path_factory):
    """One embedding cache for the run, so that real images are embedded once."""
    return Path(os.environ.get("WORKBENCH_TEST_CACHE") or tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def demo_files(tmp_path_factory):
    """The demo's folder, drawn once. Copy it before you write in it."""
    from workbench.demo import prepare

    return prepare(tmp_path_factory.mktemp("demo")).manifest.parent


@pytest.fixture(autouse=True)
def private_home(tmp_path, session_cache, monkeypatch):
    """No test sees the developer's store, cache, keys or provider addresses."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "WORKBENCH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("WORKBENCH_STORE", str(tmp_path / "store.sqlite"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))
    monkeypatch.setenv("WORKBENCH_CACHE", str(session_cache))
    monkeypatch.setattr(fallbacks, "_noted", [])


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `workbench ARGS` in this process, and check its exit code."""
    from workbench.cli.app import main

    def run(*args, code=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["workbench", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        result = Run(stop.value.code or 0, *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a small CLIP with seeded random weights, for tests of plumbing."""
    from tests.models import save_model

    return str(save_model(tmp_path_factory.mktemp("tiny-model")))


@pytest.fixture
def store():
    """The store that the command line also uses, holding birds@1."""
    with Store() as opened:
        opened.commit("birds", packs.birds(), "Start")
        yield opened
