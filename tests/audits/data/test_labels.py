import json

import pytest

from audits.data import read_dataset
from audits.data.labels import label_items
from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError
from tests.audits.data.helpers import groups_of, labels_of, read, touch


def lists_of(data):
    return [label_items(cell) for cell in data.table.column(data.label_columns[0])]


@pytest.mark.parametrize(
    "vectors", [("[1, 0]", "[0, 1]"), ("[1. 0.]", "[0. 1.]"), ("(True, False)", "(False, True)")]
)
def test_one_hot_vectors_are_one_label_each(tmp_path, vectors):
    data = read(tmp_path, "path;labels\na.jpg;{}\nb.jpg;{}\n".format(*vectors), label_names="cat,dog")
    assert lists_of(data) == [["cat"], ["dog"]]


def test_vectors_are_told_from_lists_of_numbers(tmp_path):
    def lists(*labels):
        lines = [json.dumps({"path": f"{n}.jpg", "label": label}) for n, label in enumerate(labels)]
        return lists_of(read(tmp_path, "\n".join(lines), "a.jsonl", label_names="a,b,c"))

    assert lists([1, 0, 1], [0.0, 1.0, 0.0], [0, 0, 0]) == [["a", "c"], ["b"], []]
    assert lists([1, 0], [2]) == [["b", "a"], ["c"]]
    with pytest.raises(WorkbenchError, match=r"line 2: the one-hot label .* has 2 values for 3 classes"):
        lists([1, 0, 0], [1, None, 0])


def test_labels_that_make_every_answer_right_are_refused(tmp_path):
    with pytest.raises(WorkbenchError, match="no answer could be wrong"):
        labels_of(read(tmp_path, "path;label\na.jpg;['cat', 'dog']\n"), "cat", "dog")


def test_a_column_for_each_class(tmp_path):
    content = "filename, cat, dog, indoors\na.jpg, 1, 0, 1\nb.jpg, 0, 1, 0\nc.jpg, 1, 1, 0\n"
    data = read(tmp_path, content, "_classes.csv")
    assert lists_of(data) == [["cat", "indoors"], ["dog"], ["cat", "dog"]]
    assert (labels_of(data, "dog", "cat"), groups_of(data, "indoors")) == (
        ["cat", "dog", "cat"],
        [["1", "0", "0"]],
    )
    assert lists_of(read_dataset(tmp_path, DataOptions(label="cat,dog")))[0] == ["cat"]


def test_a_stray_cell_does_not_drop_its_class(tmp_path):
    content = "path,cat,dog,hen,count\na.jpg,1.0E+00,0,0,1\nb.jpg,0,1,0,2\nc.jpg,0,0,1,1\n```"
    assert lists_of(read(tmp_path, content)) == [["cat"], ["dog"], ["hen"]]
    with pytest.raises(WorkbenchError, match="line 2: 'cat' is read as a class, but holds '#REF!'"):
        read(tmp_path, content.replace("1.0E+00", "#REF!"))


def test_lists_with_spaces(tmp_path):
    celeba = "2\nHat Male \n01.jpg  1 -1\n02.jpg -1  1\n"
    data = read(tmp_path, celeba, "attr.txt")
    assert (data.paths, lists_of(data)) == (["01.jpg", "02.jpg"], [["Hat"], ["Male"]])
    assert groups_of(data, "Male") == [["-1", "1"]]
    with pytest.raises(WorkbenchError, match="counts 3 rows, but it has 2"):
        read(tmp_path, "3" + celeba[1:], "attr.txt")
    assert lists_of(read(tmp_path, "a.jpg 1\nb.jpg 0\n", "val.txt", label_names="cat,dog")) == [
        ["dog"],
        ["cat"],
    ]


def test_a_row_for_each_label_or_box(tmp_path):
    content = "filename,class,xmin,site\na.jpg,dog,1,x\nb.jpg,cat,1,y\na.jpg,cat,2,x\nb.jpg,cat,9,y\n"
    data = read(tmp_path, content)
    assert (data.paths, lists_of(data)) == (["a.jpg", "b.jpg"], [["dog", "cat"], ["cat"]])
    assert groups_of(data, "site") == [["x", "y"]]
    assert lists_of(read(tmp_path, content, where=["xmin=1"])) == [["dog"], ["cat"]]
    assert len(read(tmp_path, "path,label\na.jpg,cat\na.jpg,cat\n")) == 2


