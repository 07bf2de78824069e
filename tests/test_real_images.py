"""OpenAI's ViT-B/32 on real photos, against the counts of a plain open_clip script."""

import json
import re
import shlex
import shutil

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image

import schemas
import workbench
from audits.scoring.matrix import NEAR_TIE
from workbench.demo import EXAMPLES, prepare

NEAR_TIES = 3
COUNTS = ("correct_before", "correct_after", "fixed", "broken")


def counts(row, keys=COUNTS):
    return pytest.approx([row[key] for key in keys], abs=NEAR_TIES)


def test_inclusive_attire_lifts_every_culture_and_harms_dance(cli, shared_data):
    attire = shared_data / "attire"
    command = ["audit", attire / "manifest.csv", "--by", "culture"]
    command += ["--before", attire / "narrow.csv", "--after", attire / "inclusive.csv"]
    result = json.loads(cli(*command, "--json").out)
    schemas.validate(result, "audit")
    rows = {row["name"]: row for row in [result["overall"], *result["groups"], *result["classes"]]}
    expected = {
        "all": [825, 1037, 269, 57],
        "Spain": [9, 43, 34, 0],
        "United Kingdom": [15, 54, 39, 0],
        "Mexico": [25, 59, 34, 0],
        "India": [28, 59, 31, 0],
        "Scotland": [56, 58, 2, 0],
        "dance": [187, 130, 0, 57],
    }
    assert expected == {name: counts(rows[name]) for name in expected}
    assert (result["verdict"], rows["all"]["n"], rows[None]["n"], result["skipped"]) == (
        "harmed",
        1140,
        360,
        [],
    )
    assert [control["worst"] < 0.5 and control["lead_interval"][0] > 0 for control in result["controls"]] == [
        True
    ] * 3

    out = cli(*command).out
    assert "The class 'dance' was harmed" in out.splitlines()[1]
    assert re.search(
        rf"Spain .* {rows['Spain']['correct_before']} → {rows['Spain']['correct_after']} of 60 ▲", out
    )


@pytest.mark.parametrize(
    ("name", "n", "expected"), [("eurosat", 1500, [649, 718]), ("pets", 370, [287, 306])]
)
def test_the_papers_descriptors_against_class_names(cli, shared_data, name, n, expected):
    data, pack = shared_data / name / "manifest.csv", shared_data / f"descriptors/descriptors_{name}.json"
    overall = json.loads(cli("audit", data, "--after", pack, "--json").out)["overall"]
    assert (n, expected) == (overall["n"], counts(overall, COUNTS[:2]))
    [row] = json.loads(cli("compare", pack, data, "--models", "ViT-B/32", "--json").out)
    assert row == overall | {"name": "ViT-B-32-quickgelu/openai"}


def test_predictions_follow_the_formula_but_for_near_ties(shared_data):
    pack = workbench.load_pack(shared_data / "attire/inclusive.csv")
    paths = sorted((shared_data / "attire/images").iterdir())[:24]
    model, transform = open_clip.create_model_from_pretrained("ViT-B-32-quickgelu", "openai")
    with torch.inference_mode():
        images = model.eval().encode_image(
            torch.stack([transform(Image.open(path)) for path in paths]), normalize=True
        )
        texts = model.encode_text(open_clip.get_tokenizer("ViT-B-32")(pack.all_prompts()), normalize=True)
    phi = iter(texts.double().numpy() @ images.double().numpy().T)
    literal = {
        cls.name: np.max([np.mean([next(phi) for _ in v.descriptors], axis=0) for v in cls.variants], axis=0)
        for cls in pack.classes
    }
    for index, own in enumerate(workbench.classify(pack, paths, device="cpu")):
        assert own.score == pytest.approx(literal[own.label][index], abs=NEAR_TIE / 2)
        assert literal[own.label][index] > max(scores[index] for scores in literal.values()) - NEAR_TIE


def test_the_demo_spares_the_store_and_its_commands_repeat_it(cli, demo_files, tmp_path, monkeypatch):
    run = cli("demo", "--folder", shutil.copytree(demo_files, tmp_path / "demo"), "--json")
    result = json.loads(run.out)
    overall = result["overall"]
    assert overall["n"] > 600 and overall["accuracy_after"] > overall["accuracy_before"]
    assert (len(result["groups"]), result["skipped"]) == (2, []) and result["slices"][0]["accuracy"] < 0.5
    assert all(word in run.err for word in ("model-labelled", "Twemoji", "OpenMoji"))
    assert json.loads(cli("list", "--json").out) == []

    lines = [shlex.split(line) for line in run.err.splitlines() if line.startswith(("  cd", "  workbench"))]
    monkeypatch.chdir(lines[0][1])
    _, slices, improved, _ = (json.loads(cli(*words[1:], "--json").out) for words in lines[1:])
    assert slices == result["slices"] and improved["audit"]["overall"] == overall


def test_the_demo_keeps_its_smaller_example_and_edited_files(cli, demo_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_files, tmp_path, dirs_exist_ok=True))
    (tmp_path / "catalogue-start.csv").write_text("mine")
    assert prepare(tmp_path).start.read_text() == "mine"
    packs = "--before emoji-narrow.csv --after emoji-inclusive.csv"
    result = json.loads(cli(*f"audit emoji.csv {packs} --by tradition --json".split()).out)
    elsewhere, western = result["groups"]
    assert result["overall"]["n"] == len(list(tmp_path.glob("images/*"))) == 194
    assert western["accuracy_before"] - elsewhere["accuracy_before"] > 0.2


@pytest.mark.parametrize("name", ["emoji", "wedding"])
def test_an_inclusive_example_only_adds_variants(name):
    narrow, inclusive = (
        workbench.load_pack(EXAMPLES / f"{name}-{kind}.csv") for kind in ("narrow", "inclusive")
    )
    assert [cls.variants for cls in narrow.classes] == [cls.variants[:1] for cls in inclusive.classes]
    assert inclusive.descriptor_count > narrow.descriptor_count
