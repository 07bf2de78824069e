import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from audits.engine import Engine
from audits.predict.explain import explain_vectors
from audits.reports.explain.lettering import Paragraph
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant

HEN = (Descriptor("a comb", 3), Descriptor("feathers", 0.5), Descriptor("wheels", 0))
PACK = Pack(
    (
        PackClass("hen", (Variant(None, HEN, 0.02), Variant("chick", (Descriptor("yellow down"),), -0.03))),
        PackClass("sea_lion", (Variant(), Variant("pup", (Descriptor("big eyes"), Descriptor("fur"))))),
        PackClass("fox", (Variant(None, (Descriptor("a red coat"), Descriptor("a tail", 2)), 0.01),)),
    )
)


@pytest.fixture
def engine(tiny_model):
    return Engine(tiny_model)


@pytest.fixture
def vectors():
    values = np.random.default_rng(0).normal(size=(200, 24))
    return (values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.float16)


@pytest.mark.parametrize("normalize", [False, True])
def test_the_parts_add_up_to_the_scores_that_audits_use(engine, vectors, normalize):
    pack = replace(PACK, normalize=normalize)
    prototypes = engine.prototypes(pack)
    winners, every = engine.matrix(vectors).top1(prototypes), engine.matrix(vectors).columns(prototypes)
    explanations = explain_vectors(engine, pack, vectors)
    assert [own.winner.score for own in explanations] == winners.scores.tolist()
    assert len({own.winner.title for own in explanations}) == 5
    for vector, scores, own in zip(vectors, every, explanations):
        assert own.margin == pytest.approx(own.winner.score - own.rival.score, abs=1e-6)
        for side in own.sides:
            best = scores[prototypes.classes == pack.class_index(side.label)].max()
            assert side.score == pytest.approx(best, abs=1e-6)
            assert sum(p.contribution for p in side.parts) + side.offset == pytest.approx(best, abs=4e-4)
            cosines = engine.embed_prompts([part.prompt for part in side.parts]) @ vector
            assert [part.similarity for part in side.parts] == pytest.approx(cosines, abs=4e-4)
            assert all(0 < own.fill(part.similarity) <= 1 for part in side.parts)


def test_the_rival_is_the_bare_names_pick_or_else_the_runner_up(engine, vectors):
    by_name = engine.matrix(vectors).top1(engine.prototypes(PACK.baseline())).classes
    best_two = engine.matrix(vectors).topk(engine.prototypes(PACK), 2).classes
    explanations = explain_vectors(engine, PACK, vectors)
    assert {own.rival_kind for own in explanations} == {"bare names", "runner-up"}
    for own, bare, (first, second) in zip(explanations, by_name, best_two):
        expected = (second, "runner-up") if bare == first else (bare, "bare names")
        assert (PACK.class_index(own.rival.label), own.rival_kind) == expected


def test_a_named_rival_is_used_unless_it_won(engine, vectors):
    named = explain_vectors(engine, PACK, vectors, [["gone", "sea_lion"]] * len(vectors))
    for own, default in zip(named, explain_vectors(engine, PACK, vectors)):
        expected = default.rival.label if own.winner.label == "sea_lion" else "sea_lion"
        assert own.rival.label == expected
        assert (own.rival_kind == "chosen") == (own.winner.label != "sea_lion")


def test_one_class_has_no_rival_and_no_image_no_explanation(engine, vectors):
    [only] = explain_vectors(engine, Pack(PACK.classes[:1]), vectors[:1])
    assert (only.winner.label, only.rival, only.margin) == ("hen", None, None)
    assert explain_vectors(engine, PACK, vectors[:0]) == []


def test_the_command_shows_text_as_text_and_spares_the_image(cli, tiny_model, tmp_path):
    pack, image = tmp_path / "pack.csv", tmp_path / "photo.png"
    pack.write_text("class,descriptor\n[/x],[Male] 着物\ncafé,\x1b[31mred\n", encoding="utf-8")
    Image.new("RGB", (90, 60), "teal").save(image)
    command = ("explain", pack, image, "--model", tiny_model)
    out = cli(*command, "--picture", tmp_path / "why.png").out
    assert all(text in out for text in ("[/x]", "[Male] 着物", "\\x1b[31mred", "(empty)"))
    assert (0, 128, 128) in Image.open(tmp_path / "why.png").get_flattened_data()
    [prediction] = json.loads(cli("classify", *command[1:], "--json").out)
    winner = json.loads(cli(*command, "--json").out)["winner"]
    assert (winner["label"], winner["score"]) == (prediction["label"], prediction["score"])

    assert "an input" in cli(*command, "--picture", image, code=1).err
    assert Image.open(image).size == (90, 60)
    assert ".png or .jpg" in cli(*command, "--picture", tmp_path / "why.txt", code=1).err
    assert "pack.csv: not an image" in cli("explain", pack, pack, "--model", tiny_model, code=1).err


@pytest.mark.parametrize("text", ["áo dài, hábito and σκούφια " * 6, "x" * 300, "साड़ी ثوب сарафан"])
def test_text_in_pictures_is_wrapped_and_whole(text):
    lines = Paragraph(text, 90, 15, "black").lines
    assert len(lines) > 1
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_a_letter_that_no_font_has_is_spelt_out():
    assert Paragraph("a\U000f1234", 400, 15, "black").lines == ["a\\U000f1234"]
