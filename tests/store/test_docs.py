import re
import shlex
from pathlib import Path

from descriptor_store.formats import native, read_pack

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_store_pages_examples_run(cli, capsys):
    for line in "".join(blocks("store.md", "sh")).replace("workbench ", "").splitlines():
        cli(*shlex.split(line))
    [script] = blocks("store.md", "python")
    exec(script, {})
    assert capsys.readouterr().out == "birds@15 1 descriptor changed\n"


def test_the_example_files_are_as_we_read_and_write_them(tmp_path):
    [pack_file], [sheet] = blocks("pack-format.md", "json"), blocks("pack-format.md", "csv")
    (tmp_path / "a.json").write_text(pack_file)
    (tmp_path / "a.csv").write_text(sheet)
    assert native.write(read_pack(tmp_path / "a.json")).decode() == pack_file
    assert read_pack(tmp_path / "a.csv").class_names == ["wedding", "picnic"]
