import threading
from pathlib import Path

import pytest

import workbench
from audits.options import ModelOptions
from descriptor_store import edits
from tests.workbench.tui import orchard
from tests.workbench.tui.driver import running
from tests.workbench.tui.steps import add_green_variant, texts, words
from workbench.tui.app import Workbench
from workbench.tui.screens.grid import Grid
from workbench.tui.state import weak_spots
from workbench.tui.state.attachment import Attachment

LARGE = (160, 50)


@pytest.fixture
def ungrouped(store, encoder, fruit):
    store.commit("fruit", orchard.PACK, "Import fruit.csv")
    return Workbench(store, "fruit", Attachment(str(fruit)), ModelOptions(encoder, "cpu"))


async def open_spot(user, title):
    spots = user.workspace.figures.spots
    spots.focus()
    assert spots.go_to(lambda item: getattr(item, "title", "").startswith(title))
    await user.settle()
    await user.press("enter")
    assert isinstance(user.app.screen, Grid)


async def test_slices_and_confusions_fill_the_pane_and_follow_edits(ungrouped):
    async with running(ungrouped) as user:
        spots = user.workspace.figures.spots
        assert "Weakest slices" in user.text and "Commonest confusions" in user.text
        assert words(spots, "apple → lime") == ["12"]
        assert spots.text.splitlines()[1].split()[:3] == ["apple", "20", "40%"]
        await add_green_variant(user)
        assert spots.text.splitlines()[1].split() == ["apple", "20", "100%", "+60"]
        assert words(spots, "lime → apple") == ["4"] and "apple → lime" not in spots.text


async def test_groups_come_first_where_there_is_no_room(new_app):
    async with running(new_app(), (80, 16)) as user:
        assert "south" in user.text and "Weakest slices" not in user.text
        await user.pilot.resize_terminal(*LARGE)
        await user.settle()
        assert "south" in user.text and "apple → lime" in user.text


async def test_an_edits_figures_neither_wait_for_the_slices_nor_restart_them(ungrouped, monkeypatch):
    release, find, searches = threading.Event(), weak_spots.find_slices, []

    def slowly(live):
        searches.append(live.now.source.label)
        return release.wait() and find(live)

    monkeypatch.setattr(weak_spots, "find_slices", slowly)
    async with running(ungrouped, settled=False) as user:
        try:
            await user.until(lambda: "Looking…" in user.text and "apple → lime" in user.text)
            await user.tap("v")
            await user.paste("Green apple")
            await user.tap("enter")
            await user.until(lambda: "Dev figures of @2 " in user.text)
        finally:
            release.set()
        await user.settle()
        assert user.workspace.figures.spots.text.splitlines()[1].split() == ["apple", "20", "100%", "+60"]
        assert searches == ["fruit@1"]
        await user.press("n")
        await user.enter("fig")
        assert searches == ["fruit@1", "fruit@3"]


async def test_the_grid_pages_through_dev_images_and_leads_to_their_reasons(ungrouped, store):
    async with running(ungrouped) as user:
        await open_spot(user, "apple:")
        grid = user.app.screen
        assert "12 of 20 dev images wrong" in user.text and "never a claim" in grid.image_set.notes[0]
        assert all(image.row % 3 == 0 for image in grid.image_set.images)
        assert "▀" in user.text and "→ lime" in user.text and "24.png" in user.text
        await user.press("pagedown", "pagedown", "pagedown", "pagedown", "pagedown", "left")
        assert grid.index == 18 and len(grid.tiles.pictures) == len(grid.tiles.captions)
        await user.press("enter")
        assert user.app.screen.images.item is grid.image_set.images[18]
        await user.press("r")
        assert user.app.screen is user.workspace and texts(store, "apple") == {None: ["a short stalk"]}


async def test_image_rows_give_file_group_and_margin(new_app, fruit, encoder):
    async with running(new_app(), LARGE) as user:
        await add_green_variant(user)
        await user.press("down", "left", "down", "i")
        gallery = user.app.screen
        image = gallery.images.item
        assert (image.kind, image.label) == ("broken", "lime")
        assert "broken 4" in user.text and "wrong 4" in user.text
        explanation = gallery.image_set.explain(image, user.session.pack)
        winner, label = (side.score for side in explanation.sides)
        assert image.margin == pytest.approx(label - winner, abs=1e-3) and image.margin < 0
        assert f"{image.margin:+.3f}" in user.text and f"{image.row}.png, north" in user.text
        assert all(other.margin > 0 for other in gallery.images.items if other.kind == "right")


async def test_classes_at_zero_sort_by_margin(new_app):
    pack = edits.set_offset(edits.set_offset(orchard.PACK, "lime", 2), "plum", -1)
    async with running(new_app(pack=pack), LARGE) as user:
        await user.press("s")
        assert [cls.name for cls in user.workspace.curate.class_list.rows.items] == ["plum", "apple", "lime"]


async def test_a_harmed_version_opens_with_its_losses(new_app, store):
    store.commit("fruit", orchard.PACK, "Import")
    async with running(new_app()) as user:
        assert "Nothing to compare with yet." in user.text
    store.commit("fruit", edits.set_offset(orchard.PACK, "plum", -2), "Sink plum")
    async with running(new_app()) as user:
        assert "1 class lost" in user.text and "-100" in " ".join(
            words(user.workspace.figures.losers, "plum")
        )


async def test_the_audit_form_adds_slices(ungrouped):
    async with running(ungrouped, LARGE) as user:
        await user.press("4", "a")
        next(box for box in user.app.screen.query("Checkbox") if "Slices" in box.label.plain).value = True
        await user.press("ctrl+s")
        assert user.workspace.audits.audit.by == ["slice"] and "apple: green" in user.text


async def test_a_new_pack_takes_a_manifests_labels_and_points_to_g(new_app, store, fruit):
    async with running(new_app(None, data=None)) as user:
        await user.press("n")
        await user.paste("mine")
        await user.tap("tab", "tab", "tab")
        Path("ids.csv").write_text("path,label\na.png,0\nb.png,1\n")
        await user.enter("ids.csv")
        assert "ids.csv" in user.app.screen.message.content.plain and not store.find("mine")
        await user.enter(str(fruit))
        assert workbench.load_pack("mine").class_names == ["apple", "lime", "plum"]
        assert "g asks LLMs" in user.text and user.session.live.total.overall.n == 36


async def test_q_asks_only_while_work_would_be_lost(new_app):
    release = threading.Event()
    async with running(new_app(data=None)) as user:
        user.app.jobs.latest("llm", release.wait)
        await user.tap("q")
        await user.until(lambda: "still running" in user.text)
        release.set()
        await user.press("escape")
        await user.tap("q")
        await user.until(lambda: user.app.return_code == 0)
