"""What an audit records and reports for whoever signs it."""

import json
import shlex
from pathlib import Path

import pytest

import schemas
import workbench
from descriptor_store import edits
from descriptor_store.history import Store
from tests.descriptor_store.packs import pack_of
from tests.images import write_data
from tests.models import save_model

PACK = pack_of(cat=["fur"], dog=["a snout", "a collar"], hen=["feathers"], eel=["gills"])
AUDIT = "audit manifest.csv --before p@1 --after p@2 --by home"


@pytest.fixture
def run(private_home, cli, tmp_path, tiny_model, monkeypatch):
    """Every image goes to `dog` under p@1 and to `cat` under p@2. No image is an eel."""
    rows = [("cat", "north")] * 30 + [("dog", "")] * 10 + [("hen", "south")] * 5
    monkeypatch.chdir(write_data(tmp_path, rows, ("label", "home")).parent)
    monkeypatch.setenv("WORKBENCH_AUTHOR", "ada")
    with Store() as store:
        for winner in ("dog", "cat"):
            store.commit("p", edits.set_model(edits.set_offset(PACK, winner, 5), tiny_model), "Edit")
    return lambda line, code=0: cli(*shlex.split(line), code=code)


def test_packs_of_different_models_need_a_choice(run, tmp_path, tiny_model):
    other = save_model(tmp_path / "other", seed=1)
    run("edit p cat --offset 0")
    run(f"set p --model {other}")
    line = "audit manifest.csv --before p@3 --after p@4 --json"
    assert "--across-models" in run(line, code=1).err
    assert json.loads(run(f"{line} --model {other}").out)["verdict"] == "unchanged"
    across = json.loads(run(f"{line} --across-models").out)
    alone = [workbench.audit("manifest.csv", ref).overall.correct_after for ref in ("p@3", "p@4")]
    assert [across["overall"][key] for key in ("correct_before", "correct_after")] == alone
    assert across["predictions_changed"] and across["model_before"]["hash"] != across["model"]["hash"]


@pytest.mark.real
def test_a_pack_that_names_no_model_runs_the_default_one(run):
    run("set p --model ''")
    assert "the default one" in run("audit manifest.csv --before p@2 --after p@3", code=1).err


def test_a_rename_in_the_files_hides_no_harm(run, tiny_model):
    def gate(pack):
        result = workbench.audit("manifest.csv", edits.set_offset(pack, "cat", 5), "p@1", model=tiny_model)
        return (
            result.verdict,
            workbench.gate(result, max_loss=1).exit_code,
            workbench.gate(result, min_class=0.01),
        )

    Path("manifest.csv").write_text(
        Path("manifest.csv").read_text().replace(",dog,", ",hound,").replace(",hen,", ",cat,")
    )
    assert gate(pack_of(cat=["fur"], hound=["a snout", "a collar", "paws"]))[:2] == ("harmed", 3)
    verdict, _, floor = gate(pack_of(cat=["fur"], hound=["long ears"], hen=[], dog=[]))
    assert (verdict, floor.exit_code) == ("inconclusive", 3) and "'hound' is below" in floor.reasons[-1]


def test_a_rename_that_cannot_be_followed_passes_no_gate(run, tiny_model):
    Path("manifest.csv").write_text(Path("manifest.csv").read_text().replace(",dog,", ",hound,"))
    after = edits.set_offset(pack_of(cat=["fur"], hound=["long ears"], hen=["feathers"]), "cat", 5)
    result = workbench.audit("manifest.csv", after, "p@1", model=tiny_model)
    assert "If that is a rename" in workbench.gate(result, max_loss=1).reasons[-1]


def test_reports_state_a_failed_gate_and_no_folder(run, tmp_path):
    run(
        f"{AUDIT} --where label!=dog --map home:={tmp_path}/x --min-class 99% --html a.html --markdown a.md",
        code=3,
    )
    for text in (Path("a.html").read_text(), Path("a.md").read_text()):
        assert "Gate failed" in text and "below the floor of 99%" in text and str(tmp_path) not in text


def test_harm_follows_the_content_to_a_new_version(run):
    for line in (AUDIT, "add p cat paws", "revert p@2", "export p -o p.json"):
        run(line)
    assert "found harm" in run("audit manifest.csv --before p@1 --after p@4 --where label!=dog").out
    assert json.loads(Path("p.json").read_text())["audit"]["verdict"] == "harmed"


def test_classes_without_images_block_nothing_and_deleting_them_earns_nothing(run, tiny_model):
    only = workbench.DataOptions(where=["label!=dog"])
    greedy_eel = edits.set_offset(edits.set_offset(PACK, "eel", 9), "cat", 5)
    for after, verdict in (
        (edits.set_offset(greedy_eel, "cat", 20), "improved"),
        (edits.remove_class(edits.set_offset(greedy_eel, "cat", 6), "eel"), "inconclusive"),
    ):
        result = workbench.audit("manifest.csv", after, greedy_eel, reading=only, model=tiny_model)
        assert result.verdict == verdict
    assert (result.classes_without_images, result.removed_classes) == (["dog"], ["eel"])


