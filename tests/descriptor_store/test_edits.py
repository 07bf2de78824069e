import pytest

from descriptor_store import edits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.diff import diff_packs
from descriptor_store.pack import Descriptor, Origin
from tests.descriptor_store.packs import birds, pack_of, texts


def test_a_rewording_keeps_place_and_weight_and_becomes_a_persons(monkeypatch):
    monkeypatch.setenv("WORKBENCH_AUTHOR", "me")
    pack = edits.set_weight(birds(), "HEN", "Brown  feathers", 2)
    pack = edits.edit_descriptor(pack, "hen", 1, " white feathers ")
    assert pack.classes[0].variants[0].descriptors[1] == Descriptor(
        "white feathers", 2, Origin("person", "me")
    )


def test_moves():
    pack = edits.add_variant(birds(), "owl", "barn owl")
    pack = edits.move_descriptor(pack, "hen", "a short beak", to_class="owl", to_variant="barn owl")
    pack = edits.move_descriptor(pack, "owl", 1, position=0)
    assert texts(pack, "hen") == ["a red comb", "brown feathers"]
    assert texts(pack, "owl") == ["a flat face", "large eyes"]
    assert texts(pack, "owl", "barn owl") == ["a short beak"]


def test_renames_are_remembered():
    pack = edits.rename_class(edits.rename_class(birds(), "hen", "chicken"), "chicken", "fowl")
    assert pack.classes[0].former_names == ("hen", "chicken")
    assert edits.rename_class(pack, "fowl", "hen").classes[0].former_names == ("chicken", "fowl")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: edits.add_descriptor(p, "hens", "x"), "did you mean 'hen'"),
        (lambda p: edits.add_descriptor(p, "hen", "a red comb"), "already has"),
        (lambda p: edits.add_descriptor(p, "hen", " "), "blank"),
        (lambda p: edits.add_class(p, "Owl"), "already a class"),
        (lambda p: edits.add_variant(p, "owl", "Owl"), "already a variant"),
        (lambda p: edits.rename_class(p, "hen", "owl"), "already a class"),
        (lambda p: edits.remove_variant(p, "hen", "hen"), "default variant"),
        (lambda p: edits.rename_variant(p, "hen", "hen", "x"), "default variant"),
        (lambda p: edits.remove_descriptor(p, "hen", -1), "no descriptor"),
        (lambda p: edits.set_weight(p, "hen", 0, float("nan")), "finite"),
        (lambda p: edits.set_template(p, "{nmae}"), "field"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(WorkbenchError, match=message):
        change(birds())


def test_typos_are_told_from_new_names():
    pack = pack_of(**{"Japanese wedding": [], "dog": [], "cat": [], "type 1": [], "sea lion": []})
    for typo in ("Japanse wedding", "dgo", "dogs", "sealion"):
        with pytest.raises(WorkbenchError, match="did you mean"):
            edits.ensure(pack, typo, refuse_typos=True)
    for name in ("Chinese wedding", "bat", "type 2", "hot dog"):
        assert edits.ensure(pack, name, refuse_typos=True).class_names[-1] == name


def test_diff_names_each_change():
    old = edits.add_descriptor(edits.add_variant(birds(), "owl", "barn"), "owl", "white", variant="barn")
    new = edits.rename_class(old, "hen", "chicken")
    new = edits.edit_descriptor(new, "chicken", 1, "white feathers")
    new = edits.set_weight(edits.remove_descriptor(new, "chicken", 0), "chicken", "a short beak", 3)
    new = edits.set_offset(
        edits.rename_variant(new, "owl", "barn", "barn owl"), "owl", 0.5, variant="barn owl"
    )
    new = edits.set_model(edits.add_class(new, "hen"), "RN50/openai")
    chicken, owl, hen = (difference := diff_packs(old, new)).classes
    assert (chicken.renamed_from, hen.kind) == ("hen", "added")
    assert [
        (d.before.text, d.after and (d.after.text, d.after.weight)) for d in chicken.variants[0].descriptors
    ] == [
        ("a red comb", None),
        ("brown feathers", ("white feathers", 1)),
        ("a short beak", ("a short beak", 3)),
    ]
    assert (owl.variants[0].renamed_from, owl.variants[0].offsets) == ("barn", (0, 0.5))
    assert difference.summary() == (
        "1 class added, 1 class renamed, 1 variant renamed, 1 descriptor removed, "
        "2 descriptors changed, 1 offset changed, model changed"
    )
    assert diff_packs(new, old).classes[1].renamed_from == "chicken"


def test_diff_sees_repeats_and_class_order():
    assert diff_packs(pack_of(a=["x"]), pack_of(a=["x", "x"])).summary() == "1 descriptor added"
    assert diff_packs(pack_of(a=[], b=[]), pack_of(b=[], a=[])).summary() == "order changed"
    reworded = diff_packs(pack_of(a=["a red comb", "brown wings"]), pack_of(a=["wattles", "a long tail"]))
    assert reworded.summary() == "2 descriptors changed"
    assert not diff_packs(birds(), birds())
