import json
from dataclasses import replace

import pytest

import schemas
from descriptor_store import edits, refs
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.formats import read_pack
from descriptor_store.pack import Origin
from tests.descriptor_store.packs import DEV, audit_result, birds, pack_of
from tests.studies import export

TUNED = replace(
    edits.set_offset(birds(), "hen", 0.1), model="RN50/openai", guided_by=(replace(DEV, tuned=True),)
)


@pytest.mark.parametrize(
    ("pack", "format_name", "lost"),
    [
        (edits.add_variant(birds(), "owl", "barn owl"), "menon", "1 variant"),
        (edits.set_weight(birds(), "owl", 0, 0.3), "menon", "weights"),
        (edits.set_offset(birds(), "owl", 0.3), "menon", "offsets"),
        (edits.set_template(birds(), "{descriptor}"), "csv", "the template"),
        (edits.set_normalize(birds(), True), "csv", "normalised mean"),
        (birds(), "cupl", "plain mean"),
        (birds(), "clip-benchmark", "plain mean"),
        (TUNED, "csv", "tuned with"),
        (replace(TUNED, model=None), "pack", "tuned for"),
    ],
)
def test_a_loss_must_be_asked_for(tmp_path, pack, format_name, lost):
    with pytest.raises(WorkbenchError, match=f"{lost}.*--lossy"):
        export(pack, tmp_path / "out", format_name)
    assert not list(tmp_path.iterdir())
    assert lost in export(pack, tmp_path / "out", format_name, lossy=True).lost[0]
    assert read_pack(f"{format_name}:{tmp_path / 'out'}").class_names == ["hen", "owl"]


def test_a_pack_file_carries_the_audit_of_exactly_its_version(cli, store, tmp_path):
    store.record_audit(audit_result(), None, store.head("birds"))
    cli("add", "birds", "hen", "x")
    cli("export", "birds@1", "-o", first := tmp_path / "first.json")
    cli("export", "birds@2", "-o", second := tmp_path / "second.json")
    document = json.loads(first.read_bytes())
    schemas.validate(document, "pack")
    assert (document["audit"]["verdict"], document["model"]) == ("improved", "ViT-B-16/laion2b_s34b_b88k")
    assert "audit" not in json.loads(second.read_bytes())
    assert sum('"text"' in line for line in first.read_text().splitlines()) == 5
    cli("export", "birds@1", "-o", second)
    assert first.read_bytes() == second.read_bytes()


def test_a_pack_file_holds_no_path_or_url(cli, store, tmp_path):
    model = "local-dir:/home/private/my-clip"
    pack = edits.set_model(birds(), model)
    for text, source in [("x", "local:/home/private/llm.gguf"), ("y", "local:org/llm@http://127.0.0.1:9/v1")]:
        pack = edits.add_descriptor(pack, "hen", text, origin=Origin("llm", source=source))
    pack = edits.add_descriptor(pack, "hen", "z", origin=Origin("import", source="/home/private/a.csv"))
    store.record_audit(audit_result(model=model), None, store.commit("birds", pack, "Local"))
    store.remember("birds", data="/home/private/photos.csv")
    cli("export", "birds", "-o", path := tmp_path / "out.json")
    text = path.read_text()
    assert not any(secret in text for secret in ("private", "http", "127.0"))
    assert all(name in text for name in ('"local-dir:my-clip"', '"local:llm.gguf"', '"local:org/llm"'))
    cli("import", path, "--as", "birds")
    assert refs.resolve("birds").pack.model == model


def test_a_pack_moves_whole_to_an_empty_store(cli, store, tmp_path):
    cli("add", "mine", "hen", "a comb", "--weight", 2)
    store.edit("mine", lambda pack: edits.set_model(pack, "RN50/openai"), "Model", guided_by=DEV)
    cli("export", "mine", "-o", first := tmp_path / "first.pack")
    cli("import", first, "--as", "theirs", "--store", tmp_path / "other.sqlite")
    cli("export", "theirs", "-o", second := tmp_path / "second.pack", "--store", tmp_path / "other.sqlite")
    assert first.read_bytes() == second.read_bytes()
    assert read_pack(second) == refs.resolve("mine").pack


