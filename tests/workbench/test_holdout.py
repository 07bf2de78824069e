"""One property over every command, function and screen: no holdout image is shown unrecorded."""

import re
from pathlib import Path

import pytest

import workbench
from audits.compare.notes import HOLDOUT_OPENED
from audits.options import ModelOptions
from descriptor_store import edits
from descriptor_store.common.results import Result
from descriptor_store.history import Store
from descriptor_store.pack import Origin
from tests.descriptor_store.packs import pack_of
from tests.images import write_data
from tests.workbench.tui.driver import running
from workbench.cli.app import COMMANDS
from workbench.tui.app import Workbench
from workbench.tui.state.attachment import Attachment

COUNT = 45
DATA = "manifest.csv"
# Every image goes to `cat` under @1 and to `dog` under @2, so that each is fixed or broken.
COMMAND_LINES = [
    f"audit {DATA} --before p@1 --after p@2 --html out.html",
    f"audit {DATA} --before p@1 --after p@2 --html out.html --open-holdout",
    f"audit {DATA} --before p@1 --after other --html out.html",
    f"audit {DATA} --before p@1 --after p@2 --csv out.csv",
    f"audit {DATA} --before p@1 --after other --csv out.csv",
    f"slices p {DATA} --json",
    f"flips {DATA} --before p@1 --after p@2 -o out.csv",
    f"flips {DATA} --before p@1 --after other -o out.csv",
    f"search p cat {DATA}",
    f"search p cat {DATA} --open-holdout",
    "search p cat images",
    f"classify p {DATA}",
    "flips images --before p@1 --after p@2 -o out.csv",
    "classify p images/{holdout}.png",
    "explain p images/{holdout}.png --json",
]
CALLS = {
    "report": lambda model: workbench.report(workbench.audit(DATA, "other", "p", model=model), "out.csv"),
    "image_frame": lambda model: workbench.image_frame(workbench.audit(DATA, "other", "p", model=model)),
    "flips": lambda model: workbench.flips(DATA, "other", "p@1", output="out.csv", model=model),
    "search": lambda model: workbench.search("p", "dog", DATA, model=model),
    "class_scores": lambda model: workbench.class_scores("p", DATA, model=model).to_csv(),
    "classify": lambda model: workbench.classify("p", "images", model=model),
}
KEYS = {
    "class": ["i"],
    "find": ["f", "enter"],
    "audit": ["4", "a", "enter", "enter"],
    "audit with the holdout": ["4", "a", "enter", "enter", "H", "y"],
    "improve": ["I", "enter", "enter"],
    "unread": ["W", "enter", "enter"],
}
# These give only counts, or read no image. `audit` and `explain` as functions are their commands' own calls.
SHOW_NO_IMAGE = {
    *("demo", "embed", "check", "compare", "compare_models", "worth", "suggest", "tune", "gate", "load_pack"),
    *("import", "export", "merge", "list", "show", "log", "diff", "blame", "revert", "undo", "tag", "fork"),
    *("add", "edit", "remove", "rename", "move", "set", "generate", "expand", "review", "reply", "lint"),
    *("image_vectors", "doctor", "cache", "improve", "DataOptions", "WorkbenchError"),
}


@pytest.fixture
def packs(private_home, tmp_path, tiny_model, monkeypatch):
    monkeypatch.chdir(write_data(tmp_path, [(["cat", "dog"][n % 2], "") for n in range(COUNT)]).parent)
    pack = edits.set_model(pack_of(cat=["fur"], dog=["a snout"]), tiny_model)
    with Store() as store:
        for name, winner in (("p", "cat"), ("p", "dog"), ("other", "dog")):
            store.commit(name, edits.set_offset(pack, winner, 5), "Start")
        yield store


def audit_of(ref):
    return workbench.audit(DATA, ref, controls=0, model=workbench.load_pack("p").model)


def images_in(text):
    return {int(number) for number in re.findall(r"(\d+)\.png", text)}


def all_views(result):
    if isinstance(result, Result):
        return repr(result) + result._repr_html_() + result.to_frame().to_csv()
    return result.to_csv() if hasattr(result, "to_csv") else repr(result)


def files_written():
    return "".join(path.read_text() for path in Path().glob("out.*"))


