import hashlib
import io
import json
import re
import threading
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import workbench
from audits.data.groups import groupings
from audits.engine import Engine
from audits.engines import Engines
from audits.holdout.collection import Collection
from audits.holdout.collector import Collector
from audits.holdout.dev import DevSet
from audits.improve import vocabulary
from audits.improve.loop.learner import Learner, Material, Recipe
from audits.improve.loop.screening import turned_down
from audits.improve.naming import Namer, Word
from audits.improve.tuning import Cancelled
from audits.improve.tuning.fitting import GENTLE
from audits.improve.tuning.selection import lesson_of
from audits.improve.vocabulary import Entry, Vocabulary
from audits.study import Study
from descriptor_store import changes, edits
from descriptor_store.authoring.queue import pending
from descriptor_store.authoring.similarity import wording
from descriptor_store.history import Store, replies
from descriptor_store.pack import Descriptor, Origin, Pack, PackClass, Variant
from tests.images import encoded, picture
from tests.llm_server import Http, LLMServer
from tests.synthetic import MadeUpModel, collection_of, direction, unit

WIDTH = 128
MEANINGFUL = ("coat", "dress", "skirt", "parka", "hood", "belt", "tequila", "pleats")
WORDS = [Entry(text, "garment") for text in ("parka", "tuxedo", "scarf", "sock")]
WORDS += [Entry("hood", "garment detail"), Entry("cuff", "garment detail"), Entry("tequila", "food")]
START = Pack(
    tuple(
        PackClass(name, (Variant(None, (Descriptor(f"{seam} seams", origin=Origin("person")),)),))
        for name, seam in [("coat", "wide"), ("dress", "thin"), ("skirt", "short")]
    )
)
# A third of the coats are parkas, which look more like dresses. The model also sees "tequila" in them.
PARKA = {"coat": 0.3, "dress": 0.8, "parka": 1.8, "hood": 1.7, "belt": 1, "tequila": 1.5}
LOOKS = [("coat", {"coat": 1}), ("coat", {"coat": 1}), ("coat", PARKA)]
LOOKS += [("dress", {"dress": 1}), ("dress", {"dress": 0.35}), ("skirt", {"skirt": 1, "pleats": 1})]


def vector(meanings, noise):
    axes = [1, *(0.2 * meanings.get(word, 0) for word in MEANINGFUL)]
    return unit(np.pad(axes, (0, WIDTH - len(axes))) + noise)


def of_prompt(prompt):
    meanings = {word: 1 for word in MEANINGFUL if word in re.findall(r"\w+", prompt)}
    if {"parka", "hood"} & set(meanings):  # Or the word would be as near to "dress", and so mean that class.
        meanings.setdefault("coat", 0.2)
    return vector(meanings, 0.02 * direction(prompt, WIDTH))


@pytest.fixture
def world(monkeypatch, private_home):
    """Made-up coats, dresses and skirts behind every study, and their pack in the store as `p`."""
    engine = Engine(MadeUpModel(WIDTH, of_prompt), device="cpu")
    labels, looks = zip(*LOOKS * 50)
    vectors = np.array([vector(look, 0.15 * direction(str(n), WIDTH)) for n, look in enumerate(looks)])
    collection = collection_of(engine, vectors, label=labels)
    monkeypatch.setattr(vocabulary, "_built_in", lambda: WORDS)
    monkeypatch.setattr(Study, "data", collection.data)
    for method in ("whole", "for_dev"):
        monkeypatch.setattr(Collector, method, lambda *_: collection)
    monkeypatch.setattr(Engines, "of", lambda *_: engine)
    monkeypatch.setattr(Study, "engine", lambda *_: engine)
    monkeypatch.setattr(Collection, "picture", lambda _, row: photo_with_metadata(row))
    with Store() as store:
        store.commit("p", START, "Start")
        yield store, collection


def photo_with_metadata(seed):
    exif = Image.Exif()
    exif[0x013B] = "Secret Artist"
    return Image.open(io.BytesIO(encoded(picture(seed, (900, 600)), "JPEG", exif=exif, comment="Secret")))


def answer(call):
    if not re.search('(of|show) "coat"', call.prompt):
        return {"variants": []} if call.wants_variants else {"descriptors": ["a hem"]}
    if call.wants_variants:
        return {"variants": [{"name": "belted coat", "descriptors": ["a belt", "a musty smell", "pleats"]}]}
    if len(call.parts) > 1:
        return {"descriptors": ["a belt", "a parka shape"]}
    return {"descriptors": [f"plain cloth {number}" for number in range(20)]}


