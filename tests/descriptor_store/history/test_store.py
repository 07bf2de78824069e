import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from descriptor_store import edits, refs
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history import Conflict, Store, migrations
from tests.descriptor_store.packs import DEV, audit_result, birds, pack_of, texts


def add(store, text, class_name="hen", **options):
    return store.edit("birds", lambda pack: edits.add_descriptor(pack, class_name, text), "Add", **options)


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def test_versions_are_immutable_and_share_unchanged_classes(store):
    first, second = store.head("birds"), add(store, "yellow legs")
    assert (second.ref, store.load(first)) == ("birds@2", birds())
    assert store.load(first).classes[1] is store.load(second).classes[1]
    with Store() as other:
        assert other.load(other.head("birds")) == store.load(second)


def test_an_edit_that_changes_nothing_makes_no_version(store):
    assert store.edit("birds", lambda pack: pack, "Nothing", guided_by=DEV).number == 1
    assert store.commit("birds", birds(), "Again").number == 1


def test_reading_and_refused_edits_create_no_file(tmp_path):
    with Store(tmp_path / "new" / "store.sqlite") as store:
        assert (store.names(), store.settings("x"), store.revision()) == ([], {}, 0)
        with pytest.raises(WorkbenchError, match="no pack 'birds'"):
            add(store, "x")
    assert not (tmp_path / "new").exists()


def test_transactions_nest_and_roll_back(store):
    with pytest.raises(KeyError), store.transaction():
        add(store, "lost")
        raise KeyError
    with store.transaction():
        with pytest.raises(KeyError), store.transaction():
            add(store, "also lost")
            raise KeyError
        add(store, "lost")  # The same objects as those that were rolled back.
    with Store() as other:
        assert other.head("birds").number == 2
        assert texts(other.load(other.head("birds")), "hen")[3:] == ["lost"]


def test_threads_share_a_store(store):
    with ThreadPoolExecutor(4) as pool:
        versions = list(pool.map(lambda n: add(store, f"text {n}"), range(24)))
    assert sorted(v.number for v in versions) == list(range(2, 26))
    assert len(texts(store.load(store.head("birds")), "hen")) == 27


def test_a_stale_commit_is_merged_or_refused(store):
    base = store.head("birds")
    store.commit("birds", edits.edit_descriptor(birds(), "hen", 0, "a big comb"), "Theirs", base)
    merged = store.commit("birds", edits.remove_descriptor(birds(), "hen", 1), "Mine", base)
    assert texts(store.load(merged), "hen") == ["a big comb", "a short beak"]
    with pytest.raises(Conflict, match=r"(?s)birds@3.*a tiny comb.*a big comb"):
        store.commit("birds", edits.edit_descriptor(birds(), "hen", 0, "a tiny comb"), "Late", base)
    assert store.head("birds") == merged


def test_undo_keeps_later_changes_and_can_be_redone(store):
    second = add(store, "one")
    add(store, "two")
    undone = store.undo(second)
    assert texts(store.load(undone), "hen")[3:] == ["two"]
    assert texts(store.load(store.undo(undone)), "hen")[3:] == ["one", "two"]
    with pytest.raises(WorkbenchError, match="first version"):
        store.undo(store.version("birds", 1))


def test_dev_records_only_accumulate(store):
    add(store, "one", guided_by=replace(DEV, tuned=True))
    add(store, "two", guided_by=replace(DEV, holdout_opened=True))
    both = (replace(DEV, tuned=True, holdout_opened=True),)
    reverted = store.revert(store.version("birds", 1))
    assert store.load(reverted) == replace(birds(), guided_by=both)
    assert store.load(store.commit("birds", pack_of(emu=[]), "Replace")).guided_by == both
    assert store.load(store.fork(store.load(reverted), "copy", "Fork")).guided_by == both


def test_a_large_dev_record_is_stored_once(store):
    large = replace(DEV, images=os.urandom(600_000))
    for number in range(10):
        add(store, f"text {number}", guided_by=replace(large))
    assert store.path.stat().st_size < 1_000_000


def test_an_edit_of_a_large_pack_writes_little(store):
    store.commit("birds", pack_of(**{f"c{n}": [f"text {n}"] for n in range(1000)}), "Large")
    query = "SELECT count(*), sum(length(body)) FROM objects"
    [(count, size)] = run_sql(store.path, query)
    store.edit("birds", lambda pack: edits.remove_class(pack, "c3"), "Remove")
    [(new_count, new_size)] = run_sql(store.path, query)
    assert new_count - count <= 3
    assert new_size - size < 8_000


def test_revision_tells_of_any_write_without_waiting(store):
    seen = store.revision()
    with Store() as other, other.transaction():
        add(other, "one")
        assert store.revision() == seen
    assert store.revision() != seen


