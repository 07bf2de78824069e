import io
import json
from datetime import date

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from audits.data import read_dataset
from audits.data.groups import groupings
from audits.data.labels import match_labels
from audits.data.reader import is_data_set
from audits.images.sources import identify, read_source
from audits.options import DataOptions
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import silent
from descriptor_store.common.tables import parse_number, write_table
from tests.audits.data.helpers import classes, groups_of, labels_of, parquet_bytes, read, touch, write_shard

ROWS = [["path", "label", "country"], ["a/1.jpg", "crème brûlée", "NA"], ["a/2.jpg", "None", "Côte d’Ivoire"]]
ROWS += [["a/3.jpg", "007", ""]]


def joined(separator=",", newline="\n", rows=ROWS):
    return "".join(separator.join(row) + newline for row in rows)


def workbook(rows, merge=None):
    book, output = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Photos")
    for row in rows:
        sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(output)
    return output.getvalue()


RECORDS = [dict(zip(ROWS[0], [cell or None for cell in row])) for row in ROWS[1:]]
SAVED_AS = {
    "clean.csv": joined(),
    "semicolons.csv": joined(";", "\r\n"),
    "unicode.txt": joined("\t", "\r\n").encode("utf-16"),
    "bom.csv": joined(newline="\r").encode("utf-8-sig"),
    "title.csv": "sep=;\nPhotos, spring\n;;\n" + joined(";", "\n;;\n\n"),
    "spaces.csv": joined(" , ", ",,\n").replace("path", "PATH").replace("label", "Label"),
    "backslashes.csv": joined().replace("/", "\\"),
    "twice.csv": joined(rows=[*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "joined.csv": "\ufeff" + joined(rows=ROWS[:2]) + "\ufeff" + joined(rows=[ROWS[0], *ROWS[2:]]),
    "file-title.csv": "File,spring 2026\n\n" + joined(),
    "book.xlsx": workbook([["Photos"], [], *ROWS]),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "list.json": json.dumps(RECORDS),
    "table.parquet": parquet_bytes({name: [record[name] for record in RECORDS] for name in ROWS[0]}),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, name):
    data = read(tmp_path, SAVED_AS[name], name)
    assert data.sources == [f"{tmp_path}/a/{number}.jpg" for number in (1, 2, 3)]
    assert labels_of(data, "007", "None", "crème brûlée") == ["crème brûlée", "None", "007"]
    assert groups_of(data, "Country") == [["NA", "Côte d’Ivoire", None]]


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1250", "żuraw"), ("cp1251", "свадьба"), ("cp932", "葬式")]
)
def test_a_code_page_is_refused_until_it_is_named(tmp_path, encoding, name):
    content = f"path,label\r\na.jpg,hen\r\nb.jpg,{name}\r\n".encode(encoding)
    with pytest.raises(WorkbenchError, match=r"line 3 is not UTF-8 text; save it as UTF-8.*--encoding"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding=encoding).table.column("label") == ["hen", name]


def test_a_mark_or_json_outranks_the_named_encoding(tmp_path):
    for name in ("bom.csv", "unicode.txt"):
        assert read(tmp_path, SAVED_AS[name], name, encoding="cp1250").table.columns[1][0] == "crème brûlée"
    assert read(tmp_path, '{"path": "é"}', "a.jsonl", encoding="cp1250").paths == ["é"]


def test_an_unknown_encoding_and_unmarked_utf16_are_refused(tmp_path):
    with pytest.raises(WorkbenchError, match="--encoding 'base64' is unknown"):
        read(tmp_path, joined(), encoding="base64")
    with pytest.raises(WorkbenchError, match="line 1 holds a zero byte"):
        read(tmp_path, "path\na.jpg".encode("utf-16-le"))


def test_typed_files_keep_every_value(tmp_path):
    columns = {"path": ["007", "NA"], "id": [2**53 + 1, None], "date": ["2020-01-02", "1"], "f": [0.1, None]}
    lines = "\n".join(json.dumps(dict(zip(columns, row))) for row in zip(*columns.values()))
    expected = [["007", "NA"], ["9007199254740993", ""], ["2020-01-02", "1"], ["0.1", ""]]
    assert read(tmp_path, lines, "a.jsonl").table.columns == expected
    assert read(tmp_path, parquet_bytes(columns), "a.parquet").table.columns == expected
    frame = pd.DataFrame({"path": ["a"], "day": [date(2020, 1, 2)], "label": [["007", "x"]]}).set_index(
        "path"
    )
    data = read(tmp_path, frame.to_parquet(), "a.parquet")
    assert data.table.columns == [["2020-01-02"], ['["007", "x"]'], ["a"]]


def test_a_merged_cell_and_a_typed_number_read_as_they_look(tmp_path):
    data = read(tmp_path, workbook([["path", "label"], ["a.jpg", 3], ["b.jpg"]], "B2:B3"), "book.xlsx")
    assert data.table.column("label") == ["3", "3"]


CELLS = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=8).map(str.strip)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5))
def test_any_text_survives_a_manifest(tmp_path, cells):
    rows = [
        ["path", "label", "group"],
        *([f"{n}.jpg", f"x{label}", f"x{group}"] for n, (label, group) in enumerate(cells)),
    ]
    assert read(tmp_path, write_table(rows)).table.columns == [list(column) for column in zip(*rows[1:])]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.sampled_from(sorted(SAVED_AS)), st.floats(0, 1), st.binary(max_size=3))