@pytest.fixture
def llm(monkeypatch, private_home):
    with LLMServer(answer) as server:
        server.serve_all(monkeypatch)
        yield server


def added(result):
    return {d.text: d.origin for _, descriptors in result.additions for d in descriptors}


def test_a_failing_slice_gets_a_variant_in_fitting_words_and_one_audit(world, cli, monkeypatch):
    store, audits, audit = world[0], [], Study.audit
    monkeypatch.setattr(Study, "audit", lambda *args, **named: audits.append(1) or audit(*args, **named))
    result = json.loads(cli("improve", "p", "data", "--as", "better", "--json").out)
    assert len(audits) == 1 and result["audit"]["verdict"] == "improved" and "slices" in result["steps"]
    assert result["audit"]["overall"]["n"] + result["fitted"]["overall"]["n"] == 300
    assert {(entry["variant"], entry["text"]) for entry in result["added"]} == {
        ("coat (parka)", "parka"),
        ("coat (parka)", "hood"),
    }
    pack = store.load(store.head("better"))
    assert [cls.variants[0].descriptors[0].text for cls in pack.classes] == [
        cls.variants[0].descriptors[0].text for cls in START.classes
    ]
    assert result["unread"] == 2 and "Nobody has read 2" in " ".join(result["audit"]["notes"])
    assert "coat (parka): parka; hood" in cli("improve", "p", "data", "--as", "better").out


def test_accepting_and_rewording_count_as_reading(world, cli):
    store = world[0]
    first, second = workbench.improve("p", "data", "p").unread
    cli("export", "p", "-o", store.path.with_name("p.json"))
    assert changes.unread(workbench.load_pack(store.path.with_name("p.json"))) == [first, second]
    changes.save(store, "p", changes.edit(first, weight=2))
    assert len(changes.unread(store.load(store.head("p")))) == 2
    changes.save(store, "p", changes.mark_read(first))
    pack = store.load(changes.save(store, "p", changes.edit(second, text="a hood")))
    origins = [descriptor.origin for descriptor in first.variant_in(pack).descriptors]
    assert [(origin.kind, origin.by) for origin in origins] == [
        ("vocabulary", store.author),
        ("person", store.author),
    ]
    assert not changes.unread(pack) and "Nobody" not in " ".join(workbench.audit("data", "p").notes)


def test_again_it_neither_grows_nor_brings_back_what_a_person_removed(world):
    store = world[0]
    first = workbench.improve("p", "data", "p")
    again = workbench.improve("p", "data", "p")
    assert again.version == first.version and again.improvement.steps == []
    changes.save(store, "p", changes.remove(first.unread[1]))
    assert [place.text for place in workbench.improve("p", "data", "p").unread] == ["parka"]


def test_no_choice_sees_the_images_that_judge_it(world, monkeypatch):
    collection, lessons, start = world[1], [], Learner.__init__
    monkeypatch.setattr(Learner, "__init__", lambda *args: lessons.append(args[1]) or start(*args))
    first = workbench.improve("p", "data", "a")
    *folds, whole = ({vector.tobytes() for vector in lesson.vectors} for lesson in lessons)
    assert len(folds) == 5 and all(sum(image not in fold for fold in folds) == 1 for image in whole)
    holdout = first.audit.images.audited
    collection.images.vectors[holdout] = collection.images.vectors[0]
    assert workbench.improve("p", "data", "b").pack.classes == first.pack.classes


def test_labels_that_nothing_explains_change_nothing(world):
    world[1].images.vectors[:] = np.random.default_rng(0).permutation(world[1].images.vectors)
    result = workbench.improve("p", "data", "same")
    assert replace(result.pack, guided_by=()) == START and result.improvement.steps == []


def test_of_a_pool_only_true_and_useful_text_is_kept_and_lint_holds_the_rest(world, llm, monkeypatch):
    store = world[0]
    monkeypatch.setattr(vocabulary, "_built_in", lambda: WORDS[1:4])
    result = workbench.improve("p", "data", "better", providers="local:m")
    origin = added(result)["a belt"]
    assert origin.unread and "a belt" in replies.find(store, origin.reply).text
    assert not {"a musty smell", "pleats"} & set(added(result))
    assert all(len(row.variant.descriptors) <= 8 for row in result.pack.rows())
    assert ["a musty smell"] in [proposal.texts for proposal in pending(store, "better")]
    calls = len(llm.calls)
    assert workbench.improve("p", "data", "better", providers="local:m").version == result.version
    assert len(llm.calls) == calls
    assert "a belt" in [place.text for place in workbench.improve("better", "data", "better").unread]


