import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import workbench
from descriptor_store import edits
from descriptor_store.common.tables import unguard
from descriptor_store.history import Store
from tests.descriptor_store.packs import pack_of
from tests.images import picture, write_data
from tests.synthetic import MadeUpModel
from workbench import DataOptions, WorkbenchError

NAMES = ["cat", "dog", "hen", "=owl"]
BEFORE = pack_of(**{name: ["a plain look"] for name in NAMES})
AFTER = edits.set_offset(pack_of(**{name: ["a plain look", "spots"] for name in NAMES}), "dog", 0.2)
SHARED = (
    "name",
    "by",
    "n",
    "skipped",
    "fixed",
    "broken",
    "change",
    "change_interval",
    "p",
    "p_holm",
    "finding",
)


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows, encoding="utf-8", **dialect):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


class Photos:
    """Images with labels in `manifest.csv`, and without in `bare.csv`. `BEFORE` is right on most."""

    def __init__(self, folder):
        self.model, random = MadeUpModel(), np.random.default_rng(0)
        rows = [("", ["NA", "Peru", "Chad", ""][n % 4], n // 3) for n in range(150)]
        self.rows = read(write_data(folder, rows, ("label", "country", "home")))
        for row, said in zip(self.rows, workbench.classify(BEFORE, "manifest.csv", model=self.model)):
            row["label"] = said.label if random.random() < 0.7 else str(random.choice(NAMES))
        write("manifest.csv", self.rows)
        write("bare.csv", [{key: row[key] for key in ("path", "country", "home")} for row in self.rows])

    def flips(self, after=AFTER, before=BEFORE, data="bare.csv", **options):
        return workbench.flips(data, after, before, by="country", model=self.model, **options)

    def audit(self, after=AFTER, before=BEFORE, **options):
        return workbench.audit(
            "manifest.csv", after, before, by="country", controls=0, model=self.model, **options
        )

    def labelled(self, **options):
        self.flips(output="sheet.csv", **options)
        truth = {row["path"]: row["label"] for row in self.rows}
        sheet = [row | {"label": truth[row["path"]]} for row in read("sheet.csv")]
        write("sheet.csv", sheet)
        return sheet


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Photos(tmp_path)


def figures(result):
    return [[getattr(row, key) for key in SHARED] for row in (result.overall, *result.groups)]


@pytest.mark.parametrize("cluster", [None, "home"])
@pytest.mark.parametrize("with_dev", [False, True])
def test_labelled_flips_give_a_full_audits_figures(photos, cluster, with_dev):
    for number in (4, 9, 10):
        Path(f"images/{number}.png").write_text("no picture")
    after = AFTER
    if with_dev:
        tuned = workbench.tune(BEFORE, "manifest.csv", cluster=cluster, model=photos.model).pack
        after = replace(AFTER, guided_by=tuned.guided_by)
    sheet = photos.labelled(after=after, cluster=cluster)
    result = photos.flips(after, labels="sheet.csv", cluster=cluster)
    audit = photos.audit(after, cluster=cluster)
    assert figures(result) == figures(audit)
    assert result.overall.fixed and result.overall.broken and result.overall.skipped == 3
    assert len(sheet) == result.overall.changed == audit.predictions_changed < audit.overall.n
    assert result.left_out == audit.totals.left_out and bool(result.left_out) == with_dev
    assert result.verdict == audit.verdict == "harmed"


def test_a_gain_is_never_improved_and_counts_as_a_try(photos):
    photos.labelled()
    result = photos.flips(BEFORE, AFTER, labels="sheet.csv")
    assert (result.overall.finding, result.verdict) == ("gained", "inconclusive")
    assert "no accuracies" in result._repr_html_()
    assert photos.audit(edits.set_offset(AFTER, "hen", 0.1), AFTER).earlier_packs == 1


def test_counts_need_no_labels(photos):
    result, images = photos.flips(), workbench.image_frame(photos.audit())
    changed = images[images.before != images.after]
    assert result.verdict is None and result.overall.fixed is None
    assert {r.name: r.changed for r in result.groups if r.name} == changed.country.value_counts().to_dict()
    moves = {(m.group, m.before, m.after): m.n for m in result.moves if m.group}
    assert moves == changed.groupby(["country", "before", "after"]).size().to_dict()
    assert photos.flips(BEFORE).verdict == "unchanged"
    for number in (0, 4, 8):
        Path(f"images/{number}.png").unlink()
    assert photos.flips(BEFORE).verdict == "inconclusive"


def test_the_sheet_does_not_tell_which_pack_said_what(photos):
    photos.flips(output="one.csv")
    photos.flips(BEFORE, AFTER, output="other.csv")
    assert Path("one.csv").read_bytes() == Path("other.csv").read_bytes()
    said = {p.path: p.label for p in workbench.classify(AFTER, "bare.csv", model=photos.model)}
    rows = read("one.csv")
    assert 0.3 < np.mean([unguard(row["candidate_1"]) == said[row["path"]] for row in rows]) < 0.7
    assert "'=owl" in (text := Path("one.csv").read_text()) and ",=owl" not in text


def test_a_sheet_with_labels_is_never_replaced(photos):
    photos.flips(output="sheet.csv")
    sheet = photos.labelled()
    for dialect in ({}, {"delimiter": ";", "encoding": "utf-16"}):
        write("sheet.csv", [sheet[0], *(row | {"label": ""} for row in sheet[1:])], **dialect)
        content = Path("sheet.csv").read_bytes()
        with pytest.raises(WorkbenchError, match="never replaced"):
            photos.flips(output="sheet.csv", force=True)
        assert Path("sheet.csv").read_bytes() == content


def test_sheets_as_people_save_them(photos):
    sheet = photos.labelled()
    expected = figures(photos.audit())
    typed = [row | {"label": f" {row['label'].upper()}", "note": "seen"} for row in reversed(sheet)]
    write("typed.csv", typed, "utf-16", delimiter=";")
    write(
        "bare-sheet.csv", [{"path": row["path"].replace("/", "\\"), "label": row["label"]} for row in sheet]
    )
    write("moved.csv", [row | {"path": f"/mnt/{row['path']}"} for row in sheet])
    book = openpyxl.Workbook()
    for cells in (["To label"], sheet[0], *(row.values() for row in sheet)):
        book.active.append([f"'{cell}" if cell.startswith("=") else cell for cell in cells])
    book.save("book.xlsx")
    for name in ("typed.csv", "bare-sheet.csv", "moved.csv", "book.xlsx"):
        assert figures(photos.flips(reading=DataOptions(join=name))) == expected, name


def test_groups_may_come_from_another_join(photos):
    photos.labelled()
    write("paths.csv", [{"path": row["path"]} for row in photos.rows])
    result = photos.flips(data="paths.csv", reading=DataOptions(join="bare.csv"), labels="sheet.csv")
    assert figures(result) == figures(photos.audit())


def test_a_label_may_be_no_class_or_a_list(photos):
    sheet = photos.labelled()
    labels = ["none", "giraffe", json.dumps(NAMES), "None", "none"]
    write("sheet.csv", [row | {"label": labels[n % 5]} for n, row in enumerate(sheet)])
    result = photos.flips(labels="sheet.csv")
    assert (result.overall.n, result.overall.fixed, result.overall.broken) == (150, 0, 0)
    assert "'giraffe' and 'none'" in result.notes[-1]
    write("sheet.csv", [row | {"label": "Katze" if n % 2 else "dog"} for n, row in enumerate(sheet)])
    with pytest.raises(WorkbenchError, match="another name for one: 'Katze'"):
        photos.flips(labels="sheet.csv")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"label": ""}, "1 of .* lacks a label. Label line 3"),
        ({"label": "?"}, "lacks a label"),
        ({"label": "dgo"}, "line 3: .*did you mean 'dog'"),
        ({"label": "cat or maybe a small tiger"}, "did you mean 'cat'"),
        ({"label": '["cat", "dgo"]'}, "line 3: .*did you mean 'dog'"),
        ({"label": '["cat", "unsure"]'}, "lacks a label"),
        ({"label": "don't know"}, "lacks a label"),
        ({"label": "#REF!"}, "lacks a label"),
        ({"label": "2"}, "is no class"),
        ({"path": "images/0.png", "flip": "cat"}, "no code"),
    ],
)
def test_no_conclusion_from_a_doubtful_row(photos, cells, message):
    sheet = photos.labelled()
    sheet[1] |= cells
    write("sheet.csv", sheet)
    with pytest.raises(WorkbenchError, match=message):
        photos.flips(labels="sheet.csv")