COCO = {
    "images": [{"id": 7, "file_name": "a.jpg", "site": "x"}, {"id": 8, "file_name": "b.jpg"}],
    "annotations": [{"image_id": 7, "category_id": id} for id in (3, 1, 3)],
    "categories": [{"id": 1, "name": "cat"}, {"id": 3, "name": "dog"}],
}


@pytest.mark.parametrize("indent", [None, 1])
def test_coco(tmp_path, indent):
    data = read(tmp_path, json.dumps(COCO, indent=indent).replace("\n", "\r") + "\n", "coco.json")
    assert (lists_of(data), groups_of(data, "site")) == ([["dog", "cat"], []], [["x", None]])
    with pytest.raises(WorkbenchError, match="leave them out with --where 'label!='"):
        labels_of(data, "cat", "dog")
    assert read_dataset(tmp_path / "coco.json", DataOptions(where=["label!="])).paths == ["a.jpg"]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (COCO | {"annotations": [{"image_id": 7, "category_id": 2}]}, "category 2 is not listed"),
        (COCO | {"annotations": [{"image_id": 7}]}, "not a whole COCO file"),
        (COCO | {"images": COCO["images"] * 2}, "the same id"),
        ([{"data": {"image": "a.jpg"}, "annotations": []}], "CSV or JSON-MIN"),
        ({"cat": ["cat/1"]}, "record 1 is not an object"),
    ],
)
def test_other_json_is_refused(tmp_path, document, message):
    with pytest.raises(WorkbenchError, match=message):
        read(tmp_path, json.dumps(document), "a.json")


def test_coop_splits(tmp_path):
    document = {"train": [["a.jpg", 0, "cat"]], "val": [], "test": [["b.jpg", 1, "dog"]]}
    data = read(tmp_path, json.dumps(document), "split.json")
    assert (lists_of(data), groups_of(data, "split")) == ([["cat"], ["dog"]], [["train", "test"]])


def test_label_studios_choices_and_boxes(tmp_path):
    labels = ["cat", {"choices": ["cat", "dog"]}, [{"x": 1.5, "hidden": False, "rectanglelabels": ["dog"]}]]
    records = [{"image": f"{n}.jpg", "choice": label} for n, label in enumerate(labels)]
    assert lists_of(read(tmp_path, json.dumps(records), "min.json")) == [["cat"], ["cat", "dog"], ["dog"]]


def named(tmp_path, folders, names, file="names.txt"):
    touch(tmp_path / "images", *(f"{folder}/1.jpg" for folder in folders))
    (tmp_path / file).write_text(names)
    return read_dataset(tmp_path / "images", DataOptions(label_names=str(tmp_path / file))).table.column(
        "label"
    )


CUB = ["001.Barn_Owl", "002.Red_tailed_Hawk"]
WORDNET = ["n01440764", "n01443537"]


@pytest.mark.parametrize(
    ("folders", "names", "file", "expected"),
    [
        (CUB, "Red-tailed Hawk\nEmu\nBarn Owl", "names.txt", ["Barn Owl", "Red-tailed Hawk"]),
        (CUB, "Barn Owl\nbuzzard", "names.txt", ["Barn Owl", "buzzard"]),
        (CUB, "1 001.Barn_Owl\n2 002.Red_tailed_Hawk", "names.txt", ["Barn_Owl", "Red_tailed_Hawk"]),
        (CUB, "label,name\n002.Red_tailed_Hawk,hawk\n001.Barn_Owl,owl", "names.csv", ["owl", "hawk"]),
        (WORDNET, "n01443537 goldfish, carp\nn01440764 tench", "names.txt", ["tench", "goldfish"]),
        (["AK", "TX"], "code,name\nTX,Texas\nAK,Alaska", "names.csv", ["Alaska", "Texas"]),
        (["1", "2"], '{"2": "rose", "1": "lily"}', "names.json", ["lily", "rose"]),
        (["00", "01"], "names: [lily, rose]", "data.yaml", ["lily", "rose"]),
        (["0", "1"], "7\n9", "digits.txt", ["7", "9"]),
    ],
)
def test_one_file_names_all_coded_folders(tmp_path, folders, names, file, expected):
    assert named(tmp_path, folders, names, file) == expected


