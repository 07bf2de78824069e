import threading

from textual import events

from descriptor_store import edits
from descriptor_store.history import Store
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from tests.workbench.tui import orchard
from tests.workbench.tui.driver import running
from tests.workbench.tui.steps import add_green_variant, texts, words


async def test_an_edit_is_saved_and_moves_the_figures(new_app, store, encoder):
    async with running(new_app()) as user:
        figures = user.workspace.figures
        assert words(figures.groups, "south") == ["18", "33%", "·", "·"]
        assert "gap 67 points" in user.text
        encoder.prompts.clear()

        await add_green_variant(user)
        assert texts(store, "apple") == {None: ["red skin", "a short stalk"], "Green apple": []}
        assert encoder.prompts == ["Green apple"]
        assert words(figures.groups, "south") == ["18", "100%", "▲+67", "▲+67"]
        assert words(figures.losers, "lime") == ["10", "60%", "-40", "-40"]
        assert words(user.workspace.curate.descriptors, "Green apple") == ["bare", "name", "+8"]
        assert store.load(store.head("fruit")).guided_by, "the version must record the dev images"

        await user.press("a")
        await user.enter("a green sheen")
        assert words(figures.losers, "lime")[2:] == ["·", "-40"], "an earlier loss stays in sight"


async def test_typing_shows_the_prompt_lint_and_effect_before_anything_is_saved(new_app, store):
    async with running(new_app()) as user:
        await user.press("end", "enter", "down", "e")
        await user.paste("green, smells sour")
        await user.settle()
        shown = user.workspace.curate.composer.details.content.plain
        assert "non-visual" in shown and "plum, which has green, smells sour" in shown and "lime -4" in shown
        await user.press("escape")
        assert store.head("fruit").number == 1


async def test_edit_reorder_move_remove_undo_and_redo(new_app, store):
    async with running(new_app(data=None)) as user:
        await user.press("enter", "down", "e")
        await user.enter("crimson skin")
        await user.press("J")
        assert texts(store, "apple")[None] == ["a short stalk", "crimson skin"]
        await user.press("w")
        await user.enter("2,5")
        assert "crimson skin ×2.5" in user.text
        await user.press("m")
        await user.enter("Plum")
        assert texts(store, "plum")[None] == ["purple skin", "crimson skin"]
        await user.press("r")
        assert texts(store, "plum")[None] == ["purple skin"]

        await user.press(*"uuuuu")
        assert store.load(store.head("fruit")) == orchard.PACK
        await user.press("u")
        assert "Nothing to undo" in user.text
        await user.press("U", "U")
        assert texts(store, "apple")[None] == ["a short stalk", "crimson skin"]


async def test_classes_are_added_renamed_and_removed_only_when_confirmed(new_app, store):
    async with running(new_app(data=None)) as user:
        await user.press("n")
        await user.enter("pear")
        await user.press("e")
        await user.enter("quince")
        await user.press("r", "enter")
        assert user.session.pack.class_names == ["apple", "lime", "plum", "quince"]
        await user.press("r", "y")
        assert store.load(store.head("fruit")).class_names == ["apple", "lime", "plum"]


async def test_a_refused_edit_keeps_what_was_typed(new_app, store):
    async with running(new_app(data=None)) as user:
        await user.press("a")
        await user.enter("red skin")
        assert "already has 'red skin'" in user.messages
        assert user.app.focused.value == "red skin"
        await user.paste("two\nlines")
        await user.press("enter")
        assert texts(store, "apple")[None][-1] == "two lines"


async def test_keys_that_come_in_one_burst_act_in_turn(new_app, store):
    async with running(new_app(data=None)) as user:
        for key in ["j", "enter", "j", "e", *"der", "enter", "h", "j", "a", *"rare", "enter"]:
            user.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await user.until(lambda: store.head("fruit").number == 3)
        assert (texts(store, "lime")[None][0], texts(store, "plum")[None][1]) == ("yellow rindder", "rare")


async def test_search_and_sort(new_app):
    async with running(new_app(pack=Pack(orchard.PACK.classes[::-1]))) as user:
        rows = user.workspace.curate.class_list.rows
        await user.press("s")
        assert rows.item.name == "apple" and "by accuracy" in user.text
        await user.press("s")
        assert words(rows, "apple") == ["20", "40%", "·", "100"] and "by gap" in user.text
        await user.tap("/", *"rind")
        assert [cls.name for cls in rows.items] == ["lime"]
        await user.press("enter", "escape")
        assert len(rows.items) == 3 and rows.item.name == "lime"


