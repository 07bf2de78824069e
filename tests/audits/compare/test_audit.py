import json
import re
from dataclasses import replace

import pytest

import schemas
import workbench
from audits.compare import controls
from audits.compare.controls import control_prompts
from audits.data.labels import Classes
from descriptor_store import edits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history import Store
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from tests.images import write_data

COUNTS = ("n", "correct_before", "correct_after", "fixed", "broken", "skipped")
ROWS = [
    (label, country, size)
    for label in ("cat", "dog", "hen")
    for country in ("NA", "Peru", "")
    for size in "SL"
] * 2


def described(name, *texts):
    return PackClass(name, (Variant(descriptors=tuple(map(Descriptor, texts))),))


PACK = Pack((described("cat", "fur", "whiskers"), described("dog", "a snout"), described("hen", "feathers")))


def always(name, pack=PACK):
    """A pack that predicts one class whatever the model sees."""
    return edits.set_offset(pack, name, 5)


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "data", ROWS, ("label", "country", "size"))


@pytest.fixture
def audit(data, tiny_model):
    return lambda after, before=None, **options: workbench.audit(
        data, after, before, model=tiny_model, **options
    )


def test_counts_add_up_and_skipped_images_are_named(audit, data):
    (data.parent / "images/0.png").write_text("no picture")
    (data.parent / "images/2.png").unlink()
    result = audit(always("dog"), always("cat"), by=["country", "size"])
    document = json.loads(json.dumps(result.to_json(), allow_nan=False))
    schemas.validate(document, "audit")
    assert [document["overall"][key] for key in COUNTS] == [34, 10, 12, 12, 10, 2]
    assert [item["path"] for item in result.skipped] == ["images/0.png", "images/2.png"]
    assert [(row.name, row.skipped) for row in result.groups if row.by == "country"] == [
        ("NA", 1),
        ("Peru", 1),
        (None, 0),
    ]
    assert [row.name for row in result.groups if row.by == "country × size"] == [
        *("NA × L", "NA × S", "Peru × L", "Peru × S", None)
    ]
    for kind, by in [
        ("classes", None),
        *((k, by) for k in ("groups", "cells") for by in ("country", "size", "country × size")),
    ]:
        rows = [row for row in document[kind] if row["by"] == by]
        assert [sum(row[key] for row in rows) for key in COUNTS] == [
            document["overall"][key] for key in COUNTS
        ]


def test_the_audit_says_who_paid(audit):
    result = audit(always("dog"), always("cat"))
    assert result.verdict == "harmed"
    assert [vars(flow) for flow in result.flows] == [
        {"label": "cat", "taken_by": "dog", "variant": None, "n": 12}
    ]
    assert [tuple(vars(cls).values()) for cls in result.edited_classes] == [("cat", 24, 0), ("dog", 0, 24)]


def test_one_file_listed_many_times_earns_no_improvement(audit, data):
    def verdict(cats):
        data.write_text("path,label\nimages/30.png,dog\n" + "".join(f"images/{n}.png,cat\n" for n in cats))
        return audit(always("cat"), always("hen"))

    assert verdict([*range(12), 0]).verdict == "improved"
    assert (few := verdict([0, 1, 2] * 4)).verdict == "inconclusive"
    assert (few.overall.n, few.totals.repeats) == (4, 9)


def test_a_collapse_in_two_clusters_is_no_improvement(audit, data):
    homes = [("cat", n) for n in range(24)] + [("dog", f"site {n % 2}") for n in range(8)]
    data.write_text(
        "path,label,home\n" + "".join(f"images/{n}.png,{a},{b}\n" for n, (a, b) in enumerate(homes))
    )
    result = audit(always("cat"), always("dog"), cluster="home")
    assert (result.verdict, result.overall.finding) == ("inconclusive", "gained")
    assert "'dog' may have lost" in result.reasons[0]


def test_audit_and_classify_agree(audit, data, tiny_model):
    predictions = workbench.classify(PACK, data, model=tiny_model, top=2)
    assert (
        sum(own.label == row[0] for own, row in zip(predictions, ROWS)) == audit(PACK).overall.correct_after
    )
    assert all(own.others[0].score <= own.score and own.others[0].label != own.label for own in predictions)


