"""The examples in the manual run, and what it links to or names exists."""

import inspect
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import nbclient
import nbformat
import pytest
import typer.main

import workbench
from descriptor_store.formats import native, read_file, read_pack
from tests.llm_server import LLMServer
from workbench.cli.app import COMMANDS, app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKS_OPENED_IN_THE_APP = {"attire", "things"}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL
    )


def answer(call):
    if call.wants_variants:
        return {"variants": [{"name": "regional form", "descriptors": ["bright paint", "a woven pattern"]}]}
    return {"descriptors": ["a plain outline", f"a {call.kind} colour"]}


@pytest.fixture
def in_demo_folder(demo_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_files, tmp_path / "work"))
    with LLMServer(answer) as server:
        server.serve_all(monkeypatch)
        yield


def run_page(page, cli, monkeypatch):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    assert lines
    for line in lines:
        program, *arguments = shlex.split(line, comments=True)
        if program == "workbench":
            cli(*arguments)
        elif program == "cd":
            monkeypatch.chdir(*arguments)
        else:
            subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", ["audit.md", "choosing.md", "ci.md", "data.md", "models.md", "slices.md"])
def test_commands_succeed(page, in_demo_folder, cli, monkeypatch):
    run_page(page, cli, monkeypatch)


def test_the_tutorial_ends_in_an_audited_export(in_demo_folder, demo_files, cli, monkeypatch):
    shutil.copytree(demo_files, "emoji")  # So that the pictures are not drawn again.
    run_page("tutorial.md", cli, monkeypatch)
    assert '"verdict"' in Path("catalogue.json").read_text() and Path("catalogue.safetensors").exists()
    exported = Path("things.json").read_text()
    assert all(
        part in exported for part in ('"verdict"', "Japanese drink", "anthropic:", "a cup with steam rising")
    )


def test_python_examples_run(in_demo_folder, capsys):
    for code in blocks("python.md", "python"):
        exec(code, {})
    assert "elsewhere" in capsys.readouterr().out


def test_the_notebook_runs_and_stores_no_output(in_demo_folder):
    notebook = nbformat.read(ROOT / "docs/example.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.NotebookClient(notebook).execute(cwd=str(Path.cwd()))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "The same figures: True\n" in [output.get("text") for output in outputs]
    assert any("elsewhere" in output.get("data", {}).get("text/html", "") for output in outputs)


@pytest.mark.parametrize("name", workbench.__all__)
def test_the_python_page_gives_every_argument_and_result(name):
    page, function = (ROOT / "docs/python.md").read_text(), getattr(workbench, name)
    if inspect.isclass(function):
        assert name in page
        return
    [(listed, others, result)] = re.findall(rf"^\| `{name}\((.*?)\)` \|(.*)\|(.*)\|$", page, re.MULTILINE)
    signature = inspect.signature(function)
    parameters = [p for p in signature.parameters.values() if p.name not in ("reading", "settings")]

    def written(parameter):
        if parameter.default is parameter.empty:
            return parameter.name
        is_shown = type(parameter.default) is int or parameter.default is True
        return f"{parameter.name}={parameter.default if is_shown else ''}"

    assert listed == ", ".join(map(written, parameters))
    shared = "".join(re.findall(r"^\| (.*?) \|", page.partition("## Functions")[0], re.MULTILINE))
    assert [p.name for p in parameters if f"`{p.name}`" not in shared + others] == []
    assert ("reading" in signature.parameters) == bool({"data", "images"} & {*signature.parameters})
    returned = signature.return_annotation
    assert f"`{getattr(returned, '__name__', returned)}`" in result


def test_the_store_pages_examples_run(cli, capsys, monkeypatch):
    run_page("store.md", cli, monkeypatch)
    [script] = blocks("store.md", "python")
    exec(script, {})
    assert capsys.readouterr().out == "birds@15 1 descriptor changed\n"


def test_the_example_files_are_as_we_read_and_write_them(tmp_path):
    [pack_file], [sheet] = blocks("pack-format.md", "json"), blocks("pack-format.md", "csv")
    (tmp_path / "a.json").write_text(pack_file)
    (tmp_path / "a.csv").write_text(sheet)
    assert native.write(read_file(tmp_path / "a.json")).decode() == pack_file
    assert read_pack(tmp_path / "a.csv").class_names == ["wedding", "picnic"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
    group = typer.main.get_command(app)
    for name, rest in re.findall(
        r"(?:^ *|`)workbench ([a-z]+)([^`\n#]*)", text.replace("\\\n", ""), re.MULTILINE
    ):
        assert name in COMMANDS or name in PACKS_OPENED_IN_THE_APP, f"no command {name}"
        command = group.get_command(None, name if name in COMMANDS else "tui")
        known = {option for parameter in command.params for option in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= known | {"--help"}, name
