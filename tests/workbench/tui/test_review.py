import threading

from descriptor_store.authoring.queue import pending
from tests.llm_server import Http
from tests.workbench.tui import orchard
from tests.workbench.tui.driver import running
from tests.workbench.tui.steps import expand, texts, words


async def test_providers_stand_side_by_side_with_their_effects(new_app, store, llm):
    async with running(new_app()) as user:
        await expand(user)
        await user.press("2")
        claude, gpt = user.workspace.review.columns
        assert [column.border_title for column in (claude, gpt)] == ["anthropic:claude", "openai:gpt"]
        assert words(claude, "Southern apple") == ["+8"] and "fixes 12, breaks 4" in claude.text
        assert "green skin (2 agree)" in claude.text and "! non-visual" in gpt.text

        await user.press("a")
        assert texts(store, "apple")["Southern apple"] == ["green skin", "a green sheen"]
        assert "Lost: lime -4" in user.text
        await user.press("u")
        assert "Southern apple" not in texts(store, "apple") and len(pending(store, "fruit")) == 2
        await user.press("U")
        assert "Southern apple" in texts(store, "apple")


async def test_what_two_providers_say_alike_stands_once(new_app, store, llm):
    async with running(new_app(data=None)) as user:
        await user.press("g")
        await user.enter("anthropic:claude openai:gpt")
        await user.press("2")
        shown = {str(c.border_title): c.text.count("green skin") for c in user.workspace.review.columns}
        assert shown == {"Agreed": 1, "anthropic:claude": 0, "openai:gpt": 0}
        await user.press("right", "right", "R")
        assert sorted(p.texts for p in pending(store, "fruit")) == [["a green sheen"], ["green skin"]]
        assert user.app.focused is user.workspace.review.columns[1]


async def test_proposals_of_all_classes_are_sorted_by_effect_and_accepted_at_once(new_app, store, llm):
    llm.script = lambda call: {"descriptors": ["red skin", "smells fresh", "a green sheen"]}
    pack = orchard.pack_of(apple=["red skin"], lime=["yellow rind"], plum=["purple skin"])
    async with running(new_app(pack=pack), (160, 50)) as user:
        await user.press("g")
        await user.paste("openai:gpt")
        await user.tap("tab")
        await user.enter("")
        await user.press("2", "v")
        review = user.workspace.review
        [column] = review.columns
        nets = [review.evidence.nets[proposal.id] for proposal in column.proposals]
        assert nets == sorted(nets, reverse=True) and nets[0] > nets[-1] and column.index == 0
        assert "in plum" in column.text and "in apple" in column.text
        await user.press("A")
        assert all("a green sheen" in texts(store, name)[None] for name in ("apple", "lime", "plum"))
        assert [p.texts for p in pending(store, "fruit")] == [["smells fresh"]] * 3


async def test_reject_edit_and_accept_single_descriptors(new_app, store, llm):
    async with running(new_app(data=None)) as user:
        await user.press("g")
        await user.enter("openai:gpt")
        await user.press("2", "p")
        assert "Prompt to openai:gpt" in user.text
        await user.press("escape", "down", "r")
        assert [p.texts for p in pending(store, "fruit")] == [["green skin"]]
        await user.press("e")
        await user.enter("pale green skin")
        assert texts(store, "apple")[None][-1] == "pale green skin"
        assert "Nothing waits" in user.text
        await user.press("u", "u", "A")
        assert texts(store, "apple")[None][2:] == ["green skin"] and "left for you to read" in user.text


async def test_suggestions_are_for_the_worst_cell(new_app, llm):
    llm.script = lambda call: (
        {"variants": [{"name": "Green apple", "descriptors": ["green skin"]}]}
        if call.wants_variants
        else {"descriptors": ["a waxy shine"]}
    )
    async with running(new_app()) as user:
        await user.press("S")
        await user.enter("local:m")
        await user.press("2")
        assert any("south" in call.prompt for call in llm.calls)
        assert words(user.workspace.review.columns[0], "Green apple") == ["+8"]
        await user.press("]")
        assert user.workspace.review.class_name == "lime"


async def test_llms_answer_in_the_background_and_can_be_stopped(new_app, store, llm):
    gate = threading.Event()
    llm.script = lambda call: gate.wait(60) and {"descriptors": ["green skin"]}
    async with running(new_app(data=None)) as user:
        await user.press("x")
        await user.paste("local:m")
        await user.tap("tab", "tab")
        await user.paste("a,b,c,d,e,f")
        await user.tap("enter")
        await user.until(lambda: len(llm.calls) == 2 and "^c Stop" in user.text)
        await user.tap("n", *"fig", "enter")
        await user.until(lambda: store.head("fruit").number == 2)
        await user.tap("ctrl+c")
        await user.until(lambda: "Stopping" in user.text)
        gate.set()
        await user.settle()
        assert len(llm.calls) == len(pending(store, "fruit")) == 2, "replies that were paid for are kept"


async def test_failures_are_messages_and_a_password_is_not_remembered(new_app, store, llm):
    llm.script = lambda call: Http(400, {"error": {"message": "no such model"}})
    async with running(new_app(data=None)) as user:
        await user.press("g")
        await user.enter("opneai:gpt")
        assert "did you mean 'openai'" in user.text
        await user.enter(f"local:a local:b@{llm.url.replace('//', '//ada:hunter2hunter2@')}")
        assert "no such model" in user.messages
    assert store.settings("fruit")["providers"] == "local:a"
    assert b"hunter2" not in store.path.read_bytes()
