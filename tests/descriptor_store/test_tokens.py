"""Text that a tokenizer loses, in lint and in scoring."""

import json

import pytest

import workbench
from audits.engine import Engine, IndistinctClasses
from audits.models.tokenizer import tokenizer_for
from descriptor_store.authoring.lint.linter import Linter
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from descriptor_store.tokens import indistinct_classes, unreadable_characters
from tests.images import write_data
from tests.synthetic import MadeUpModel


class LatinTokenizer:
    """Like SigLIP's, it has one token for all characters but ASCII and é."""

    context = 64

    def tokenize(self, prompt):
        return [ord(letter) if letter.isascii() or letter == "é" else 0 for letter in prompt]


def described(name, *texts, weights=(1, 1)):
    return PackClass(name, (Variant(descriptors=tuple(map(Descriptor, texts, weights))),))


def sentences(*classes):
    return Pack(classes, template="{descriptor}")


@pytest.mark.parametrize(
    "pack",
    [
        Pack((PackClass("Crane"), PackClass("crane"))),
        Pack((described("sea_lion", "fur", "fins"), described("sea lion", "Fins", "fur", weights=(2, 2)))),
        Pack((PackClass("r&b"), PackClass("R&amp;B"))),
        sentences(described("hen", "A bird."), described("duck", "a bird.", "It swims.", weights=(1, 0))),
    ],
)
def test_classes_that_are_read_alike(pack):
    assert indistinct_classes(pack, tokenizer_for()) == [list(pack.class_names)]


@pytest.mark.parametrize(
    "pack",
    [
        Pack((PackClass("婚礼"), PackClass("葬礼"))),
        Pack((PackClass("C"), PackClass("C++"))),
        Pack((described("hen", "a beak"), described("duck", "a beak"))),
        Pack((described("Crane", "a hook"), described("crane", "a beak"))),
        Pack((PackClass("Crane"), PackClass("crane", (Variant(), Variant("tower crane"))))),
        sentences(
            described("hen", "It walks.", "It swims."),
            described("duck", "It walks.", "It swims.", weights=(1, 3)),
        ),
    ],
)
def test_classes_that_differ(pack):
    assert indistinct_classes(pack, tokenizer_for()) == []


def test_unreadable_characters_depend_on_the_tokenizer():
    assert unreadable_characters("café à la 婚礼, à", LatinTokenizer()) == "à婚礼"
    assert unreadable_characters("café à la 婚礼 🎎", tokenizer_for()) == ""


def test_lint_names_the_text_that_is_lost():
    def found(pack):
        return [(f.rule, f.text) for f in Linter(pack, LatinTokenizer()).check_pack()]

    assert found(Pack((PackClass("婚礼"), PackClass("葬礼")))) == [
        (rule, name) for name in ("婚礼", "葬礼") for rule in ("indistinct", "unreadable")
    ]
    assert found(Pack((described("pie", "à la mode", "a crust"),))) == [("unreadable", "à la mode")]
    assert found(Pack((described("pie", "a crust"),), "照片 {descriptor}")) == [
        ("unreadable", "照片 {descriptor}")
    ]
    assert found(sentences(described("婚礼", "A wedding."), described("葬礼", "A funeral."))) == []


def test_alike_classes_are_an_error_for_every_command(cli, tmp_path, tiny_model):
    data, pack = write_data(tmp_path, [("Crane", ""), ("crane", "")]), tmp_path / "pack.json"
    pack.write_text(json.dumps({"Crane": ["a neck"], "crane": ["A neck"]}))
    assert cli("lint", pack, code=1).out.startswith("indistinct: Crane")
    image = data.parent / data.read_text().splitlines()[1].split(",")[0]
    for command in (
        ["audit", data, "--after", pack],
        ["classify", pack, image],
        ["explain", pack, image],
        ["export", pack, "-o", tmp_path / "out.safetensors"],
    ):
        assert "'Crane' and 'crane' as the same tokens" in cli(*command, "--model", tiny_model, code=1).err


def test_a_pack_whose_descriptors_tell_alike_names_apart_is_audited(tmp_path):
    made_up = MadeUpModel()
    made_up.tokenize = LatinTokenizer().tokenize
    pack = sentences(described("婚礼", "A wedding."), described("葬礼", "A funeral."))
    audit = workbench.audit(write_data(tmp_path, [("婚礼", ""), ("葬礼", "")]), pack, model=made_up)
    assert any("cannot tell the bare names" in note for note in audit.notes)
    with pytest.raises(IndistinctClasses):
        Engine(made_up).prototypes(Pack(pack.baseline().classes))