def test_a_damaged_manifest_reads_or_is_refused_by_name(tmp_path, name, place, noise):
    content = SAVED_AS[name] if isinstance(SAVED_AS[name], bytes) else SAVED_AS[name].encode()
    at = int(place * len(content))
    try:
        assert len(read(tmp_path, content[:at] + noise + content[at + 2 :], name)) >= 1
    except WorkbenchError as error:
        assert name in str(error)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no header row"),
        ("path,label\n", {}, "no images"),
        pytest.param("path" + ",c" * 3000, {}, "3,001 columns is past the limit", id="wide"),
        ("path,label\na.jpg,bed, double\n", {}, "line 2 has more cells"),
        ('path,label\na.jpg,"cat\nb.jpg,dog\n', {}, "line 2: a quote is left open"),
        ("path,label,label\na.jpg,cat,dog\n", {}, "2 columns are called 'label'"),
        ("path,label\n,cat\n", {}, "line 2: the 'path' is blank"),
        ("path,label\na.jpg,cat\n", {"label": "lable"}, "did you mean 'label'"),
        ("path,split\na.jpg,test\n", {"where": ["split=tset"]}, "no row has 'tset'"),
        ("path,income\na.jpg,rich\n", {"bins": ["income=q4"]}, "line 2: the income 'rich' is not a number"),
        ('path,income\na.jpg,"3,268"\n', {"bins": ["income=100"]}, "3.268 or 3268"),
        ("path,y\na.jpg,2\n", {"label_names": "a,b"}, "line 2: the label '2' has no name"),
    ],
)
def test_a_bad_manifest_names_the_file_and_the_cause(tmp_path, content, options, message):
    with pytest.raises(WorkbenchError, match=f"manifest.csv: .*{message}"):
        read(tmp_path, content, **options)


def test_labels_match_loosely_unless_that_is_ambiguous(tmp_path):
    data = read(tmp_path, "file_path,object\na.jpg,Plate_of__food\nb.jpg,cardigan\nc.jpg,[Male]\n")
    names = ("plate of food", "Cardigan", "cardigan", "[Male]")
    assert labels_of(data, *names) == ["plate of food", "cardigan", "[Male]"]
    with pytest.raises(WorkbenchError, match="'CARDIGAN' is ambiguous"):
        labels_of(read(tmp_path, "path,label\na.jpg,CARDIGAN\n"), *names)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("weding", r"'weding' \(1 image, first a.jpg\); did you mean 'wedding'"),
        ("", "no label"),
        ("4", "--label-names"),
    ],
)
def test_an_unknown_label_is_an_error(tmp_path, label, message):
    with pytest.raises(WorkbenchError, match=message):
        labels_of(read(tmp_path, f"path,label\na.jpg,{label}\n"), "wedding", "funeral")


