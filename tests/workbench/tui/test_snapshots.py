"""Each screen's layout. After a deliberate change, run this file with --snapshot-update."""

import pytest

from tests.workbench.tui.driver import Driver
from tests.workbench.tui.steps import add_green_variant, expand
from workbench import pack_text

SMALL, LARGE = (80, 24), (160, 50)


async def start(user):
    await user.press("ctrl+o")


async def curate(user):
    await add_green_variant(user)
    await user.press("up")


async def typing(user):
    await user.press("a")
    await user.paste("green skin that smells fresh")


async def review(user):
    await expand(user)
    await user.press("2")


async def history(user):
    await add_green_variant(user)
    await user.press("3", "a", "3")


async def audit(user):
    await add_green_variant(user)
    await user.press("3", "a")


async def gallery(user):
    await add_green_variant(user)
    await user.press("3", "a", "enter")


async def light(user):
    await curate(user)
    await user.press("ctrl+t")


async def form(user):
    await user.press("x")


async def guide(user):
    await user.press("?")


SCENES = [
    *((scene, size) for scene in (curate, review, history, audit, gallery) for size in (SMALL, LARGE)),
    *((scene, SMALL) for scene in (start, typing, light, form, guide)),
]


@pytest.mark.parametrize(("scene", "size"), SCENES, ids=[f"{s.__name__}-{size[0]}" for s, size in SCENES])
def test_screen(snap_compare, new_app, llm, monkeypatch, scene, size):
    monkeypatch.setattr(pack_text, "when", lambda version: "2000-01-01 12:00")

    async def play(pilot):
        user = Driver(pilot)
        await pilot.pause()
        await user.settle()
        await scene(user)
        await user.settle()
        pilot.app.clear_notifications()

    assert snap_compare(new_app(), terminal_size=size, run_before=play)
