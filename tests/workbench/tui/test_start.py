import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from audits.options import DataOptions
from tests.descriptor_store.packs import birds
from tests.workbench.tui import orchard
from tests.workbench.tui.driver import running
from workbench import demo
from workbench.cli.commands import tui
from workbench.tui.app import Workbench
from workbench.tui.state.attachment import Attachment


async def test_import_attach_and_come_back(new_app, store, fruit):
    Path("mine.csv").write_text("class,descriptor\napple,red skin\nlime,yellow rind\nplum,purple skin\n")
    async with running(new_app(None, data=None)) as user:
        await user.press("i")
        await user.enter("missing.csv")
        assert "missing.csv: No such file" in user.text
        await user.enter("mine.csv")
        await user.press("d")
        await user.enter(os.path.relpath(fruit))
        await user.press("ctrl+s", "ctrl+t")
        assert user.session.live.total.groups[0].by == "region"
    assert store.settings("mine")["attachment"]["data"] == str(Path(os.path.relpath(fruit)).absolute())

    store.commit("another", orchard.PACK, "Start")
    async with running(new_app(None, data=None)) as user:
        assert not user.app.current_theme.dark
        await user.press("enter")
        assert "mine@1" in user.text and "south" in user.text
        await user.press("ctrl+o", "down", "enter")
        assert "another@1" in user.text and "south" not in user.text


async def test_an_import_lists_what_it_removes(new_app, store):
    Path("mine.csv").write_text("class,descriptor\nhen,a red comb\nhen,brown feathers\nowl,large eyes\n")
    store.commit("birds", birds(), "Start")
    async with running(new_app(None, data=None)) as user:
        await user.press("i")
        await user.paste("mine.csv")
        await user.press("tab")
        await user.enter("birds")
        assert "removed 'a short beak' from class 'hen'" in user.messages and "“Made from”" in user.messages


async def test_a_new_pack_from_class_names(new_app, store):
    async with running(new_app(None, data=None)) as user:
        await user.press("n")
        await user.tap(*"pets", "tab", *"cat", "enter", *"dog", "enter", *"Cat")
        await user.press("ctrl+s")
        assert "'cat' (line 1 and line 3)" in user.text
        await user.press("s", "ctrl+s")
        assert store.load(store.head("pets")).class_names == ["cat", "dog", "Cats"]
        assert "Press d to attach" in user.text


async def test_the_demo_opens_with_figures_and_keeps_edits(new_app, store, tmp_path, monkeypatch):
    (examples := tmp_path / "examples").mkdir()
    for path in demo.EXAMPLES.glob("*.csv"):  # A tenth of the emoji do.
        header, *rows = path.read_text().splitlines()
        (examples / path.name).write_text("\n".join([header, *(rows if "-" in path.name else rows[::10])]))
    monkeypatch.setattr(demo, "EXAMPLES", examples)
    async with running(new_app(None, data=None)) as user:
        await user.press("enter")
        assert "twemoji" in user.text and "vs@1" in user.text and "Press I" in user.text
        await user.press("a")
        await user.enter("whiskers")
        await user.press("ctrl+o", "d")
        assert user.session.version.ref == "catalogue-demo@2" and user.session.fresh_figures


async def test_help_and_the_palette_reach_the_keys(new_app):
    async with running(new_app(data=None)) as user:
        await user.press("?")
        assert "Move the descriptor to another variant" in user.app.screen.rows.text
        await user.press("end")
        assert "Lint has a remark" in user.text
        await user.press("escape")
        await user.tap("ctrl+p", *"export")
        await user.until(
            lambda: "Export  (E)" in user.text and "Undo" not in user.text.split("Export")[1][:400]
        )
        await user.press("enter")
        await user.until(lambda: "fruit.json" in user.text)


async def test_data_that_has_gone_is_a_message(new_app, tmp_path):
    async with running(new_app(data=tmp_path / "gone.csv")) as user:
        assert "gone.csv" in user.session.problem and "No figures" in user.text
        await user.press("T", "4", "a", "f")
        assert user.app.screen is user.workspace


def test_imagenets_list_is_not_remembered_as_a_path():
    attachment = Attachment("val", reading=DataOptions(label_names="imagenet"))
    assert attachment.anchored().reading.label_names == "imagenet"


def test_the_command_line_overrides_only_what_it_gives(tmp_path):
    remembered = Attachment(str(tmp_path / "a.csv"), ("region",), "farm")
    assert Attachment().over(remembered) == Attachment("a.csv").over(remembered) == remembered
    assert Attachment(by=("year",)).over(remembered) == Attachment(remembered.data, ("year",), "farm")
    assert Attachment("b.csv").over(remembered) == Attachment("b.csv")


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["lst"], 2, "No such command or pack 'lst' (did you mean 'list'"),
        (["lst", "--json"], 2, "did you mean 'list'"),
        (["audt", "data.csv", "--after", "fruit"], 2, "No such command 'audt' (did you mean 'audit'"),
        (["--device", "cpu", "slices", "fruit"], 2, "Options go after the command"),
        (["friut"], 2, "did you mean 'fruit'"),
        (["fruit", "--dta", "x"], 2, "did you mean '--data'"),
        (["tui", "friut"], 1, "no pack 'friut'"),
        (["fruit"], 1, "needs a terminal"),
        (["--data", "x.csv"], 1, "needs a terminal"),
        (["demo", "--tui"], 1, "needs a terminal"),
        ([], 2, "Usage"),
    ],
)
def test_without_a_terminal_or_with_a_typo_the_command_says_so(cli, store, arguments, code, said):
    store.commit("fruit", orchard.PACK, "Start")
    result = cli(*arguments, code=code)
    assert said in " ".join((result.out + result.err).replace("│", " ").split())


@pytest.mark.parametrize(
    ("arguments", "pack", "by"),
    [
        ([], None, ()),
        (["fruit", "--data", "d.csv", "--by", "region"], "fruit", ("region",)),
        (["--by=region", "fruit"], "fruit", ("region",)),
        (["tui", "fruit"], "fruit", ()),
    ],
)
def test_ways_to_open_the_app(cli, store, monkeypatch, arguments, pack, by):
    store.commit("fruit", orchard.PACK, "Start")
    apps = []
    monkeypatch.setattr(tui, "has_terminal", lambda: True)
    monkeypatch.setattr("workbench.cli.app.has_terminal", lambda: True)
    monkeypatch.setattr(tui, "gc", Mock())
    monkeypatch.setattr(Workbench, "run", lambda app: apps.append(app))
    cli(*arguments)
    [app] = apps
    assert (app._opened and app._opened.current.version.pack, app._given.by) == (pack, by)


def test_the_first_paint_needs_no_heavy_import(store, fruit):
    store.commit("fruit", orchard.PACK, "Start")
    script = f"""
import asyncio, sys
import workbench.cli.app
from descriptor_store.history import Store
from tests.workbench.tui.driver import running
from workbench.tui.app import Attachment, Session, Workbench
heavy = {{"torch", "numpy", "openai", "anthropic"}}
Session.start = lambda *_: print(sorted(heavy & set(sys.modules)), file=sys.__stdout__)
async def main():
    async with running(Workbench(Store(), "fruit", Attachment({str(fruit)!r}))) as user:
        assert "red skin" in user.text
asyncio.run(main())
"""
    root = Path(__file__).parents[3]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, "[]"), done.stderr