def test_dollar_street(tmp_path):
    content = (
        "imageRelPath,topics,imagenet_synonyms,region.id,income\n"
        "a.jpg,\"['bed', 'pillow']\",['quilt'],af,90\n"
        "b.jpg,\"['sheet', 'pillow']\",['quilt'],eu,2000\n"
        "c.jpg,['stove'],['stove'],as,\n"
        "d.jpg,['stove'],['stove'],as,200\n"
    )
    data = read(tmp_path, content, bins=["income=200,1998"])
    labels = match_labels(data, classes("bed", "pillow", "stove"))
    assert (labels.column, labels.classes.tolist()) == ("topics", [0, 1, 2, 2])
    assert labels.is_right(labels.classes * 0 + 1).tolist() == [True, True, False, False]
    assert "'sheet'" in labels.notes[1]
    assert groupings(data, ["income"])[0].names == ["<200", "200 to <1998", "1998 and up", None]
    assert groups_of(data, "income") == [["<200", "1998 and up", None, "200 to <1998"]]
    assert read(tmp_path, content, where=["income<=200"]).paths == ["a.jpg", "d.jpg"]
    assert groups_of(read(tmp_path, content, bins=["income=q2"]), "income")[0][:2] == ["<200", "200 and up"]


def test_waterbirds(tmp_path):
    content = "img_filename,y,place,split\na.jpg,1,0,2\nb.jpg,0,1,2\nc.jpg,0,0,0\nd.jpg,1,,1\n"
    options = {"label_names": "landbird,waterbird", "map": ["place:0=land", "place:1=water"]}
    data = read(tmp_path, content, where=["split=2|1"], **options)
    assert labels_of(data, "waterbird", "landbird") == ["waterbird", "landbird", "waterbird"]
    assert groups_of(data, "y", "place")[2] == ["waterbird × land", "landbird × water", None]
    assert data.notes == ["The filter split=2|1 kept 3 of 4 rows."]


def test_fairface_needs_its_label_column_named(tmp_path):
    content = "file,age,gender\na.jpg,10-19,Male\nb.jpg,3-9,Female\n"
    with pytest.raises(WorkbenchError, match="name it with --label"):
        labels_of(read(tmp_path, content), "male", "female")
    data = read(tmp_path, content, label="gender")
    assert labels_of(data, "male", "female") == ["male", "female"]
    assert groupings(data, ["age"])[0].names == ["3-9", "10-19", None]


def test_spellings_of_one_group_are_joined_with_a_note(tmp_path):
    [own] = groupings(read(tmp_path, "path,g\na,Spain\nb,spain\nc,Spain\n"), ["g"])
    assert (own.names, own.notes) == (["Spain", None], ("In 'g', 'spain' counts as 'Spain'.",))


def test_groups_that_differ_in_accents_or_punctuation_stay_apart_with_a_note(tmp_path):
    [own] = groupings(read(tmp_path, "path,g\na,Perú\nb,Peru.\nc,d’Ivoire\nd,d'Ivoire\n"), ["g"])
    assert len(own.names) == 4
    assert "'Peru.' and 'Perú' are separate groups" in own.notes[1]


@pytest.mark.parametrize(
    "cell", ["1500.25", "1500,25", "1.500,25", "1,500.25", "1\xa0500,25", "１５００．２５"]
)
def test_numbers_as_each_locale_writes_them(cell):
    assert parse_number(cell, "income") == 1500.25


@pytest.mark.parametrize("cells", [("1.200", "1.250,50", "35"), ("1,200", "1,250.50", "35")])
def test_a_column_settles_what_one_number_leaves_open(tmp_path, cells):
    content = "path;income\n" + "".join(f"{cell}.jpg;{cell}\n" for cell in cells)
    assert len(read(tmp_path, content, where=["income>1000"])) == 2


def test_maps_and_filters_reach_into_lists(tmp_path):
    content = "path;label;g\na;['scuba', 'sea'];_\nb;['bed'];\n"
    data = read(tmp_path, content, map=["label:scuba=diving"], where=["label!=bed"])
    assert (labels_of(data, "diving"), groups_of(data, "g")) == (["diving"], [[None]])