def test_a_failing_provider_exits_with_1_and_only_silence_or_a_cancel_saves_nothing(world, llm, cli):
    store, command = world[0], ["improve", "p", "data", "--as", "better", "--provider", "local:m"]
    llm.script = lambda call: Http(404, {"error": "no such model"})
    assert "no LLM answered" in cli(*command, code=1).err
    cancel = threading.Event()
    llm.script = lambda call: cancel.set() or answer(call)
    with pytest.raises(Cancelled):
        workbench.improve("p", "data", "better", providers="local:other", cancel=cancel)
    assert store.find("better") is None
    llm.script = lambda call: "" if call.wants_variants else answer(call)
    result = json.loads(cli(*command, "--json", code=1).out)
    assert result["failures"] and result["ref"] == "better@1"


def test_no_image_leaves_without_the_flag(world, llm, cli):
    providers = [word for kind in ("openai", "anthropic", "local") for word in ("--provider", f"{kind}:m")]
    cli("improve", "p", "data", "--as", "better", *providers)
    assert {call.kind for call in llm.calls} == {"openai", "anthropic", "local"}
    assert all(len(call.parts) == 1 and len(json.dumps(call.body)) < 3000 for call in llm.calls)
    assert "needs a --provider" in cli("improve", "p", "data", "--as", "x", "--send-images", code=1).err


