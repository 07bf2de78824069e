import json
import os
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import workbench
from descriptor_store import edits
from descriptor_store.formats import native, read_file, read_pack
from descriptor_store.formats.pack_file import PackFile, Rejection
from descriptor_store.history import Conflict
from tests.descriptor_store.packs import DEV, birds, texts
from tests.test_docs import ROOT, blocks

SHEET = """Birds, spring
Class;Descriptor;Weight;Notes
hen;a comb;0,5;ask Ada
hen;a beak;;
owl;eyes;;old
emu;;;
"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def merged(base, ours, theirs):
    for name, content in (("base", base), ("ours", ours), ("theirs", theirs)):
        Path(name).write_bytes(native.write(content) if isinstance(content, PackFile) else content.encode())
    workbench.merge("base", "ours", "theirs", "ours")
    return Path("ours").read_text()


class Repository:
    def __init__(self, has_driver):
        self("init", "-b", "main")
        if has_driver:
            attributes, setup = blocks("store.md", "gitattributes")[0], blocks("store.md", "ini")[0]
            Path(".git/info/attributes").write_text(attributes)
            with Path(".git/config").open("a") as config:
                config.write(
                    setup.replace("workbench merge", f"{shlex.quote(sys.executable)} -m workbench merge")
                )
        self.commit()

    def __call__(self, *args, code=0):
        private = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PYTHONPATH": str(ROOT)}
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *args]
        done = subprocess.run(command, env=os.environ | private, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stderr

    def commit(self):
        self("add", *map(str, Path().glob("packs/*")))
        self("commit", "--allow-empty", "-m", "x")

    def merge(self, ours, theirs, code=0):
        """Run each function on a branch, and merge the two."""
        self("checkout", "-B", "other")
        theirs()
        self.commit()
        self("checkout", "main")
        Path("packs").mkdir(exist_ok=True)
        ours()
        self.commit()
        return self("merge", "other", "-m", "merge", code=code)


def change(person, file, *words):
    return lambda: (person.run(*words), person.export(file))


@pytest.mark.parametrize("file", ["packs/birds.json", "packs/birds.csv"])
@pytest.mark.parametrize("has_base", [True, False])
def test_git_merges_two_additions_to_one_class(ada, bob, file, has_base):
    Path("packs").mkdir()
    bob.take(ada.export(file if has_base else "shared.json"))
    git = Repository(has_driver=True)
    git.merge(change(ada, file, "add", "hen", "a"), change(bob, file, "add", "hen", "b"))
    assert sorted(texts(read_pack(file), "hen")) == sorted([*texts(birds(), "hen"), "a", "b"])


def test_git_is_told_of_a_conflict_and_keeps_ours(ada, bob):
    Path("packs").mkdir()
    bob.take(ada.export(file := "packs/birds.json"))
    git = Repository(has_driver=True)
    edits = (
        change(p, file, "edit", "owl", "large eyes", text)
        for p, text in ((ada, "big eyes"), (bob, "wide eyes"))
    )
    told = git.merge(*edits, code=1)
    assert "big eyes" in told and "wide eyes" in told
    assert Path(file).read_bytes() == ada.export("ours.json").read_bytes()


def test_without_the_driver_lineage_lets_git_merge_different_classes(ada, bob):
    Path("packs").mkdir()
    bob.take(ada.export(file := "packs/birds.json"))
    git = Repository(has_driver=False)
    for turn in "12":
        git.merge(change(ada, file, "add", "hen", f"a{turn}"), change(bob, file, "add", "owl", f"b{turn}"))
        for person in (ada, bob):
            assert json.loads(person.take(file, "--json").out)["base"]
    assert (ada.texts("hen")[-2:], ada.texts("owl")[-2:]) == (["a1", "a2"], ["b1", "b2"])
    assert ada.pack() == bob.pack()


def test_a_sheet_keeps_its_layout_and_both_sides_notes():
    ours = (
        SHEET.replace("a comb", "a red comb")
        .replace("a beak;;", "a beak;;short?")
        .replace("emu;;;", "emu;;;todo")
    )
    theirs = (
        "Birds, autumn\nclass,descriptor,weight,notes,owner\nhen,a comb,0.5,asked,Bo\n"
        "hen,a beak,,,\nhen,legs,2,new,\nemu,a neck,,,\n"
    )
    assert merged(SHEET, ours, theirs) == (
        "Birds, autumn\nClass;Descriptor;Weight;Notes;owner\nhen;a red comb;0,5;asked;Bo\n"
        "hen;a beak;;short?;\nhen;legs;2;new;\nemu;;;todo;\nemu;a neck;;;\n"
    )
    assert merged(SHEET, SHEET, SHEET) == SHEET


@pytest.mark.parametrize("theirs", [SHEET.replace("old", "theirs"), SHEET.replace("owl;eyes;;old\n", "")])
def test_a_note_is_neither_overwritten_nor_removed_with_its_row(theirs):
    with pytest.raises(Conflict, match="'mine'"):
        merged(SHEET, ours := SHEET.replace("old", "mine"), theirs)
    assert Path("ours").read_text() == ours


def test_dev_records_and_rejections_are_kept():
    restored, ours, theirs = (Rejection("hen", "", text, "openai:m") for text in ("r", "o", "t"))
    renamed = edits.rename_class(birds(), "hen", "chicken")
    merged(
        PackFile(birds(), rejections={restored}),
        PackFile(renamed, rejections={r._replace(class_name="chicken") for r in (restored, ours)}),
        PackFile(replace(birds(), guided_by=(DEV,)), rejections={theirs}),
    )
    file = read_file("ours")
    assert file.pack.guided_by == (DEV,)
    assert sorted(r[:3] for r in file.rejections) == [("chicken", "", "o"), ("chicken", "", "t")]


def test_audits_hold_only_for_their_content(ada, bob, cli):
    bob.take(base := ada.export("base.json"))
    bob.run("add", "owl", "b")
    bob.audit("harmed")
    theirs = bob.export("theirs.json")
    cli("merge", base, base, theirs, "-o", "same.json")
    assert Path("same.json").read_bytes() == theirs.read_bytes()
    ada.run("add", "hen", "a")
    told = cli("merge", base, ada.export("ours.json"), theirs, "-o", "both.json").err
    assert "1 audit (harmed) left out" in told and not read_file("both.json").audits


def test_formats_mix_unless_something_would_be_lost(ada):
    base = ada.export("base.json").read_text()
    sheet = ada.export("base.csv").read_text("utf-8-sig")
    merged(base, base.replace("large eyes", "huge eyes"), sheet.replace("hen,,a red comb\n", ""))
    assert (texts(read_pack("ours"), "hen")[0], texts(read_pack("ours"), "owl")[0]) == (
        "brown feathers",
        "huge eyes",
    )
    assert "huge eyes" in merged(sheet, sheet, base.replace("large eyes", "huge eyes"))
    with pytest.raises(workbench.WorkbenchError, match="1 dev record"):
        merged(sheet, sheet, PackFile(replace(birds(), guided_by=(DEV,))))
    with pytest.raises(workbench.WorkbenchError, match="has notes"):
        merged("", base, "class,descriptor,notes\nemu,a neck,ask\n")


def test_flat_files_are_merged():
    assert json.loads(merged('{"hen": ["a"]}', '{"hen": ["a", "b"]}', '{"hen": ["a"], "owl": []}')) == {
        "hen": ["a", "b"],
        "owl": [],
    }


def test_only_ours_is_replaced_unasked(cli):
    merged(SHEET, SHEET, SHEET)
    Path("other").write_text("mine")
    assert "an input" in cli("merge", "base", "ours", "theirs", "-o", "theirs", "--force", code=1).err
    assert "--force" in cli("merge", "base", "ours", "theirs", "-o", "other", code=1).err
    assert "missing" in cli("merge", "missing", "ours", "theirs", "-o", "ours", code=1).err


@pytest.mark.parametrize(
    "rows",
    [
        "<<<<<<< HEAD\nhen,a comb\n=======\nhen,a beak\n>>>>>>> theirs\n",
        "<<<<<<< HEAD,\r\nhen,a comb\r\n",
        "=======\nhen,a beak\n",
        ">>>>>>>\n",
    ],
)
def test_conflict_markers_are_no_classes(cli, rows):
    clean = "class,descriptor\nowl,eyes\n"
    with pytest.raises(workbench.WorkbenchError, match=r"theirs.*line 3.*conflict markers"):
        merged(clean, clean, clean + rows)
    assert Path("ours").read_text() == clean
    assert "conflict markers" in cli("import", "theirs", "--as", "birds", code=1).err
