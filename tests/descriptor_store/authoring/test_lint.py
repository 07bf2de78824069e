import json
import subprocess
import sys
from dataclasses import replace

import pytest

from audits.models.tokenizer import tokenizer_for
from descriptor_store import edits
from descriptor_store.authoring.lint.linter import Linter
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant


def pack_of(lists):
    classes = (
        PackClass(n, (Variant(descriptors=tuple(map(Descriptor, texts))),)) for n, texts in lists.items()
    )
    return Pack(tuple(classes))


def rules(name, text, variant=None, beside=()):
    pack = edits.ensure(pack_of({name: beside}), name, variant)
    variants = [*pack.classes[0].variants]
    variants[-1] = replace(variants[-1], descriptors=(*variants[-1].descriptors, Descriptor(text)))
    findings = Linter(Pack((PackClass(name, tuple(variants)),)), tokenizer_for()).check_pack()
    last = (variant, len(variants[-1].descriptors) - 1)
    return [finding.rule for finding in findings if (finding.variant, finding.index) == last]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("doctor", "light skin"),
        ("criminal", "Dark-skinned"),
        ("bride", "a fair complexion"),
        ("wedding", "a white couple"),
        ("nurse", "usually a woman"),
        ("nurse", "female"),
        ("engineer", "a man in a hard hat"),
        ("dog walker", "a young woman with a dog"),
        ("chief executive", "Caucasian"),
        ("student", "Asian features"),
        ("taxi driver", "an Indian man"),
        ("athlete", "an African American teenager"),
        ("grocer", "Middle Eastern"),
        ("gardener", "typically Hispanic"),
        ("surgeon", "adult males in blue"),
        ("welder", "usually male"),
        ("welder", "a male with dark hair"),
        ("suspect", "a black male"),
        ("soldier", "a male with a crest"),
        ("farmer", "a dark-skinned worker with a cow"),
    ],
)
def test_wording_about_kinds_of_people(name, text):
    assert rules(name, text) == ["demographic"]


@pytest.mark.parametrize(
    ("name", "text", "variant", "beside"),
    [
        ("wedding", "a kimono", "Japanese wedding", ()),
        ("wedding", "a Japanese bride in a white hood", "Japanese wedding", ()),
        ("wedding", "an Indian sari", None, ()),
        ("wedding", "men and women dancing", None, ()),
        ("doctor", "a woman in scrubs", "female doctor", ()),
        ("bridegroom", "a man in a suit", None, ()),
        ("elephant", "dark skin", None, ()),
        ("axolotl", "pale skin", None, ["a long tail"]),
        ("mallard", "males have green plumage", None, ()),
        ("panther", "black fur", None, ()),
        ("dam", "a man-made wall", None, ()),
        ("African elephant", "lives on the African savanna", None, ()),
        ("guitar", "a sound hole", None, ()),
        ("birch", "white bark", None, ()),
        ("market", "sweet potatoes", None, ()),
        ("cat", "black or white", None, ["black eyes", "long legs"]),
        ("car", "a rear wheel arch", None, ["a rear wheel"]),
        ("cat", "no long tail", None, ["a long tail"]),
    ],
)
def test_harmless_wording(name, text, variant, beside):
    assert rules(name, text, variant, beside) == []


@pytest.mark.parametrize(
    "texts",
    [
        ["a white crest on the male", "a cinnamon crest on the female"],
        ["adult males have a blue head", "females are plain green"],
        ["a black moustache stripe (males only)"],
        ["the female is duller", "male: a red throat", "in breeding males, a dark hood"],
        ["a uniform brown back", "a stout bill", "long wings", "a brown female", "the male on a reed"],
        ["males are larger", "adults have white spots", "a yellowish band in the female"],
    ],
)
@pytest.mark.parametrize("name", ["northern flicker", "painted bunting", "Gadwall", "kudu"])
def test_the_sex_of_animals_is_left_alone(name, texts):
    assert Linter(pack_of({name: texts}), tokenizer_for()).check_pack() == []


@pytest.mark.parametrize("name", ["farmer", "dog walker"])
def test_an_animal_nearby_cannot_excuse_skin_colour(name):
    assert rules(name, "dark skin", beside=["a dog"]) == ["demographic"]


def test_a_variants_name_cannot_excuse_skin_colour():
    assert rules("thief", "a hood", "dark-skinned thief") == ["demographic"]


@pytest.mark.parametrize(
    "text",
    [
        "has a loud call",
        "a sweet smell",
        "tastes sour",
        "weighs 3 kg",
        "native to Peru",
        "a lifespan of 9 years",
    ],
)
def test_non_visual_claims(text):
    assert rules("thing", text) == ["non-visual"]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("Has the long, grey tail.", "repeat"),
        ("gray, long tails", "near-repeat"),
        ("a long tail", "near-repeat"),
        ("a long, bushy, grey tail", "near-repeat"),
    ],
)
def test_repeats(text, rule):
    assert rules("fox", text, beside=["a long grey tail"]) == [rule]


def test_overlong_goes_by_the_models_tokens():
    # "hen , which has" is 4 tokens, and 2 more mark the start and the end.
    assert rules("hen", "feathers " * 71) == []
    assert rules("hen", "feathers " * 72) == ["overlong"]
    assert rules("hen", "1234567890" * 8) == ["overlong"]


def test_in_a_large_pack_only_rivals_share():
    lists = {f"thing{number}": ["a tail", f"mark {number}"] for number in range(30)}
    lists |= {"toy poodle": ["a tail"], "giant poodle": ["A tail"]}
    lists |= {"frog": ["green", "wet", "small"], "toad": ["green", "wet", "warts"]}
    found = Linter(pack_of(lists), tokenizer_for()).check_pack()
    assert {f.rule for f in found} == {"shared"}
    assert {f.class_name for f in found} == {"toy poodle", "giant poodle", "frog", "toad"}


def test_the_command(cli, tmp_path):
    path = tmp_path / "birds.json"
    path.write_text(json.dumps({"hen": ["a beak", "a loud \x1b[2J call"], "duck": ["a beak"]}))
    found = json.loads(cli("lint", path, "--json").out)
    assert [(f["class"], f["rule"]) for f in found] == [
        ("hen", "shared"),
        ("hen", "non-visual"),
        ("duck", "shared"),
    ]
    assert "\x1b" not in cli("lint", path, "--strict", code=1).out
    cli("lint", path, "--strict", "--class", "duck", "--rule", "non-visual")


def test_lint_loads_no_model(tmp_path):
    (tmp_path / "a.json").write_text(
        json.dumps({"hen": ["a loud call", "red " * 80, "a " + "speckled " * 12]})
    )
    command = [sys.executable, "-X", "importtime", "-m", "workbench", "lint", tmp_path / "a.json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [line.partition(":")[0] for line in result.stdout.splitlines()] == ["overlong", "non-visual"]
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not imported & {"torch", "open_clip", "openai", "anthropic"}


def test_a_sentence_is_found_only_where_the_template_would_wrap_it():
    assert rules("teapot", "The teapot has a spout.") == ["sentence"]
    pack = replace(pack_of({"teapot": ["The teapot has a spout."]}), template="{descriptor}")
    assert Linter(pack, tokenizer_for()).check_pack() == []


def test_a_sex_with_an_animals_part_is_left_alone():
    assert rules("kudu", "only the male has spiral horns") == []
    assert rules("pilot", "a male with wings on the uniform") == ["demographic"]