def test_tags(store):
    first, second = store.head("birds"), add(store, "one")
    store.tag(first, "good")
    with pytest.raises(WorkbenchError, match="is on birds@1"):
        store.tag(second, "good")
    store.tag(second, "good", move=True)
    assert [v.tags for v in store.log("birds")] == [("good",), ()]
    assert store.untag("birds", "good") == second
    for name in ("7", "latest", "a@b", ""):
        with pytest.raises(WorkbenchError, match="cannot name a tag"):
            store.tag(first, name)


@pytest.mark.parametrize("name", ["", "a@b", "a/b", "csv:x", " a", "-a", "a\x1b", "\udcff", "Birds"])
def test_bad_pack_names_are_refused(store, name):
    with pytest.raises(WorkbenchError):
        store.commit(name, birds(), "Start")
    assert store.names() == ["birds"]


def test_every_audit_is_kept_compactly(store):
    head = store.head("birds")
    store.record_audit(audit_result("harmed"), None, head)
    store.record_audit(audit_result("improved", groups=2000), head, head)
    harmed, summary = store.audits("birds")[1]
    assert harmed["verdict"] == "harmed"
    assert (summary["verdict"], summary["group_count"], summary["skipped"]) == ("improved", 2000, 1)
    assert (len(summary["groups"]), summary["groups"][0]["correct_after"]) == (200, 1)
    assert b"/home/private" not in store.path.read_bytes()


def test_settings(store):
    store.remember("birds", data="a.csv", by=["region"])
    store.remember("birds", data="b.csv")
    assert store.settings("birds") == {"data": "b.csv", "by": ["region"]}


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 99", "newer release"), ("PRAGMA application_id = 7", "another program")],
)
def test_a_file_that_is_not_ours_to_change_is_left_untouched(store, statement, message):
    run_sql(store.path, statement)
    content = store.path.read_bytes()
    for action in (store.names, lambda: store.commit("new", birds(), "Start")):
        with pytest.raises(WorkbenchError, match=message):
            action()
    assert store.path.read_bytes() == content


def test_damage_is_an_error_that_names_the_store(store, tmp_path):
    run_sql(store.path, "UPDATE objects SET body = substr(body, 1, 20)")
    with pytest.raises(WorkbenchError, match=r"store\.sqlite.*damaged"):
        store.load(store.head("birds"))
    (tmp_path / "notes.txt").write_text("not a database " * 20)
    for path in (tmp_path / "notes.txt", tmp_path):
        with Store(path) as other, pytest.raises(WorkbenchError, match="cannot use the store"):
            other.commit("birds", birds(), "Start")


def test_a_migration_lands_whole_or_not_at_all(store, tmp_path, monkeypatch):
    old = migrations.latest_version()

    def release(name, *scripts):
        folder = shutil.copytree(migrations.SCRIPTS, tmp_path / name, ignore=shutil.ignore_patterns("*_new*"))
        for index, script in enumerate(scripts):
            (folder / f"{old + 1:04}_new{index}.sql").write_text(script)
        monkeypatch.setattr(migrations, "SCRIPTS", folder)

    good = "-- A comment; with a semicolon.\nCREATE TABLE extra (a); INSERT INTO extra VALUES ('x;y');"
    release("broken", good, "INSERT INTO missing VALUES (1);")
    content = store.path.read_bytes()
    with pytest.raises(sqlite3.OperationalError, match="missing"):
        store.names()
    assert store.path.read_bytes() == content
    release("mended", good)
    assert store.load(store.head("birds")) == birds()
    assert run_sql(store.path, "SELECT a, user_version FROM extra, pragma_user_version") == [("x;y", old + 1)]


def test_refs(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store.tag(store.head("birds"), "v1.0")
    add(store, "one")
    labels = [refs.resolve(ref).label for ref in ("birds", "birds@1", "birds@v1.0", "birds@latest")]
    assert labels == ["birds@2", "birds@1", "birds@1", "birds@2"]
    (tmp_path / "birds").mkdir()  # A folder of images is no rival.
    assert refs.resolve("birds").version
    (tmp_path / "birds").rmdir()
    (tmp_path / "birds").write_text("class,descriptor\nemu,a long neck\n")
    with pytest.raises(WorkbenchError, match="both a file and a pack"):
        refs.resolve("birds")
    for ref in ("./birds", "csv:birds", tmp_path / "birds"):
        assert refs.resolve(ref) == refs.Resolved(pack_of(emu=["a long neck"]), "birds")


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("bird", "did you mean 'birds'"),
        ("birds@0", "no version 0"),
        ("birds@" + "9" * 30, "no tag"),
        ("birds@", "no tag"),
        ("gone.csv", "No such file"),
        ("x" * 5000, "no pack"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_refs(store, ref, message):
    with pytest.raises(WorkbenchError, match=message):
        refs.resolve(ref, store)
