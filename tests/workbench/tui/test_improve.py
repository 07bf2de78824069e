import threading

from textual import events
from textual.widgets import Checkbox

from descriptor_store import changes, edits
from descriptor_store.pack import Origin
from tests.workbench.tui import orchard
from tests.workbench.tui.driver import running
from tests.workbench.tui.steps import texts


def with_additions():
    pack = edits.add_variant(orchard.PACK, "apple", "Other apple")
    for name, variant, text in (
        ("apple", "Other apple", "green"),
        ("lime", None, "a [b]dimpled[/] rind"),
        ("plum", None, "a stone"),
    ):
        origin = Origin("vocabulary", unread=True)
        pack = edits.add_descriptor(pack, name, text, variant=variant, origin=origin)
    return pack


async def test_improve_ends_in_its_holdout_audit_and_can_be_undone(new_app):
    misled = changes.add(changes.Place("plum"), ["yellow rind"], 3).apply(with_additions())
    misled = changes.mark_read(changes.unread(misled)[0]).apply(misled)
    async with running(new_app(pack=misled)) as user:
        await user.press("I", "enter")
        audit = user.workspace.audits.audit
        assert user.workspace.tab is user.workspace.audits and audit.verdict.upper() in user.text
        assert audit.overall.n == 72 and audit.overall.correct_after > audit.overall.correct_before
        assert user.session.pack.classes != misled.classes
        await user.press("u")
        assert user.session.pack.classes == misled.classes


async def test_the_form_keeps_its_errors_and_providers_see_images_only_if_ticked(new_app, store, llm):
    async with running(new_app()) as user:
        store.commit("other", with_additions(), "Mine")
        await user.press("I")
        await user.enter("other")
        assert "“Overwrite”" in user.text
        await user.paste("copy")
        await user.press("tab", "tab", "space", "enter")
        assert "“Send images” (I) needs a provider" in user.text
        await user.press("space", "shift+tab")
        await user.enter("openai:gpt")
        assert llm.calls and not any("base64" in str(call.body) for call in llm.calls)
        assert "saved as copy@" in user.text and store.head("fruit").number == 1

        llm.calls.clear()
        await user.press("I", "tab")
        assert user.app.focused.value == "", "Enter alone asks no LLM"
        await user.paste("openai:gpt")
        await user.press("tab", "space", "enter")
        assert any("base64" in str(call.body) for call in llm.calls)


async def test_keys_typed_ahead_tick_the_box_that_they_reach(new_app):
    async with running(new_app()) as user:
        await user.press("I")
        for key in ("tab", "tab", "tab", "space"):
            user.app.post_message(events.Key(key, " " if key == "space" else None))
        await user.settle()
        assert [box.id for box in user.app.screen.query(Checkbox) if box.value] == ["form-unprotected"]


async def test_improve_can_be_stopped_and_quitting_asks(new_app, store, llm):
    gate = threading.Event()
    llm.script = lambda call: gate.wait(60) and {"descriptors": ["green skin"]}
    async with running(new_app()) as user:
        await user.press("I", "tab")
        await user.paste("local:m")
        await user.tap("enter")
        await user.until(lambda: llm.calls and "^c Stop" in user.text)
        await user.tap("q")
        await user.until(lambda: "Work is still running" in user.text)
        await user.tap("n", "ctrl+c")
        gate.set()
        await user.settle()
        assert "no pack was saved" in user.messages and store.head("fruit").number == 1


async def test_the_walk_shows_effect_and_images_and_one_key_decides(new_app, store):
    async with running(new_app(pack=with_additions())) as user:
        assert "W 3 unread" in user.text
        await user.press("W")
        walk = user.app.screen
        assert "fixes 12, breaks 4" in user.text and "a [b]dimpled[/] rind" in user.text
        assert [image.kind for image in walk.evidence.images.images] == ["broken"] * 4 + ["fixed"] * 12
        assert walk.tiles.pictures and all(walk.tiles.pictures)

        await user.press("r")
        assert "Other apple" not in texts(store, "apple"), "the variant goes with its last descriptor"
        await user.press("e")
        await user.enter("a dimpled rind")
        await user.press("a")
        assert texts(store, "lime")[None][-1] == "a dimpled rind" and "a stone" in texts(store, "plum")[None]
        assert not changes.unread(user.session.pack) and "All is read" in user.text
        await user.press("u")
        assert walk.rows.item.text == "a stone"
        await user.press("escape", "U", "W")
        assert "No descriptor is unread" in user.messages


async def test_an_added_variant_also_goes_with_its_last_descriptor_in_the_gallery(new_app, store):
    async with running(new_app(pack=with_additions())) as user:
        await user.press("W", "enter", "enter")
        place = changes.Place("apple", "Other apple", "green")
        assert user.app.screen.reasons.go_to(lambda row: getattr(row, "place", None) == place)
        await user.press("r")
        assert "Other apple" not in texts(store, "apple")


async def test_the_walk_needs_no_images(new_app):
    async with running(new_app(pack=with_additions(), data=None)) as user:
        await user.press("W", "enter")
        assert "Attach images" in user.text
        await user.press("a")
        assert len(user.session.unread) == 2
