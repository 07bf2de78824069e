import json
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from audits.compare import audit
from audits.options import ModelOptions
from descriptor_store.formats import read_pack
from tests.workbench.tui import orchard
from tests.workbench.tui.driver import running
from tests.workbench.tui.steps import add_green_variant, texts, words
from workbench.tui.app import Workbench
from workbench.tui.kit.jobs import checkpoint
from workbench.tui.screens.gallery import Gallery
from workbench.tui.state import viewer
from workbench.tui.state.attachment import Attachment


async def test_history_diffs_tags_blames_and_reverts(new_app, store):
    async with running(new_app(data=None)) as user:
        await add_green_variant(user)
        await user.press("a")
        await user.enter("green skin")
        await user.press("3")
        detail = user.workspace.history.detail
        assert "1 descriptor added" in detail.text and "variant added" not in detail.text
        await user.press("space", "end")
        assert "@1 → @3" in user.text and "1 variant added, 1 descriptor added" in detail.text

        await user.press("t")
        await user.enter("7")
        assert "cannot name a tag" in user.text
        await user.enter("first, narrow")
        assert store.version("fruit", "narrow").tags == ("first", "narrow")

        await user.press("home", "b")
        assert "@3 green skin  written by ada" in detail.text
        await user.press("end", "r", "y")
        assert store.head("fruit").message == "Revert to fruit@1" and len(texts(store, "apple")) == 1


async def test_from_an_audit_to_a_broken_image_to_its_descriptor(new_app, store, monkeypatch):
    opened = []
    monkeypatch.setattr(viewer, "show", opened.append)
    async with running(new_app()) as user:
        await add_green_variant(user)
        await user.press("3", "a")
        chart = user.workspace.audits.chart
        assert "HARMED" in user.text and store.audits("fruit")[2][-1]["verdict"] == "harmed"
        assert words(chart, "south")[:4] == ["36", "33%", "100%", "▲+67"], "the holdout only"

        chart.go_to(lambda item: hasattr(item, "row") and item.row.name == "lime")
        await user.press("enter", "f", "o")
        gallery = user.app.screen
        assert [(image.kind, image.row % 3) for image in gallery.images.items] == [("broken", 0)] * 4
        assert "Why apple (Green apple)" in user.text and "Why not lime" in user.text and "▀▀▀" in user.text
        assert opened[0].size == (48, 40)
        await user.press("b")
        assert "Why lime" in user.text

        await user.press("enter", "enter")
        assert user.app.focused.value == "green leaves"
        await user.enter("green")
        assert texts(store, "lime")[None] == ["yellow rind", "green"]
        assert not store.load(store.head("fruit")).guided_by[0].holdout_opened


async def test_opening_the_holdout_is_deliberate_and_recorded(new_app, store):
    async with running(new_app()) as user:
        await user.press("4", "a", "enter", "enter", "H", "enter")
        assert len(user.app.screen.images.items) == 36
        await user.press("H", "y")
        assert len(user.app.screen.images.items) == 108
        await user.press("escape", "1")
        await add_green_variant(user)
        await user.press("3", "a")
        assert "Holdout images were opened" in user.workspace.audits.chart.text


async def test_live_figures_and_searches_lead_to_dev_images_only(new_app):
    async with running(new_app(), (160, 50)) as user:
        await user.press("tab", "enter")
        assert user.app.screen.image_set.title == "apple × south"
        assert [image.kind for image in user.app.screen.images.items] == ["wrong"] * 12
        await user.press("escape", "f")
        await user.paste("damson")
        await user.tap("tab")
        await user.enter("purple skin")
        assert isinstance(user.app.screen, Gallery)
        images = user.app.screen.images.items
        assert [image.label for image in images[:6]] == ["plum"] * 6 and {
            image.row % 3 for image in images
        } == {0}


async def test_the_reference_can_be_chosen_and_is_remembered(new_app):
    async with running(new_app()) as user:
        await user.press("c", "enter", "down", "enter", "ctrl+s")
    async with running(new_app(data=None)) as user:
        assert "names" in user.text and words(user.workspace.figures.groups, "north")[3] != "·"


async def test_reports_and_exports_replace_no_file_unasked(new_app):
    Path("fruit.json").write_text("mine")
    async with running(new_app()) as user:
        await add_green_variant(user)
        await user.press("E", "enter")
        assert "would be lost" in user.app.screen.message.content.plain
        await user.press("enter")
        assert Path("fruit.json").read_text() == "mine", "submitting again is no consent"
        await user.press("tab", "tab", "tab", "tab", "space", "enter")
        assert read_pack("fruit.json").all_prompts() == user.session.pack.all_prompts()

        await user.press("E")
        await user.paste("flat.json")
        await user.press("tab", "enter", "down", "down", "down", "enter", "ctrl+s")
        assert "would lose 1 variant" in user.text and not Path("flat.json").exists()
        await user.press("tab", "tab", "space", "enter")
        assert list(json.loads(Path("flat.json").read_text())) == ["apple", "lime", "plum"]

        await user.press("4", "a", "enter", "s", "enter")
        assert "harmed" in Path("fruit-audit.html").read_text().lower()


async def test_another_model_starts_the_figures_anew_and_refuses_the_old_reference(
    store, fruit, tiny_model, tmp_path
):
    from tests.models import save_model

    store.commit("fruit", replace(orchard.PACK, model=tiny_model), "Start")
    app = Workbench(store, "fruit", Attachment(str(fruit), ("region",)), ModelOptions(device="cpu"))
    async with running(app) as user:
        first = user.session.live.dev.engine.model.hash
        await user.press("P", "tab")
        await user.enter(str(save_model(tmp_path / "other", seed=1)))
        live = user.session.fresh_figures
        assert live.dev.engine.model.hash != first and live.previous is live.reference is live.now
        assert "compare with fruit@2, not fruit@1" in user.messages


@pytest.fixture
def controls_may_run(monkeypatch):
    gate, run = threading.Event(), audit.run_controls

    def held(*given):
        while not gate.wait(0.01):
            checkpoint("Encoding random controls", 0, 9)
        return run(*given)

    monkeypatch.setattr(audit, "run_controls", held)
    return gate


async def audit_up_to_its_verdict(user):
    await add_green_variant(user)
    await user.press("3")
    await user.tap("a")
    await user.until(lambda: "HARMED" in user.text and "controls are running" in user.text)


async def test_the_verdict_shows_before_the_controls(new_app, controls_may_run):
    async with running(new_app()) as user:
        await audit_up_to_its_verdict(user)
        chart = user.workspace.audits.chart
        await user.tap("down", "down", "s")
        chosen = chart.item.row.title
        assert "random strings" not in chart.text and "still running" in user.messages
        controls_may_run.set()
        await user.settle()
        assert "random strings" in chart.text and "controls are running" not in chart.text
        assert chart.item.row.title == chosen != "all"


async def test_stopping_the_controls_keeps_the_verdict_and_says_so(new_app, controls_may_run):
    async with running(new_app()) as user:
        await audit_up_to_its_verdict(user)
        await user.press("ctrl+c")
        assert "HARMED" in user.text and "no random-text controls: stopped" in user.text
        await user.press("s")
        await user.enter("report.md")
        assert "controls: stopped" in Path("report.md").read_text()