def test_a_trip_through_a_spreadsheet_keeps_what_a_sheet_cannot_say(cli, store, tmp_path):
    cli("add", "mine", "hen", "a comb", "feathers")
    cli("rename", "mine", "hen", "chicken")
    store.edit("mine", lambda pack: edits.set_model(pack, "RN50/openai"), "Model", guided_by=DEV)
    sheet = tmp_path / "sheet.csv"
    assert "name no model" in cli("export", "mine", "-o", sheet).err
    assert "Nothing changed" in cli("import", sheet, "--as", "mine").err
    sheet.write_bytes(sheet.read_bytes().replace(b"feathers", b"white feathers"))
    assert "1 descriptor changed" in cli("import", sheet, "--as", "mine").err
    pack = refs.resolve("mine").pack
    [cls] = pack.classes
    assert (pack.model, pack.guided_by, cls.former_names) == ("RN50/openai", (DEV,), ("hen",))
    origins = [(d.origin.kind, d.origin.source) for d in cls.variants[0].descriptors]
    assert origins == [("person", None), ("import", "sheet.csv")]


def test_no_cell_is_a_formula(tmp_path):
    export(pack_of(hen=["=1+1", "@x"]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()[1:] == ["hen,,'=1+1", "hen,,'@x"]


def test_clip_benchmark_gets_both_of_its_files(cli, store, tmp_path):
    cli("export", "birds", "--format", "clip-benchmark", "--lossy", "-o", tmp_path / "out.json")
    assert json.loads((tmp_path / "out.classnames.json").read_bytes()) == {"birds": ["hen", "owl"]}
    assert json.loads((tmp_path / "out.json").read_bytes())["birds"]["owl"][0] == "owl, which has large eyes"


def test_bad_targets_are_refused(cli, store, tmp_path):
    (tmp_path / "link").symlink_to(store.path)
    for target, message in [
        (store.path, "the store"),
        (tmp_path / "link", "the store"),
        (tmp_path, "a folder"),
        (tmp_path / "missing" / "out.json", "cannot write"),
    ]:
        assert message in cli("export", "birds", "--format", "pack", "-o", target, code=1).err
    assert store.load(store.head("birds")) == birds()


def test_a_sheet_leaves_the_template_and_the_mean_alone(cli, store, tmp_path):
    cli("set", "birds", "--template", "a photo of a {name}, {clause}", "--normalize")
    cli("export", "birds", "--lossy", "-o", sheet := tmp_path / "sheet.csv")
    cli("add", "birds", "hen", "x")
    assert cli("import", sheet, "--as", "birds").err.startswith("1 descriptor removed\n")
    cli("export", "birds", "--lossy", "--format", "menon", "-o", flat := tmp_path / "flat.json")
    assert "template changed" in cli("import", flat, "--as", "birds").err


@pytest.mark.parametrize(("text", "prompt"), [("A hen.", "A hen."), ("wattles", "hen, which has wattles")])
def test_fragments_are_not_read_as_a_packs_sentences(cli, tmp_path, text, prompt):
    (tmp_path / "old.json").write_text('{"hen": ["A hen.", "A red hen."]}')
    (tmp_path / "new.csv").write_text(f"class,descriptor\nhen,{text}\n")
    for name in ("old.json", "new.csv"):
        cli("import", tmp_path / name, "--as", "p")
    assert refs.resolve("p").pack.all_prompts() == [prompt]


def test_an_export_replaces_neither_its_source_nor_a_workbook(cli, store, tmp_path):
    cli("export", "birds", "-o", sheet := tmp_path / "sheet.csv")
    (book := tmp_path / "sheet.xlsx").write_bytes(written := sheet.read_bytes())
    assert "an input" in cli("export", f"csv:{sheet}", "--format", "menon", "-o", sheet, code=1).err
    assert "sheet.csv" in cli("export", "birds", "-o", book, code=1).err
    assert sheet.read_bytes() == book.read_bytes() == written
    cli("export", "birds", "-o", "-", code=2)