def test_missing_rows_come_back_in_a_sheet_that_keeps_the_labels(photos):
    sheet = photos.labelled()
    write("sheet.csv", sheet[2:])
    with pytest.raises(WorkbenchError, match="no row for 2"):
        photos.flips(labels="sheet.csv", output="new.csv")
    assert [unguard(row["label"]) for row in read("new.csv")] == ["", "", *(r["label"] for r in sheet[2:])]
    write("sheet.csv", [*sheet, sheet[0] | {"label": "none"}])
    with pytest.raises(WorkbenchError, match="in line 2; keep one"):
        photos.flips(labels="sheet.csv")


def test_a_sheet_for_other_packs_or_data_is_noticed(photos):
    sheet = photos.labelled()
    with pytest.raises(WorkbenchError, match="made for other packs"):
        photos.flips(edits.set_offset(AFTER, "dog", 0.19), labels="sheet.csv")
    Path("new").mkdir()
    picture(1000).save("new/a.png")
    with pytest.raises(WorkbenchError, match="for other data"):
        workbench.flips("new", AFTER, BEFORE, labels="sheet.csv", model=photos.model)
    picture(1000).save(sheet[0]["path"])
    with pytest.raises(WorkbenchError, match=r"line 2: .* is not the image"):
        photos.flips(labels="sheet.csv")