def test_a_pack_against_itself_in_another_order_is_unchanged(audit):
    result = audit(PACK, replace(PACK, classes=PACK.classes[::-1]), by="country")
    assert (result.verdict, result.edited_classes, result.controls) == ("unchanged", [], [])


def test_a_label_that_one_pack_lacks_is_reported_apart_and_earns_nothing(audit):
    without_hen = always("cat", edits.remove_class(PACK, "hen"))
    added = audit(always("hen"), edits.set_offset(without_hen, "cat", 0))
    assert [vars(own) for own in added.one_sided] == [
        {"name": "hen", "only_in": "after", "n": 12, "correct": 12}
    ]
    assert (added.totals.audited, added.totals.apart, added.overall.fixed) == (24, 12, 0)
    removed = audit(without_hen, always("hen"))
    assert (removed.overall.fixed, removed.verdict) == (12, "inconclusive")
    assert "removed 'hen'" in removed.reasons[0]


def test_renames_are_followed_both_ways(audit):
    renamed = edits.rename_class(always("cat"), "cat", "feline")
    for result, name in ((audit(renamed, always("cat")), "feline"), (audit(always("cat"), renamed), "cat")):
        assert (result.one_sided, result.predictions_changed) == ([], 0)
        assert (result.classes[0].name, result.classes[0].correct_before) == (name, 12)


def test_mistakes_are_found_before_any_image_is_embedded(audit, cold_cache):
    with pytest.raises(WorkbenchError, match=r"'hen' .* did you mean 'hens'"):
        audit(Pack((*PACK.classes[:2], described("hens", "feathers"))))
    with pytest.raises(WorkbenchError, match="did you mean 'country'"):
        audit(PACK, by="contry")
    with pytest.raises(WorkbenchError, match="shorten it"):
        audit(Pack((*PACK.classes, described("eel", "very " * 80))))
    assert not (cold_cache / "images").exists()


def test_hashes_follow_content_not_form(audit, data):
    first = audit(PACK, by="country")
    header, *lines = data.read_text().splitlines()
    data.write_text("\n".join([header, *lines[::-1]]).replace(",", ";"))
    second = audit(PACK, by="country")
    assert (second.data, second.groups, second.gaps, second.controls) == (
        first.data,
        first.groups,
        first.gaps,
        first.controls,
    )
    data.write_text(data.read_text().replace("cat", "dog", 1))
    third = audit(always("cat"), by="country")
    assert third.data.hash != first.data.hash and third.after.hash != first.after.hash
    assert (third.before.hash, third.model) == (first.before.hash, first.model)


def test_controls_scramble_just_what_the_edit_adds():
    japanese = Variant("Japanese cat", (Descriptor("short, bobbed tail"), Descriptor("fur")))
    cat = PackClass("cat", (*described("cat", "fur", "green eyes").variants, japanese))
    after = Pack((cat, *PACK.classes[1:]))
    first, again, other = (control_prompts(PACK, after, Classes(after, PACK), seed) for seed in "aab")
    assert first == again != other
    assert [len(prompt) for prompt in first] == [len(prompt) for prompt in after.all_prompts()]
    assert [own == real for own, real in zip(first, after.all_prompts())] == [
        True,
        False,
        False,
        False,
        True,
        True,
    ]
    assert re.fullmatch(r"[a-z]{8} cat, which has fur", first[3])
    assert not re.search("green|eyes|apanese|bobbed", " ".join(first))


def test_a_large_edit_has_one_random_string_a_variant(audit, data, made_up, monkeypatch):
    large = Pack(tuple(described(cls.name, *(f"mark {n}" for n in range(400))) for cls in PACK.classes))
    result = workbench.audit(data, large, controls=2, model=made_up)
    assert len(made_up.prompts) == 1200 + 3 + 2 * 3 + 3
    assert "one random string" in result.notes[-1] and "sample" not in result.notes[-1]
    monkeypatch.setattr(controls, "_MOST_IMAGES", 10)
    result = audit(large)
    assert "sample of 10" in result.notes[-1] and {control.n for control in result.controls} == {10}


