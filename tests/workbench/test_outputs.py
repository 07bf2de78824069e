"""Nobody's file is lost, and a mistaken name is refused."""

import shutil
from pathlib import Path

import pytest

import workbench
from audits.cache import cache_folder
from descriptor_store.common.outputs import Guard, Output
from tests.images import picture, write_data
from tests.llm_server import LLMServer
from workbench.demo import prepare

SHEET = "class,descriptor\ncat,fur\ndog,a snout\n"
WRITERS = [
    ("export p -o {}", "out.json"),
    ("export p -o {}", "out.csv"),
    ("export p -o {}", "out.safetensors"),
    ("export p --format menon -o {}", "out.json"),
    ("export p --format clip-benchmark -o {}", "out.json"),
    ("audit manifest.csv --after p --html {}", "out.html"),
    ("audit manifest.csv --after p --markdown {}", "out.md"),
    ("audit manifest.csv --after p --csv {}", "out.csv"),
    ("flips manifest.csv --after p -o {}", "out.csv"),
    ("explain p images/0.png --picture {}", "out.png"),
    ("search p cat manifest.csv --sheet {}", "out.jpg"),
    ("slices p manifest.csv --all --sheet {}", "out.jpg"),
]


@pytest.fixture(autouse=True)
def folder(private_home, cli, tmp_path, tiny_model, monkeypatch):
    monkeypatch.chdir(write_data(tmp_path, [("cat", ""), ("dog", "")] * 24).parent)
    Path("p.csv").write_text(SHEET)
    cli("import", "p.csv", "--as", "p")
    cli("set", "p", "--model", tiny_model)


@pytest.mark.parametrize(("line", "name"), WRITERS)
def test_only_an_earlier_output_is_replaced_unasked(cli, line, name):
    words, path = line.format(name).split(), Path(name)
    if path.suffix in (".png", ".jpg"):
        picture(99).save(path)
    else:
        path.write_text('{"cat": "my notes"}')
    mine = path.read_bytes()
    assert "--force" in cli(*words, code=1).err and path.read_bytes() == mine
    cli(*words, "--force")
    first = path.read_bytes()
    cli("rename", "p", "cat", "Cat")
    cli(*words)
    assert mine != first != path.read_bytes()


def test_the_store_and_the_inputs_are_never_replaced(cli, tiny_model):
    result = workbench.audit("manifest.csv", "p.csv", model=tiny_model)
    for name in ("p.csv", "manifest.csv", "store.sqlite"):
        content = Path(name).read_bytes()
        with pytest.raises(workbench.WorkbenchError, match="the store or an input"):
            workbench.report(result, name, format="csv", force=True)
        assert Path(name).read_bytes() == content


def test_an_export_spares_a_backup_notes_and_a_file_that_was_not_named(cli):
    shutil.copy("store.sqlite", "backup")
    Path("notes.csv").write_text("class,descriptor,notes\ncat,fur,ask Ada\ndog,a snout,\n")
    Path("newer.csv").write_bytes(b"\xef\xbb\xbfclass,variant,descriptor\r\ncat,,fur\r\ndog,,a collar\r\n")
    Path("x.classnames.json").write_text('{"p": ["mine"]}')
    for options in ("-o backup", "-o notes.csv", "-o newer.csv", "-o x.json --format clip-benchmark"):
        assert "would be lost" in cli("export", "p", *options.split(), code=1).err
    assert "ask Ada" in Path("notes.csv").read_text() and not Path("x.json").exists()


def test_the_imported_sheet_is_replaced_where_the_store_has_all_of_it(cli):
    cli("add", "p", "cat", "whiskers")
    cli("export", "p", "-o", "p.csv")
    assert "whiskers" in Path("p.csv").read_text()


@pytest.mark.parametrize(
    ("line", "name"), [writer for writer in WRITERS if writer[1][-3:] in ("son", "csv", ".md")]
)
def test_an_output_that_was_edited_since_is_spared(cli, line, name):
    words, path = line.format(name).split(), Path(name)
    cli(*words)
    path.write_bytes(path.read_bytes().replace(b"dog", b"hound"))
    cli(*words, code=1)
    assert b"hound" in path.read_bytes()


@pytest.mark.parametrize(("line", "name"), WRITERS)
def test_an_output_from_another_machine_is_known_by_its_looks(cli, line, name):
    cli(*line.format(name).split())
    Path("there").mkdir()
    for path in Path().glob("out.*"):
        path.rename("there" / path)
    cli("rename", "p", "cat", "Cat")
    cli(*line.format(f"there/{name}").split())


def test_a_damaged_receipt_spares_the_file(tmp_path):
    guard, output = Guard(receipts=tmp_path / "receipts"), Output(tmp_path / "out.txt", "note")
    guard.write(output, b"first")
    [receipt] = guard.receipts.iterdir()
    receipt.write_bytes(b"\xff")
    with pytest.raises(workbench.WorkbenchError, match="would be lost"):
        guard.write(output, b"second")


def test_clearing_the_cache_keeps_the_demos_packs(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("workbench.demo._drawing", lambda *_: b"")
    released = cache_folder() / "demo/wb-0/emoji/emoji-narrow.csv"
    released.parent.mkdir(parents=True)
    for path in (edited := [prepare().start, released]):
        path.write_text(SHEET)
    cli("cache", "clear")
    assert [path.read_text() for path in edited] == [SHEET, SHEET]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("add p.csv cat whiskers", "a file's name"),
        ("add absent.json cat whiskers", "a file's name"),
        ("fork p copy.json", "a file's name"),
        ("export p -o ~nobody-here/a.json", "no folder"),
        ("export p -o a.json --dataset pets", "only for clip-benchmark"),
        ("audit manifest.csv --after p --html a.csv", "would hold html"),
        ("export p -o a.npz", "no format writes .npz"),
    ],
)
def test_mistaken_names(cli, line, message):
    assert message in cli(*line.split(), code=1).err
    assert cli("list").out.count("\n") == 1 and not Path("a.npz").exists()


@pytest.mark.parametrize("call", [workbench.check, workbench.load_pack])
def test_a_misspelt_keyword_is_refused(call):
    with pytest.raises(TypeError, match="stor"):
        call("p.csv", stor="elsewhere.sqlite")


def test_classify_takes_every_kind_of_manifest(cli):
    Path("rows.ndjson").write_text('{"path": "images/0.png"}\n{"path": "images/1.png"}\n')
    assert len(cli("classify", "p", "rows.ndjson").out.splitlines()) == 2


def test_a_picture_may_be_named_from_home(tmp_path, monkeypatch):
    (home := tmp_path / "elsewhere").mkdir()
    monkeypatch.setenv("HOME", str(home))
    workbench.explain("p", "images/0.png", picture="~/why.png")
    assert (home / "why.png").read_bytes().startswith(b"\x89PNG")


def test_an_export_runs_on_the_device_that_is_named():
    with pytest.raises(workbench.WorkbenchError, match="abacus"):
        workbench.export("p", "out.safetensors", device="abacus")
    assert not Path("out.safetensors").exists()


def test_the_suggested_review_names_another_store(cli, tmp_path, monkeypatch):
    words, other = ["generate", "birds", "--class", "hen", "--provider", "local:m"], tmp_path / "other.sqlite"
    with LLMServer(lambda call: {"descriptors": ["a comb"]}) as server:
        server.serve_all(monkeypatch)
        assert "workbench review birds\n" in cli(*words).err
        assert f"workbench review birds --store={other}\n" in cli(*words, "--store", other).err