def test_no_later_audit_hides_a_harm(run):
    run(AUDIT)
    for _ in range(2):
        out = run(f"{AUDIT} --where label!=dog --html page.html").out
    assert "IMPROVED" in out and "found harm" in out
    [filtered, harmed] = [line for line in run("log p").out.splitlines() if "audit:" in line]
    assert "harmed against p@1" in harmed and "where label!=dog" in filtered
    run("export p -o p.json")
    exported = json.loads(Path("p.json").read_text())
    schemas.validate(exported, "pack")
    for document in (exported, json.loads(run("log p --json").out)[0]):
        assert document["audit"]["verdict"] == "harmed"
        assert [audit.get("filters") for audit in document["audits"]] == [None, ["where label!=dog"]]
    page = Path("page.html").read_text()
    for part in (
        "Audited by ada",
        "where label!=dog",
        "harmed against p@1",
        "without images",
        "5 descriptors: ",
    ):
        assert part in page


def test_packs_tried_before_count_once_and_a_rerun_counts_the_same(run, tiny_model):
    def tried(offset, **options):
        return workbench.audit(
            "manifest.csv", edits.set_offset(PACK, "hen", offset), model=tiny_model, **options
        ).earlier_packs

    assert [tried(offset) for offset in (1, 2, 2, 3, 1)] == [0, 1, 1, 2, 0]
    assert tried(4, by="home", reading=workbench.DataOptions(where=["label!=dog"])) == 3
    Path("cats.csv").write_text("".join(Path("manifest.csv").read_text().splitlines(True)[:31]))
    assert workbench.audit("cats.csv", "p").earlier_packs == 4
    assert tried(5, reading=workbench.DataOptions(where=["label=hen"])) == 4


def test_every_report_states_the_allowance(run):
    files = ["page.html", "page.md", "rows.csv"]
    done = run(f"{AUDIT} --allow-loss dog=100 --html page.html --markdown page.md --csv rows.csv")
    assert "HARMED" in done.out and "Its precision: 22% → n/a" in done.out
    for text in (done.out, done.err, *(Path(name).read_text() for name in files)):
        assert "up to 100 points in the class" in text
    assert "allowing dog to lose 100 points" in run("log p").out
    schemas.validate(json.loads(run(f"{AUDIT} --allow-loss 99% --json", code=3).out), "audit")


@pytest.mark.parametrize(("limit", "code"), [("0.25", 2), ("1", 2), ("0.25%", 3), ("0.05", 3), ("2", 3)])
def test_an_ambiguous_limit_is_refused(run, limit, code):
    run(f"{AUDIT} --max-loss {limit}", code=code)


def test_the_next_step_runs_as_printed(run):
    line = run(f"{AUDIT} --map home:north=North").out.splitlines()[-1].strip()
    assert line == "workbench worth p@2 manifest.csv --class dog --by home --map home:north=North"
    assert "'dog' loses" in run(line.removeprefix("workbench")).out
    Path("images/44.png").unlink()
    line = run(f"{AUDIT} --where label!=dog").out.splitlines()[-1].strip()
    assert "images/44.png" in run(line.removeprefix("workbench"), code=1).out


def test_the_plain_prompt_stands_beside_the_controls(run, tiny_model):
    names = {name: [f"a photo of a {name}."] for name in PACK.class_names}
    plain = edits.set_template(pack_of(**names), "{descriptor}")
    result = workbench.audit("manifest.csv", plain, controls=0, model=tiny_model)
    assert (result.baseline.correct, result.baseline.lead) == (result.overall.correct_after, 0)
    workbench.report(result, "page.md")
    assert "The pack does not beat it" in Path("page.md").read_text()


def test_slices_reach_the_audit(run, tiny_model):
    expected = workbench.audit("manifest.csv", "p@2", "p@1", by="home", slices=True).by
    assert json.loads(run(f"{AUDIT} --slices --json").out)["by"] == expected != ["home"]


def test_removing_a_class_whose_images_were_skipped_earns_nothing(run):
    for number in range(30, 40):
        Path(f"images/{number}.png").unlink()
    after = edits.remove_class(edits.set_offset(workbench.load_pack("p@2"), "cat", 9), "dog")
    result = workbench.audit("manifest.csv", after, edits.set_offset(workbench.load_pack("p@1"), "eel", 9))
    assert (result.verdict, workbench.gate(result, max_loss=1).exit_code) == ("inconclusive", 4)
    assert "removed 'dog', so 10 images" in result.reasons[0]


def test_the_next_step_offers_a_limit_only_where_it_would_pass(run):
    rows = [("cat", "north"), ("dog", "north")] * 60
    write_data(Path(), rows, ("label", "home"))
    for line in ("edit p hen --offset 9", "edit p eel --offset 20", "edit p cat --offset 1"):
        run(line)
    audit = "audit manifest.csv --before p@3 --after p@5"
    line = run(audit).out.splitlines()[-1].strip()
    assert line.endswith("--max-loss 5%") and "Gate passed" in run(line.removeprefix("workbench")).err
    assert "--max-loss" not in run(f"{audit} --min-overall 50%", code=3).out