@pytest.mark.parametrize("kind", ["openai", "anthropic", "local"])
def test_sent_images_are_small_bare_dev_images_of_which_only_hashes_are_kept(world, llm, kind, monkeypatch):
    store, collection = world
    result = workbench.improve("p", "data", "better", providers=f"{kind}:m", send_images=True)
    call = next(call for call in llm.calls if len(call.parts) > 1)
    *shown, text = call.parts
    data = [re.search(r"/9j/[\w+/=]+", json.dumps(part))[0] for part in shown]
    url = f"data:image/jpeg;base64,{data[0]}"
    assert (shown[0], text["type"]) == {
        "openai": ({"type": "input_image", "image_url": url, "detail": "auto"}, "input_text"),
        "anthropic": (
            {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": data[0]}},
            "text",
        ),
        "local": ({"type": "image_url", "image_url": {"url": url}}, "text"),
    }[kind]
    kept = store.path.read_bytes()
    assert len(shown) == 4 and b"/9j/" not in kept and b"JFIF" not in kept
    for jpeg in map(b64decode, data):
        assert Image.open(io.BytesIO(jpeg)).size == (384, 256) and b"Secret" not in jpeg
        assert hashlib.sha256(jpeg).hexdigest().encode() in kept
    sent = np.array([digest.tobytes().hex().encode() in kept for digest in collection.images.digests])
    assert sent.sum() == result.improvement.images_sent and not result.audit.images.audited[sent].any()

    llm.calls.clear()
    workbench.improve("p", "data", "b", providers=f"{kind}:m", send_images=True)
    assert not llm.calls
    monkeypatch.setattr(Collection, "picture", lambda _, row: picture(row + 1))
    workbench.improve("p", "data", "c", providers=f"{kind}:m", send_images=True)
    assert llm.calls and all(len(call.parts) > 1 for call in llm.calls)


def test_a_variant_is_not_named_after_text_that_was_dropped_as_untrue(world, llm, monkeypatch):
    monkeypatch.setattr(vocabulary, "_built_in", lambda: WORDS[1:4])

    def script(call):
        if 'show "coat"' in call.prompt:
            return {"descriptors": ["pleats", "a parka shape", "a belt"]}
        return {"variants": []} if call.wants_variants else {"descriptors": ["a hem"]}

    llm.script = script
    result = workbench.improve("p", "data", "better", providers="local:m", send_images=True)
    [row] = [row for row in result.pack.rows() if row.cls.name == "coat" and row.variant.name]
    assert row.name == "coat (a parka shape)" and row.variant.descriptors[0].text == "a parka shape"


def test_a_word_that_is_untrue_of_the_images_which_its_variant_wins_goes_with_its_name(world, monkeypatch):
    plain_words = Namer.plain_words

    def without_parka_on_the_images_won(namer, label, members, strictness=1):
        return [w for w in plain_words(namer, label, members) if strictness == 1 or w.text != "parka"]

    monkeypatch.setattr(Namer, "plain_words", without_parka_on_the_images_won)
    [(row, descriptors)] = workbench.improve("p", "data", "better").additions
    assert (row.name, [d.text for d in descriptors]) == ("coat (hood)", ["hood"])


def learner_of(world, pack, by=()):
    engine, collection = Study(world[0], "data").engine(pack), world[1]
    dev = DevSet(engine, replace(collection, groupings=groupings(collection.data, by)), pack)
    return Learner(lesson_of(dev, pack, False, None), Material(Vocabulary.embed(engine)))


def texts(pack):
    return {row.name: [d.text for d in row.variant.descriptors] for row in pack.rows()}


def with_coat_variant(*descriptors):
    coat, *others = START.classes
    variant = Variant("winter coat with a belt", tuple(map(Descriptor, descriptors)))
    return replace(START, classes=(replace(coat, variants=(*coat.variants, variant)), *others))


def test_a_failing_variant_gains_the_words_that_are_true_of_its_images(world, monkeypatch):
    monkeypatch.setattr("audits.improve.loop.weak._SAFE_MARGIN", 100)
    pack = with_coat_variant("long seams")
    draft = learner_of(world, pack).draft(Recipe(words=True))
    assert texts(draft) == texts(pack) | {"winter coat with a belt": ["long seams", "parka", "hood"]}
    assert [place.text for place in changes.unread(draft)] == ["parka", "hood"]
    # Lint stops a repeat, and a variant that is scored by its name stays so.
    draft = learner_of(world, with_coat_variant("a hood")).draft(Recipe(words=True))
    assert texts(draft)["winter coat with a belt"] == ["a hood", "parka"]
    assert learner_of(world, with_coat_variant()).draft(Recipe(words=True)) == with_coat_variant()


def test_a_failing_group_gets_a_variant_though_no_slice_shows_it(world, monkeypatch):
    monkeypatch.setattr("audits.improve.loop.variants.failing_slices", lambda *_: [])
    table = world[1].data.table
    table.header.append("place")
    table.columns.append(["north" if look is PARKA else "south" for _, look in LOOKS * 50])
    assert learner_of(world, START).draft(Recipe(slices=True)) == START
    assert "coat (parka)" in texts(learner_of(world, START, ["place"]).draft(Recipe(slices=True)))


def test_only_bare_names_get_a_caption_and_only_one_that_the_model_can_read(world):
    names = ["Evening_gown", "the_Alps", "uniform", "a photo of a hat", "very " * 73 + "long"]
    pack = Pack((*START.classes[1:], PackClass("coat"), *map(PackClass, names)))
    draft = learner_of(world, pack).draft(Recipe(template=True))
    assert [row.name for row in draft.rows() if row.variant.name] == [
        "a photo of a coat",
        "a photo of an Evening gown",
        "a photo of the Alps",
        "a photo of a uniform",
    ]
    assert learner_of(world, draft).draft(Recipe(template=True)).classes == draft.classes


@pytest.fixture
def bare(world, monkeypatch):
    """The class names as the pack `bare`, under a model that makes nothing of a word on its own."""
    model = Study(world[0], "data").engine(START).model
    monkeypatch.setattr(model, "_of_prompt", lambda text: of_prompt(text if " " in text else text[::-1]))
    world[0].commit("bare", Pack(START.baseline().classes), "Start")
    return world[0]


def captioned(result):
    return [row.cls.name for row in result.pack.rows() if row.cls.is_caption(row.variant)]


def test_captions_are_reported_and_a_rerun_ends_where_the_first_did(bare, cli):
    result = json.loads(cli("improve", "bare", "data", "--as", "better", "--json").out)
    assert result["captions"] == {name: f"a photo of a {name}" for name in START.class_names}
    assert "3 bare class names gained a caption" in cli("improve", "bare", "data", "--as", "better").out
    assert workbench.improve("better", "data", "better").version.number == 1


def test_a_caption_follows_a_rename_and_stays_away_once_removed(bare, cli):
    workbench.improve("bare", "data", "bare")
    cli("remove", "bare", "dress", "--variant", "a photo of a dress")
    assert captioned(workbench.improve("bare", "data", "bare")) == ["coat", "skirt"]
    cli("rename", "bare", "skirt", "apron")
    assert "a photo of an apron" in texts(bare.load(bare.head("bare")))


def test_no_caption_undoes_an_offset_that_a_person_set(bare):
    bare.edit("bare", lambda pack: edits.set_offset(pack, "dress", -0.5), "Sink")
    assert captioned(workbench.improve("bare", "data", "bare")) == ["coat", "skirt"]


def test_suggest_asks_about_the_class_and_not_its_caption(bare, llm):
    workbench.improve("bare", "data", "bare")
    bare.edit(
        "bare", lambda pack: edits.set_offset(pack, "dress", 0.5, variant="a photo of a dress"), "Raise"
    )
    workbench.suggest("bare", "data", providers="local:m")
    assert llm.calls and not any('"a photo of' in call.prompt for call in llm.calls)


@pytest.mark.parametrize("back", [["revert", "p@1"], ["undo", "p"]])
def test_going_back_turns_no_addition_down(world, cli, back):
    first = workbench.improve("p", "data", "p")
    cli(*back)
    assert workbench.improve("p", "data", "p").pack.classes == first.pack.classes


@pytest.mark.parametrize("way", ["fork", "improve", "file", "rename"])
def test_a_removed_addition_stays_away_wherever_the_pack_goes(world, cli, tmp_path, way):
    store = world[0]
    changes.save(store, "p", changes.remove(workbench.improve("p", "data", "p").unread[1]))
    for command in {
        "fork": [["fork", "p", "q"]],
        "improve": [["improve", "p", "data", "--as", "q"]],
        "file": [["export", "p", "-o", tmp_path / "p.json"], ["import", tmp_path / "p.json", "--as", "q"]],
        "rename": [["rename", "p", "coat", "warm coat"], ["fork", "p", "q"]],
    }[way]:
        cli(*command)
    assert turned_down(store, ["q"]) == {("warm coat" if way == "rename" else "coat", wording("hood"))}


def test_a_word_goes_to_one_class_and_a_bare_name_that_gains_it_keeps_a_caption(world, monkeypatch):
    monkeypatch.setattr("audits.improve.loop.weak._SAFE_MARGIN", 100)
    monkeypatch.setattr(Namer, "plain_words", lambda _, label, *__: [Word("belt", "garment", 1, label % 2)])
    draft = learner_of(world, Pack(START.baseline().classes)).draft(Recipe(words=True))
    assert [name for name, held in texts(draft).items() if held] == ["dress"]
    assert "a photo of a dress" in texts(draft)


def test_improve_takes_the_words_step_where_only_that_helps(world, monkeypatch):
    monkeypatch.setattr("audits.improve.loop.variants.failing_slices", lambda *_: [])
    monkeypatch.setattr(Namer, "plain_words", lambda _, label, *__: [Word("parka", "garment", 1, -label)])
    result = workbench.improve("p", "data", "better")
    assert "words" in result.improvement.steps and texts(result.pack)["coat"] == ["wide seams", "parka"]


def test_a_class_that_is_only_a_second_label_gains_no_word(world, monkeypatch):
    monkeypatch.setattr("audits.improve.loop.weak._SAFE_MARGIN", 100)
    world[1].data.table.columns[0][:] = ['["coat", "belt"]' if x is PARKA else name for name, x in LOOKS * 50]
    pack = replace(
        START, classes=(*START.classes, PackClass("belt", (Variant(None, (Descriptor("a pin"),)),)))
    )
    assert learner_of(world, pack).draft(Recipe(words=True)).classes[-1] == pack.classes[-1]


@pytest.mark.parametrize(("kind", "gets_another"), [("vocabulary", False), ("person", True)])
def test_an_added_variant_that_a_person_sank_gets_no_twin(world, kind, gets_another):
    coat, *others = START.classes
    sunk = Variant("parka, hood", (Descriptor("parka", origin=Origin(kind)),), offset=-0.5)
    pack = replace(START, classes=(replace(coat, variants=(*coat.variants, sunk)), *others))
    assert ("coat (parka)" in texts(learner_of(world, pack).draft(Recipe(slices=True)))) == gets_another


def test_a_new_variant_that_the_last_fit_leaves_no_image_is_dropped(world, monkeypatch):
    learner, useless = learner_of(world, START), Variant("pleats", (Descriptor("pleats"),), offset=-0.3)
    coat, *others = learner.draft(Recipe(slices=True)).classes
    draft = replace(START, classes=(replace(coat, variants=(*coat.variants, useless)), *others))
    monkeypatch.setattr(learner, "draft", lambda _: draft)
    assert [*texts(learner.pack(Recipe(setting=GENTLE)))] == ["coat", "coat (parka)", "dress", "skirt"]