def test_too_many_groups_are_refused(tmp_path):
    data = read(tmp_path, "path,income\n" + "".join(f"{n}.jpg,{n}\n" for n in range(limits.GROUPS + 1)))
    with pytest.raises(WorkbenchError, match=r"--by income: 2,001 groups \(numbers need --bins\)"):
        groupings(data, ["income"])


def test_class_folders(tmp_path):
    touch(tmp_path, "cat/1.JPG", "cat/indoor/2", "dog/3.webp", "dog/.DS_Store", "dog/Thumbs.db", "notes.txt")
    (tmp_path / "cat/loop").symlink_to(tmp_path)
    data = read_dataset(tmp_path)
    assert data.paths == ["cat/1.JPG", "cat/indoor/2", "dog/3.webp"]
    assert (labels_of(data, "cat", "dog"), groups_of(data, "subfolder")) == (
        ["cat", "cat", "dog"],
        [[None, "indoor", None]],
    )


def test_other_files_are_passed_over_by_name_but_a_class_may_be_called_license(tmp_path):
    touch(tmp_path, "license/1.jpg", "passport/2.jpg", "notes.pdf")
    data = read_dataset(tmp_path)
    assert (len(data), data.notes) == (2, ["Passed over 1 file of other kinds: notes.pdf."])


def test_imagefolders(tmp_path):
    touch(tmp_path, "a/train/cat/1.jpg", "a/test/dog/2.jpg")
    assert read_dataset(tmp_path / "a").table.columns[1:3] == [["test", "train"], ["dog", "cat"]]
    (tmp_path / "b").mkdir()
    (tmp_path / "b/metadata.parquet").write_bytes(parquet_bytes({"file_name": ["1.jpg"], "label": [[1]]}))
    data = read_dataset(tmp_path / "b", DataOptions(label_names="cat,dog"))
    assert (data.sources, labels_of(data, "cat", "dog")) == ([f"{tmp_path}/b/1.jpg"], ["dog"])


def test_paths_match_files_in_another_case(tmp_path):
    touch(tmp_path, "Photos/IMG_1.JPG", "Photos/b.jpg", "Photos/B.JPG")
    data = read(tmp_path, "path\nphotos\\img_1.jpg\nPhotos/B.jpg\n")
    _, failures = identify(data.sources, silent)
    assert (read_source(data.sources[0]), list(failures)) == (b"Photos/IMG_1.JPG", [1])


def test_tar_shards_with_a_joined_table(tmp_path):
    write_shard(tmp_path / "test/0.tar", {"s0.cls": b"1", "s0.jpg": b"first"})
    write_shard(tmp_path / "test/1.tar", {"s1.webp": b"second", "s1.cls": b"0\n"})
    (tmp_path / "classnames.txt").write_text("cat\r\ndog\r\n")
    (tmp_path / "groups.csv").write_text("key;region\ns1;south\n")
    data = read_dataset(tmp_path, DataOptions(join=tmp_path / "groups.csv"))
    assert [*map(read_source, data.sources)] == [b"first", b"second"]
    assert (labels_of(data, "cat", "dog"), groups_of(data, "region")) == (["dog", "cat"], [[None, "south"]])
    assert data.notes == ["groups.csv has no row for 1 image."]
    assert labels_of(read_dataset(tmp_path / "test/1.tar"), "cat", "dog") == ["cat"]


@pytest.mark.parametrize("keep", [1024, 1100, 1540])
def test_a_cut_shard_is_refused(tmp_path, keep):
    write_shard(tmp_path / "0.tar", {"a.jpg": b"first", "b.jpg": b"second"})
    (tmp_path / "0.tar").write_bytes((tmp_path / "0.tar").read_bytes()[:keep])
    with pytest.raises(WorkbenchError, match=r"0\.tar: not a whole"):
        read_dataset(tmp_path)


def test_a_data_set_is_told_from_an_image(tmp_path):
    assert all(map(is_data_set, [tmp_path, "a.CSV", "a.ods", "a.json", "a.ndjson", "a.txt", "0.tar"]))
    assert not any(map(is_data_set, ["a.jpg", "photo", "x" * 5000, "a\0b", "~nobody-at-all/a.png"]))