def split_with_a_salt(cli):
    """Give `p` a dev set that is not the default one, and return an image outside it."""
    cli("worth", "p", DATA, "--salt", "x")
    cli("export", "p", "-o", "split.json")
    return int(audit_of("split.json").images.audited.nonzero()[0][0])


def assert_recorded(cli, store, shown):
    """Whichever way an edit is then made, its audit leaves out what was shown, or says that it was."""
    assert shown
    cli("export", "p", "-o", "exported.json")
    cli("fork", "p@1", "forked")
    cli("add", "p", "cat", "whiskers")
    for ref in ("exported.json", "forked", "p"):
        audit = audit_of(ref)
        assert HOLDOUT_OPENED in audit.notes or not audit.images.audited[sorted(shown)].any(), ref
    return HOLDOUT_OPENED in audit.notes


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_commands_on_a_guided_pack(cli, packs, line):
    out = cli(*line.format(holdout=split_with_a_salt(cli)).split()).out
    is_open = assert_recorded(cli, packs, images_in(out + files_written()))
    stays_on_dev = line.startswith(("audit", "slices", "search")) and not re.search("--csv|--open", line)
    assert is_open != stays_on_dev


@pytest.mark.parametrize("line", COMMAND_LINES[:10])
def test_commands_on_a_pack_that_is_not_yet_guided(cli, packs, line):
    assert_recorded(cli, packs, images_in(cli(*line.split()).out + files_written()))


@pytest.mark.parametrize("call", CALLS)
def test_functions(cli, packs, tiny_model, call):
    split_with_a_salt(cli)
    assert_recorded(cli, packs, images_in(all_views(CALLS[call](tiny_model)) + files_written()))


@pytest.mark.parametrize("screen", KEYS)
async def test_screens(cli, packs, screen):
    split_with_a_salt(cli)
    if screen == "unread":
        origin = Origin("vocabulary", unread=True)
        packs.edit("p", lambda pack: edits.add_descriptor(pack, "dog", "a tail", origin=origin), "Improve")
    async with running(Workbench(packs, "p", Attachment(DATA), ModelOptions(device="cpu"))) as user:
        await user.press(*KEYS[screen])
        shown = {image.row for image in user.app.screen.query_one("#images").items}
    assert assert_recorded(cli, packs, shown) == ("holdout" in screen)


def test_counts_name_no_image_and_open_nothing(cli, packs, tiny_model):
    split_with_a_salt(cli)
    results = [
        workbench.audit(DATA, "p@2", "p@1"),
        workbench.compare(DATA, ["p@1", "p@2", "other"]),
        workbench.compare_models(DATA, "p", [tiny_model]),
        workbench.flips(DATA, "p@2", "p@1"),
    ]
    lines = (f"compare p@1 p@2 {DATA} --json", f"flips {DATA} --before p@1 --after p@2 --json")
    assert not images_in("".join([*map(all_views, results), *(cli(*line.split()).out for line in lines)]))
    assert not any(record.holdout_opened for record in packs.seen("p"))


def test_a_copy_with_the_same_holdout_learns_that_it_is_open(cli, packs):
    split_with_a_salt(cli)
    cli("fork", "p", "copy")
    cli("audit", DATA, "--after", "copy", "--csv", "out.csv")
    assert [
        any(r.holdout_opened for r in workbench.load_pack(name).guided_by) for name in ("p", "other")
    ] == [True, False]


def test_the_page_shows_no_holdout_image_from_a_dev_images_cluster(cli, packs):
    split_with_a_salt(cli)
    cli("audit", DATA, "--before", "p@1", "--after", "p@2", "--cluster", "label", "--html", "out.html")
    assert not assert_recorded(cli, packs, images_in(files_written()))


def test_an_image_from_elsewhere_opens_nothing(cli, packs, tmp_path):
    split_with_a_salt(cli)
    write_data(tmp_path / "new", [("cat", "")] * (COUNT + 1))
    cli("explain", "p", f"new/images/{COUNT}.png")
    assert not any(record.holdout_opened for record in packs.seen("p"))


def test_every_command_and_function_is_accounted_for():
    tried = {"tui", *(line.split()[0] for line in COMMAND_LINES), *CALLS}
    assert {*COMMANDS, *workbench.__all__} <= tried | SHOW_NO_IMAGE
