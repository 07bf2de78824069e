import json

import pytest

import workbench
from descriptor_store.common.errors import WorkbenchError
from tests.images import write_data


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "birds.csv").write_bytes("class,descriptor\nżuraw,długie nogi\n".encode("cp1250"))
    return tmp_path / "birds.csv"


def test_a_descriptor_file_takes_the_encoding_for_one_command(cli, sheet):
    assert "długie nogi" in cli("show", sheet, "--encoding", "cp1250").out
    assert "birds.csv: line 2 is not UTF-8 text" in cli("show", sheet, code=1).err
    cli("import", sheet, "--as", "birds", "--encoding", "cp1250")
    assert "żuraw" in cli("show", "birds").out
    assert workbench.load_pack(sheet, encoding="cp1250").class_names == ["żuraw"]
    with pytest.raises(WorkbenchError, match="--encoding"):
        workbench.load_pack(sheet)


def test_one_encoding_serves_the_manifest_its_join_its_names_and_the_pack(cli, tmp_path, sheet):
    write_data(tmp_path, [("cat", "north")])
    files = {
        "m.csv": "path,label,miasto\nimages/0.png,0,Łódź",
        "j.csv": "path,ród\nimages/0.png,x",
        "n.txt": "żuraw",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode("cp1250"))
    options = [
        "--join",
        tmp_path / "j.csv",
        "--label-names",
        tmp_path / "n.txt",
        "--by",
        "miasto",
        "--by",
        "ród",
    ]
    found = cli("check", tmp_path / "m.csv", "--pack", sheet, *options, "--encoding", "cp1250", "--json")
    assert {row["name"] for row in json.loads(found.out)["thin"]} == {"Łódź", "x", "Łódź × x", "żuraw"}
