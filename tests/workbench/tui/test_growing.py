"""Figures on a part of dev, while the rest is embedded."""

import threading

import pytest

from audits.holdout import collector
from audits.study import Study
from descriptor_store import edits
from tests.workbench.tui import orchard
from tests.workbench.tui.driver import running
from tests.workbench.tui.steps import add_green_variant, expand
from workbench.tui.kit.jobs import checkpoint

LARGE = (160, 50)
DEV, ALL = 36, 108


@pytest.fixture
def parts(monkeypatch):
    """Lets dev grow by one part for each `release`. The first needs none."""
    allowed, grow = threading.Semaphore(0), Study.growing_dev

    def step_by_step(*given):
        for dev in grow(*given):
            yield dev
            while dev.is_partial and not allowed.acquire(timeout=0.01):
                checkpoint("Embedding images", len(dev.rows), dev.expected)

    monkeypatch.setattr(collector, "_FIRST_PART", 6)
    monkeypatch.setattr(Study, "growing_dev", step_by_step)
    return allowed


async def rest(user):
    """Wait for the figures and what follows them, but not for the embedding."""
    queues = ("store", "figures", "worth", "spots", "effects", "proposals", "page", "form", "llm")
    for _ in range(3):
        await user.until(lambda: user.session.fresh_figures and not any(map(user.app.jobs.is_busy, queues)))
        await user.pilot.pause(0.01)


async def act(user, *keys):
    for key in keys:
        await (user.paste(key[1:]) if key[0] == "=" else user.tap(key))
        await rest(user)


async def grow(user, parts):
    smaller = user.session.live.dev
    parts.release()
    await user.until(lambda: user.session.live.dev is not smaller)
    await rest(user)


async def finish(user, parts):
    parts.release(100)
    await user.settle()


def all_figures(user):
    pane, curate = user.workspace.figures, user.workspace.curate
    lists = pane.groups, pane.losers, curate.class_list.rows, curate.descriptors, curate.profile
    return [rows.text for rows in lists]


async def test_partial_figures_are_marked_wherever_they_stand(new_app, parts, encoder):
    async with running(new_app(), LARGE, settled=False) as user:
        await rest(user)
        assert user.session.live.total.overall.n == 6 and sum(encoder.image_batches) < DEV
        top, *lines = user.text.splitlines()
        assert "dev 6 of ~36, growing" in top and "Dev figures of @1 (partial)" in lines[0]
        assert "(partial)" in lines[1].split("│")[0] and "descriptors (partial)" in user.text
        assert "confusions (partial)" in user.text and "once dev is whole" in user.text
        await user.tap("v")
        await user.paste("Green apple")
        await user.until(lambda: "If saved (partial)" in user.text)
        await act(user, "escape", "i")
        assert "from the first 6 of about 36 dev images" in user.text
        await act(user, "escape")
        await finish(user, parts)
        assert "partial" not in user.text and "growing" not in user.text and "is whole" not in user.text
        assert user.session.live.total.overall.n == DEV and sum(encoder.image_batches) < ALL


async def test_edits_go_on_and_end_in_the_figures_of_a_cached_run(new_app, parts, store):
    async with running(new_app(), LARGE, settled=False) as user:
        await rest(user)
        await act(user, "v", "=Green apple", "enter", "a", "=green skin", "enter")
        await grow(user, parts)
        await act(user, "u")
        assert "Dev figures of @4 (partial)" in user.text
        assert store.load(store.head("fruit")).guided_by, "a version records the part that guided it"
        await finish(user, parts)
        grown = all_figures(user)
    async with running(new_app("again"), LARGE) as user:
        await add_green_variant(user)
        await user.press("a")
        await user.enter("green skin")
        await user.press("u")
        assert all_figures(user) == grown and "▲+67" in grown[0]


async def test_cursors_and_focus_stay_as_the_figures_grow(new_app, parts):
    async with running(new_app(), LARGE, settled=False) as user:
        await rest(user)
        await grow(user, parts)
        await grow(user, parts)
        await act(user, "s", "down")
        curate, groups = user.workspace.curate, user.workspace.figures.groups
        groups.focus()
        await act(user, "down")
        chosen = curate.class_list.rows.item.name, groups.item.row.name
        await finish(user, parts)
        assert (curate.class_list.rows.item.name, groups.item.row.name) == chosen
        assert user.app.focused is groups


async def test_review_marks_effects_on_a_part_and_measures_them_again(new_app, parts, llm):
    async with running(new_app(), settled=False) as user:
        await rest(user)
        user.settle, settle = lambda: rest(user), user.settle
        await expand(user)
        await act(user, "2")
        column = user.app.focused
        chosen = column.item.key
        assert "(partial)" in column.text and "(partial)" in user.text.splitlines()[-4]
        user.settle = settle
        await finish(user, parts)
        assert "partial" not in user.text and "fixes 12" in column.text and column.item.key == chosen


async def test_tuning_waits_for_the_whole_dev_set(new_app, parts, store):
    async with running(new_app(), settled=False) as user:
        await rest(user)
        await act(user, "T", "enter")
        await user.until(lambda: "Waiting for the whole dev set" in user.text)
        assert store.head("fruit").number == 1
        await finish(user, parts)
        [record] = store.load(store.head("fruit")).guided_by
        assert not record.partial and f"on {DEV} dev images" in store.head("fruit").message


async def test_stopping_keeps_the_part_and_going_on_embeds_nothing_twice(new_app, parts, encoder):
    async with running(new_app(), settled=False) as user:
        await rest(user)
        await user.press("ctrl+c")
        assert "dev 6 of ~36, stopped" in user.text and "stay partial" in user.messages
        await add_green_variant(user)
        assert "Dev figures of @2 (partial)" in user.text
        parts.release(100)
        await user.press("3", "a")
        assert "HARMED" in user.text and not user.session.live.dev.is_partial
        assert sum(encoder.image_batches) == ALL


async def test_other_data_ends_the_work_that_waited(new_app, parts, store, tmp_path):
    other = orchard.plant(tmp_path / "other")
    async with running(new_app(), settled=False) as user:
        await rest(user)
        await act(user, "T", "enter", "d", f"={other}", "enter", "ctrl+s")
        await finish(user, parts)
        assert "other data was attached" in user.messages and store.head("fruit").number == 1
        assert user.session.live.dev.collection.data.origin == other


async def test_the_reference_records_the_parts_that_are_shown_beside_it(new_app, parts, store):
    store.commit("rival", edits.set_offset(orchard.PACK, "plum", -2), "Import")
    store.commit("fruit", orchard.PACK, "Import")
    store.remember("fruit", since="rival@1")
    async with running(new_app(), settled=False) as user:
        await rest(user)
        await grow(user, parts)
        assert user.session.live.dev.record.images in [record.images for record in store.seen("rival")]