@pytest.mark.parametrize(
    ("folders", "names", "message"),
    [
        (CUB, "buzzard\nBarn Owl", "'002.Red_tailed_Hawk' has no name"),
        (WORDNET, "tench\ngoldfish\nshark", "'n01440764' has no name"),
        (["1", "2"], "lily\nrose", "'2' has no name: the names are for 0 to 1"),
        (["0", "1"], "1 lily\n2 rose", "'0' has no name"),
        (["0", "1"], "lily\n\nrose", "line 2 of the label names is blank"),
    ],
)
def test_names_that_do_not_fit_the_labels_are_refused(tmp_path, folders, names, message):
    with pytest.raises(WorkbenchError, match=message):
        named(tmp_path, folders, names)


def test_imagenets_names_fit_its_numbers_and_ids(tmp_path):
    data = read(tmp_path, "path,label\na.jpg,1\nb.jpg,n01440764\n", label_names="imagenet")
    assert lists_of(data) == [["goldfish"], ["tench"]]


def test_labels_that_share_a_name_are_noted(tmp_path):
    data = read(tmp_path, "path,label\na.jpg,2\n", label_names="cat,dog,dog")
    assert data.notes == ["Labels that share a name count as one class: 'dog' (label 1 and label 2)."]


def labelled(tmp_path, cells, **options):
    rows = "".join(f"{n}.jpg\t{cell}\n" for n, cell in enumerate(cells))
    return read(tmp_path, f"path\tlabel\n{rows}", "a.tsv", **options)


@pytest.mark.parametrize(
    "form",
    [
        *("{} {} {}", "{}, {}, {}", "{},{},{}", "[[{}, {}, {}]]", "[[{}], [{}], [{}]]", "[+{}, {}, {},]"),
        *("tensor([{}., {}., {}.])", "[{}.0e+00, {}.0e+00, {}.0e+00]"),
    ],
)
def test_one_hot_vectors_as_programs_print_them(tmp_path, form):
    cells = [form.format(*flags) for flags in ("100", "010", "001")]
    assert lists_of(labelled(tmp_path, cells, label_names="a,b,c")) == [["a"], ["b"], ["c"]]


@pytest.mark.parametrize("stray", ["2", "[2]", "[0, 2, 0]", "[0.5, 0.5, 0]"])
def test_a_stray_cell_does_not_turn_one_hot_vectors_into_lists(tmp_path, stray):
    with pytest.raises(WorkbenchError, match=r"line 4: the label .* is not one-hot"):
        labelled(tmp_path, ["[1, 0, 0]", "[0, 1, 0]", stray], label_names="a,b,c")


def test_counts_of_votes_are_not_lists_of_class_numbers(tmp_path):
    with pytest.raises(WorkbenchError, match=r"line 2: the label \[2, 0, 0\] is not one-hot"):
        labelled(tmp_path, ["[2, 0, 0]", "[0, 2, 0]", "[0, 1, 1]"], label_names="a,b,c")


def test_a_decimal_comma_and_a_box_are_no_vectors(tmp_path):
    assert lists_of(labelled(tmp_path, ['[{"x": 0, "y": 0, "labels": ["dog"]}]'])) == [["dog"]]
    assert lists_of(labelled(tmp_path, ["1,0", "0,0"], label_names="a,b")) == [["b"], ["a"]]


def test_one_hot_vectors_under_names_that_count_from_1(tmp_path):
    (tmp_path / "names.txt").write_text("1 cat\n3 owl\n2 dog\n")
    data = labelled(tmp_path, ["[0, 1, 0]", "[0, 0, 1]"], label_names=str(tmp_path / "names.txt"))
    assert lists_of(data) == [["dog"], ["owl"]]


def test_a_list_as_numpy_prints_it(tmp_path):
    assert lists_of(labelled(tmp_path, ["['sea' 'horse']", "['owl']"])) == [["sea", "horse"], ["owl"]]


def test_a_row_that_denies_a_label_is_no_right_answer(tmp_path):
    rows = "path,label,Confidence,occluded\na.jpg,cat,1,0\na.jpg,dog,0,0\nb.jpg,dog,1,0\nb.jpg,owl,1,1\n"
    with pytest.raises(WorkbenchError, match=r"line 3: its Confidence is 0.*--where 'Confidence!=0'"):
        read(tmp_path, rows)
    assert lists_of(read(tmp_path, rows, where=["Confidence!=0"])) == [["cat"], ["dog", "owl"]]


def test_codes_that_sort_in_two_ways_are_not_named_by_order(tmp_path):
    assert lists_of(labelled(tmp_path, ["c02", "c10"], label_names="a,b")) == [["a"], ["b"]]
    with pytest.raises(WorkbenchError, match="has no name"):
        labelled(tmp_path, ["c2", "c10"], label_names="a,b")