async def test_the_mouse_picks_rows_tabs_and_keys(new_app, store):
    async with running(new_app(data=None), (160, 50)) as user:
        await user.pilot.click("#classes", (4, 2))
        await user.pilot.double_click("#descriptors", (6, 4))
        assert user.app.focused.value == "green leaves"
        await user.press("escape")
        await user.pilot.click("KeyBar", (user.text.splitlines()[-1].index("Remove"), 0))
        await user.settle()
        assert texts(store, "lime")[None] == ["yellow rind"]
        await user.pilot.click("TopLine", (user.text.index("History"), 0))
        assert user.workspace.tab is user.workspace.history


async def test_another_process_shows_up_and_its_work_survives_undo(new_app, store):
    async with running(new_app()) as user:
        await add_green_variant(user)
        with Store() as other:
            other.author = "bo"
            other.edit("fruit", lambda pack: edits.add_descriptor(pack, "apple", "a core"), "Add a core")
        await user.until(lambda: "@3 by bo: Add a core" in user.text and "Dev figures of @3" in user.text)
        await user.press("u")
        assert texts(store, "apple") == {None: ["red skin", "a short stalk", "a core"]}


async def test_editing_goes_on_while_images_embed(new_app, store, encoder, monkeypatch):
    gate, encode = threading.Event(), encoder.encode_images
    monkeypatch.setattr(encoder, "encode_images", lambda *batch: gate.wait(60) and encode(*batch))
    async with running(new_app(), settled=False) as user:
        await user.until(lambda: "Embedding images" in user.text)
        await user.tap("v")
        await user.paste("Green apple")
        await user.tap("enter")
        await user.until(lambda: "Saved @2" in user.text)
        gate.set()
        await user.settle()
        assert words(user.workspace.figures.groups, "south") == ["18", "100%", "▲+67", "▲+67"]


async def test_a_pack_that_cannot_be_scored_shows_why_and_no_stale_figures(new_app):
    async with running(new_app()) as user:
        await user.press("a")
        await user.enter("very " * 90)
        assert "No figures" in user.text and "33%" not in user.text
        assert "! overlong" in user.text
        await user.press("u")
        assert words(user.workspace.figures.groups, "south")[1] == "33%"


async def test_figures_start_once_every_label_has_a_class(new_app):
    async with running(new_app(pack=Pack(orchard.PACK.classes[:2]))) as user:
        assert "'plum'" in user.text
        await user.press("n")
        await user.enter("plum")
        assert words(user.workspace.figures.groups, "all")[0] == "36"


async def test_awkward_text_stays_text_on_every_screen(new_app, llm):
    texts = ["[/x]", "[Male] :smile:", "白無垢の花嫁", "\x1b[2J\x1b]0;x\x07"]
    pack = Pack((PackClass("[/b]\x1b[31m", (Variant(None, tuple(map(Descriptor, texts))),)),))
    shown = ["[/b]\\x1b[31m", *texts[:3], "\\x1b[2J\\x1b]0;x\\x07"]
    llm.script = lambda call: {"descriptors": ["[/y] [$z]"]}
    async with running(new_app("[b]", pack, None), (160, 50), notifications=True) as user:
        assert all(text in user.text for text in [*shown, "[b]@1"])
        for keys in (
            ["enter", "end", "e"],
            ["escape", "m"],
            ["escape", "r"],
            ["3", "b"],
            ["E"],
            ["escape", "1", "g"],
        ):
            await user.press(*keys)
            assert "\x1b" not in user.text and shown[0] in user.text
        await user.paste("local:[i]")
        await user.tap("tab")
        await user.tap("ctrl+u")
        await user.press("enter")
        await user.press("2")
        assert "[/y] [$z]" in user.text and "local:[i]" in user.text, user.messages
        await user.tap("ctrl+p", *"/b")
        await user.until(lambda: f"Class {shown[0]}" in user.text)


async def test_a_long_list_wraps_and_scrolls_to_its_end(new_app):
    pack = orchard.pack_of(apple=[f"{'a long way to say it, ' * 3}number {n}" for n in range(400)])
    async with running(new_app(pack=pack, data=None)) as user:
        await user.press("enter", "end")
        assert user.workspace.curate.place.index == 399
        assert "399" in "".join(
            strip.text for strip in map(user.workspace.curate.descriptors.render_line, range(9))
        )
