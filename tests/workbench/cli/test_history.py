import json

import pytest

from descriptor_store import refs
from tests.descriptor_store.packs import DEV, audit_result, birds, texts


def test_a_pack_from_nothing(cli):
    assert "empty" in cli("list").err
    assert "Made the pack 'pets' and the class 'cat'" in cli("add", "pets", "cat", "whiskers", "a tail").err
    cli("add", "pets", "cat", "no fur", "--variant", "sphynx")
    assert "did you mean 'cat'" in cli("add", "pets", "cats", "paws", code=1).err
    cli("add", "pets", "cats", "--new")
    cli("remove", "pets", "cats")
    assert "in the variant 'sphynx'" in cli("edit", "pets", "cat", "no fur", "bare skin", code=1).err
    cli("edit", "pets", "cat", "no fur", "bare skin", "--variant", "sphynx", "--weight", 2, "--offset", -0.5)
    cli("move", "pets", "cat", "a tail", "--to-variant", "sphynx")
    cli("rename", "pets", "cat", "hairless cat", "--variant", "sphynx")
    cli("set", "pets", "--template", "a {name}, {clause}", "--model", "RN50/openai")
    assert cli("show", "pets").out.splitlines() == [
        "pets@8: 1 class, 3 descriptors",
        "template: a {name}, {clause}",
        "model: RN50/openai",
        "",
        "cat",
        "  - whiskers",
        "  variant: hairless cat  (offset -0.5)",
        "    - bare skin  (weight 2)",
        "    - a tail",
    ]
    cli("remove", "pets", "cat", "--variant", "hairless cat")
    [listed] = json.loads(cli("list", "--json").out)
    assert (listed["name"], listed["version"], listed["descriptors"]) == ("pets", 9, 1)


def test_history_commands(cli, store, monkeypatch):
    monkeypatch.setenv("WORKBENCH_AUTHOR", "me")
    cli("edit", "birds", "hen", "a red comb", "a comb", "-m", "Shorter")
    cli("rename", "birds", "hen", "chicken")
    assert cli("diff", "birds@1", "birds").out == "~ hen -> chicken\n-   a red comb\n+   a comb\n"
    assert json.loads(cli("diff", "birds", "--json").out)["classes"][0]["renamed_from"] == "hen"
    blamed = json.loads(cli("blame", "birds", "chicken", "--json").out)
    assert [(row["version"], row["origin"] and row["origin"]["by"]) for row in blamed] == [
        (2, "me"),
        (1, None),
        (1, None),
    ]
    cli("tag", "birds@1", "first")
    cli("undo", "birds@2")
    assert texts(refs.resolve("birds").pack, "chicken")[0] == "a red comb"
    assert cli("revert", "birds@first").out == "birds@5  Revert to birds@1\n"
    assert refs.resolve("birds").pack == birds()
    assert "Nothing changed" in cli("revert", "birds@1").err
    cli("fork", "birds@2", "copy")
    assert refs.resolve("copy").pack == refs.resolve("birds@2").pack
    assert "already a pack" in cli("fork", "birds", "copy", code=1).err


def test_log_shows_each_versions_latest_audit(cli, store):
    store.record_audit(audit_result("harmed"), None, store.head("birds"))
    cli("add", "birds", "hen", "x")
    assert "harmed against class names, 50.0% -> 90.0% on 10 images of photos.csv" in cli("log", "birds").out
    logged = json.loads(cli("log", "birds", "--json").out)
    assert [(v["version"], v["audit"] and v["audit"]["verdict"]) for v in logged] == [
        (2, None),
        (1, "harmed"),
    ]


@pytest.mark.parametrize("command", ["show", "log", "diff", "blame"])
def test_text_stays_text(cli, store, command):
    text = "[/x] \x1b[31m 日本 '); DROP TABLE versions;--"
    outputs = [cli("add", "birds", "hen", text, "-m", text).out, cli(command, "birds").out]
    for output in outputs:
        assert text.replace("\x1b", "\\x1b") in output


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["edit", "birds", "hen", "a red comb"], 2),
        (["edit", "birds", "hen", "--weight", 2], 2),
        (["set", "birds"], 2),
        (["add", "birds", "owl", "--weight", 2], 2),
        (["show", "birds", "--store", "~no-such-user/store"], 1),
        (["remove", "birds", "hen", ""], 1),
        (["remove", "birds", "hen", "--variant", ""], 1),
        (["add", "birds", "hen", "fine", " "], 1),
        (["add", "birds@1", "hen", "x"], 1),
    ],
)
def test_a_mistake_changes_nothing(cli, store, args, code):
    cli(*args, code=code)
    assert (store.names(), store.head("birds").number) == (["birds"], 1)


def test_the_wrong_kind_of_ref_is_named_as_such(cli, store, tmp_path):
    cli("export", "birds", "-o", path := tmp_path / "birds.json")
    assert "is a file" in cli("diff", path, code=1).err
    assert "write birds" in cli("log", "birds@1", code=1).err


def test_a_fork_records_the_images_that_were_seen_before_it(cli, store):
    store.mark_guided("birds", DEV)
    cli("fork", "birds", "copy")
    cli("add", "copy", "hen", "x")
    assert refs.resolve("copy").pack.guided_by == (DEV,)


def test_help_groups_the_commands(cli):
    panels = cli("--help").out.split("╭")
    for title, command in [("Packs and their history", "fork"), ("Editing", "move"), ("with LLMs", "lint")]:
        assert any(title in panel and f"│ {command} " in panel for panel in panels)