def test_a_long_descriptor_does_not_break_its_control(audit):
    assert len(audit(Pack((*PACK.classes, described("eel", "photograph " * 60))), controls=1).controls) == 1


def test_accuracy_near_chance_questions_the_labels(audit):
    assert "labels may be mismatched" in audit(always("dog"), always("cat")).cautions[0]


def test_the_terminal_leads_with_the_verdict_and_shows_text_as_text(cli, tmp_path, tiny_model):
    nasty = "[/x] \x1b[31m結婚式"
    data = write_data(tmp_path, [(nasty, nasty), ("dog", "[bold]")] * 8)
    for name, offset in (("a", 5), ("b", -5)):
        (tmp_path / f"{name}.csv").write_text(
            f"class,descriptor,offset\n{nasty},fur,{offset}\ndog,a snout,0\n"
        )
    packs = ["--before", tmp_path / "a.csv", "--after", tmp_path / "b.csv"]
    out = cli("audit", data, *packs, "--by", "group", "--model", tiny_model).out
    assert out.split()[0] == "HARMED"
    assert re.search(r"\[/x\] \\x1b\[31m結婚式 +█+ 100% ░+ +0% +8 → 0 of 8 ▼", out)
    assert "[bold]" in out and "\x1b" not in out


def test_a_thousand_classes_fit_on_a_screen_or_two(tmp_path, tiny_model):
    from rich.console import Console

    from audits.reports.audit import terminal

    pack = Pack(tuple(PackClass(f"class {number}") for number in range(1000)))
    data = write_data(tmp_path, [("class 0", "")])
    labels = [*range(1000), *[700] * 30]
    for row in range(len(labels)):
        (tmp_path / f"{row}.png").hardlink_to(tmp_path / "images/0.png")
    data.write_text("path,label\n" + "".join(f"{row}.png,class {n}\n" for row, n in enumerate(labels)))
    result = workbench.audit(data, always("class 1", pack), always("class 700", pack), model=tiny_model)
    console = Console(width=80, record=True, quiet=False)
    console.print(terminal.render(result, 80))
    lines = console.export_text().splitlines()
    assert len(lines) < 60
    assert any(re.match(r" +class 700 .*31 → 0 of 31 ▼", line) for line in lines)
    assert any("986 more" in line for line in lines)


def test_classify_names_an_unreadable_image_and_goes_on(cli, data, tmp_path, tiny_model):
    (tmp_path / "pack.csv").write_text("class,descriptor,offset\ncat,fur,0\ndog,a snout,5\n")
    paths = [str(data.parent / "images/0.png"), str(tmp_path / "missing.png")]
    run = cli("classify", tmp_path / "pack.csv", *paths, "--model", tiny_model, "--json")
    assert [(item["path"], item["label"]) for item in json.loads(run.out)] == [
        (paths[0], "dog"),
        (paths[1], None),
    ]
    assert "missing.png: No such file" in run.err
    cli("classify", tmp_path / "pack.csv", paths[1], "--model", tiny_model, code=1)


def test_data_without_a_readable_image_is_an_error(audit, data):
    data.write_text(data.read_text().replace("images/", "elsewhere/"))
    with pytest.raises(WorkbenchError, match=r"no image could be read.*elsewhere/0\.png"):
        audit(PACK)


def test_the_verdict_is_recorded_and_shown_before_the_controls_start(audit, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    early = []
    with Store() as store:
        store.commit("pets", PACK, "Start")
        whole = audit("pets", on_verdict=early.append)
        assert (early[0].verdict, early[0].controls, len(whole.controls)) == (whole.verdict, [], 3)
        store.commit("pets", always("hen"), "Edit")
        monkeypatch.setattr(controls, "_prototypes", interrupt)
        with pytest.raises(KeyboardInterrupt):
            audit("pets", on_verdict=early.append)
        assert [summary["verdict"] for summary in store.audits("pets")[2]] == [early[1].verdict]