def test_a_label_that_one_pack_lacks_counts_for_neither(photos):
    after = replace(AFTER, classes=AFTER.classes[:3])
    photos.labelled(after=after)
    result, audit = photos.flips(after, labels="sheet.csv"), photos.audit(after)
    assert [(r.fixed, r.broken, r.p_holm) for r in result.groups] == [
        (r.fixed, r.broken, r.p_holm) for r in audit.groups
    ]
    assert "Only one pack has '=owl'" in result.notes[-1]


def test_the_command(photos, cli, tiny_model):
    with Store() as store:
        for winner in ("cat", "dog"):
            store.commit("p", edits.set_model(edits.set_offset(BEFORE, winner, 5), tiny_model), "Start")
        store.commit("plain", BEFORE, "Start")
    words = "flips bare.csv --before p@1 --after p@2 --by country".split()  # noqa: SIM905
    assert "150 of 150 predictions changed" in cli(*words, "-o", "sheet.csv").out
    assert "150 flips lack a label" in cli(*words, "--join", "sheet.csv", code=1).err
    write("sheet.csv", [row | {"label": "cat"} for row in read("sheet.csv")])
    assert "HARMED" in cli(*words, "--join", "sheet.csv").out
    assert json.loads(cli(*words, "--labels", "sheet.csv", "--json").out)["overall"]["broken"] == 150


def test_different_models_are_refused(photos, tiny_model, tmp_path):
    from tests.models import save_model

    packs = (
        edits.set_model(AFTER, tiny_model),
        edits.set_model(BEFORE, str(save_model(tmp_path / "m", seed=1))),
    )
    with pytest.raises(WorkbenchError, match="different models"):
        workbench.flips("bare.csv", *packs)
    assert workbench.flips("bare.csv", *packs, across_models=True).overall.n == 150
