import ast
import re
from pathlib import Path

import pytest

from descriptor_store import changes
from tests.workbench.tui import orchard
from tests.workbench.tui.driver import running
from tests.workbench.tui.steps import add_green_variant
from workbench.tui.state.controls import CONTROLS, reword

ROOT = Path(__file__).parents[3]


def literals(file):
    """A file's strings, but for its docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [value for value in constants if isinstance(value, str)]


def test_every_flag_that_a_message_names_has_a_control():
    named = {
        flag: file.name
        for package in ("audits", "descriptor_store")
        for file in (ROOT / package).rglob("*.py")
        for text in literals(file)
        for flag in re.findall(r"(?:^|(?<=\s)|(?<=\s\())--[a-z][a-z-]*", text)
    }
    assert "--map" in named
    missing = {flag: file for flag, file in named.items() if flag not in CONTROLS}
    assert not missing, "add these to CONTROLS in workbench/tui/state/controls.py"


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("name it with --label", "name it with “Label column” (d, More options)"),
        ("the order of --label-names.", "the order of “Label names” (d, More options)."),
        ("rename with --map 'a:--all=b', or", "rename with “Map” 'a:--all=b' (d, More options), or"),
        ("the pack's tag 'x'; --move moves it", "the pack's tag 'x'; “Move” (a box in this form) moves it"),
        ("3 more, which --all and --json list.", "3 more, which “All rows” lists (l in Audit)."),
        ("try --device cpu", "try the start-up option --device cpu"),
    ],
)
def test_flags_become_controls(message, shown):
    assert reword(message) == shown


@pytest.mark.parametrize("text", ["use --force", "it's --force", "both ' and \" --force"])
def test_quoted_text_and_paths_stay(text):
    message = f"no class {text!r} in data/--map or --map.csv"
    assert reword(message) == message


async def test_a_form_names_the_control_that_mends_its_error(new_app, store):
    Path("mine.csv").write_bytes("class,descriptor\ncafé,a terrace\n".encode("cp1252"))
    async with running(new_app(None, data=None)) as user:
        await user.press("i")
        await user.enter("mine.csv")
        message = user.app.screen.message.content.plain
        assert "“Encoding”" in message and "--" not in message
        await user.press("tab", "tab", "tab", "enter", "tab", "tab", "tab")
        await user.enter("cp1252")
        assert store.load(store.head("mine")).class_names == ["café"]


async def test_the_figures_name_controls_and_return_once_the_labels_match(new_app):
    pack = changes.remove(changes.Place("plum")).apply(orchard.PACK)
    async with running(new_app(pack=pack), (160, 50)) as user:
        assert "--map" in user.session.problem and "“Map”" in user.text and "--map" not in user.text
        await user.press("n")
        await user.enter("plum")
        assert user.session.fresh_figures and "Dev figures of @2" in user.text


async def test_provider_limits_are_checked_and_sent(new_app, llm):
    async with running(new_app(data=None)) as user:
        await user.press("g")
        await user.paste("anthropic:claude")
        await user.press("tab", "tab", "tab", "tab", "enter", "tab")
        await user.enter("3")
        assert "takes a whole number from 16" in user.text and not llm.calls
        await user.enter("777")
        assert llm.calls[0].body["max_tokens"] == 777


async def test_tuning_names_its_box_and_can_be_undone(new_app, store):
    misled = changes.add(changes.Place("plum"), ["yellow rind"], 3).apply(orchard.PACK)
    async with running(new_app(pack=misled)) as user:
        store.commit("other", user.session.pack, "Copy")
        await add_green_variant(user)
        untuned = user.session.pack.classes
        await user.press("T")
        await user.enter("other")
        assert "tick “Overwrite” (T, " in user.messages and store.head("other").number == 1
        await user.press("T", "enter")
        assert user.session.pack.classes != untuned
        await user.press("u")
        assert user.session.pack.classes == untuned
