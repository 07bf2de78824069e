import json
from pathlib import Path

import openpyxl
import pytest

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.formats.class_lists import read_class_list, read_class_names

NAMES = ["hen", "crane, a bird", "crème brûlée"]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.txt", "hen\ncrane, a bird\ncrème brûlée", "utf-8"),
        ("a.txt", "\r\nhen \r\n\r\ncrane, a bird\r\ncrème brûlée\r\n", "utf-16"),
        ("a.txt", "Class\nhen\ncrane, a bird\ncrème brûlée", "utf-8-sig"),
        ("a.txt", 'id\tclass\n1\then\n2\t"crane, a bird"\n3\tcrème brûlée', "utf-16"),
        ("a.csv", 'hen\n"crane, a bird"\ncrème brûlée', "utf-8"),
        ("a.CSV", "Our list;\n\nLabel;Name\n0;hen\n1;crane, a bird\n;\n2;crème brûlée", "utf-8"),
        ("a.txt", "```text\nhen\ncrane, a bird\ncrème brûlée\n```", "utf-8"),
        ("a.json", json.dumps(NAMES), "utf-8"),
        ("a.json", json.dumps({"farm": NAMES}), "utf-8"),
    ],
)
def test_class_lists(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_class_names(tmp_path / name) == NAMES


def test_a_class_list_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Farm"], [], ["notes", "Class name"], *(["x", name] for name in [*NAMES, 747])]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_class_names(tmp_path / "a.xlsx") == [*NAMES, "747"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "crane\nhen\nCrane", r"a.txt: 1 name is repeated: 'crane' \(line 1 and line 3\)"),
        (
            "a.txt",
            "a\nb\na\nc\nb",
            r"2 names are repeated: 'a' \(line 1 and line 3\) and 'b' \(line 2 and line 5",
        ),
        ("a.txt", "n01440764\nn01443537", "line 1: 'n01440764' is an id"),
        ("a.json", '["0", "1"]', "item 1: '0' is an id"),
        ("a.txt", "images/hen.jpg\nimages/owl.jpg", "is an id or a path"),
        ("obj.data", "classes = 2\nnames = obj.names", "line 1: 'classes = 2' looks like a setting"),
        ("a.pbtxt", "item {\n  id: 1\n  name: 'hen'\n}", "looks like a setting"),
        ("a.yaml", "nc: 2\nnames: data/obj.names", "expected a list"),
        ("a.yaml", "names: [hen", "not valid YAML"),
        ("a.txt", "Farm\n0 hen\n1 owl", "line 1: 'Farm' has no id"),
        ("a.txt", "17 hen\n18 owl", "is the number in '17 hen' an id"),
        ("a.csv", "Farm\nclass\nhen", "line 2 is a header"),
        ("a.csv", 'class\n"hen\nowl"', "line 2: .*quote left open"),
        ("a.csv", "id\n0\n1", "line 2: '0' is an id"),
        ("a.txt", "hen, owl, emu", "holds a list"),
        ("a.json", '{"hen": ["a comb"], "owl": ["eyes"]}', "expected a list"),
        ("a.txt", "hen\x1b[0m", "control character"),
        ("a.txt", "\n \n", "no class names"),
        ("a.csv", "hen,bird\ncat,pet", "line 1 has several cells"),
        ("a.csv", "id,class\n1,hen\n2,", "line 3 has no class name"),
        ("a.json", '["hen", 3]', "expected a list"),
    ],
)
def test_bad_class_lists(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(WorkbenchError, match=words):
        read_class_names(tmp_path / name)


WITH_IDS = {
    "synsets.txt": "n01 hen\nn02 barn owl, Tyto alba\nn03 no".replace("n0", "n0144076"),
    "words.txt": "n01\then, biddy\nn02\tbarn owl\nn03\tno".replace("n0", "n0144076"),
    "map_clsloc.txt": "n01 1 hen\nn02 2 barn_owl\nn03 3 no".replace("n0", "n0144076"),
    "dogs.txt": "n01-hen\nn02-barn_owl\nn03-no".replace("n0", "n0144076"),
    "codes.csv": "label,name\nn01,hen\nn02,barn owl\nn03,no".replace("n0", "n0144076"),
    "index.json": '{"1": ["n01440762", "barn_owl"], "0": ["n01440761", "hen"], "2": ["n01440763", "no"]}',
    "clsidx.txt": "{0: 'hen',\n 1: \"barn owl\",\n 2: 'no'}",
    "config.json": '{"size": 224, "id2label": {"0": "hen", "1": "barn owl", "2": "no"}}',
    "label2id.json": '{"no": 2, "hen": 0, "barn owl": 1}',
    "class_to_idx.json": '{"001.hen": 0, "002.barn_owl": 1, "003.no": 2}',
    "coco.json": json.dumps(
        {
            "images": [],
            "categories": [{"id": n, "name": s} for n, s in [(1, "hen"), (4, "barn owl"), (9, "no")]],
        }
    ),
    "places.txt": "/h/hen 0\n/b/barn/owl 1\n/n/no 2",
    "sun.txt": "/h/hen\n/b/barn_owl\n/n/no",
    "cub.txt": "1 001.hen\n2 002.barn_owl\n3 003.no\n",
    "yolo5.yaml": "train: ../train/images\nnc: 3\nnames: ['hen', 'barn owl', no]  # all",
    "yolo8.yml": "path: ../birds\nnames:\n  0: hen\n  1: barn owl\n  2: no\ndownload: x.sh",
    "open-images.csv": "/m/09b5t,hen\n/m/09d5_,barn owl\n/m/0a,no",
    "numbered.txt": "# Birds\n1. hen\n2. barn owl\n3. no",
    "numbered.csv": '0,hen\n1,"barn owl"\n2,no',
    "last.txt": "hen 0\nbarn owl 1\nno 2",
    "bullets.txt": "- hen\n- barn owl\n- no",
}


@pytest.mark.parametrize("name", WITH_IDS)
def test_ids_paths_and_settings_stay_out_of_the_names(tmp_path, name):
    (tmp_path / name).write_text(WITH_IDS[name])
    assert [n.replace("_", " ").replace("-", " ") for n in read_class_names(tmp_path / name)] == [
        "hen",
        "barn owl",
        "no",
    ]


@pytest.mark.parametrize("suffix", [".txt", ".csv"])
@pytest.mark.parametrize(
    "names",
    [
        ["bottle", "barcode", "label", "cap", "name"],
        ["1 euro coin", "2 euro coin"],
        ["grade 0", "grade 1", "grade 2"],
        ["Audi 100 Sedan 1994", "BMW M3 Coupe 2012"],
        ["2012 Tesla", "2012 Fiat", "2009 BMW"],
        ["707-320", "727-200", "747", "A300B4", "F/A-18"],
        ["1.5 litre bottle", "0.5 litre can"],
        ["0-2 years", "3-9 years of age"],
    ],
)
def test_names_that_resemble_ids_or_headers_stay_whole(tmp_path, suffix, names):
    (tmp_path / f"a{suffix}").write_text("\n".join(names))
    assert read_class_names(tmp_path / f"a{suffix}") == names


def test_a_class_called_label_is_no_header(tmp_path):
    for text in ("0,bottle\n1,label\n2,cap", "0,label\n1,bottle\n2,cap"):
        (tmp_path / "a.csv").write_text(text)
        assert sorted(read_class_names(tmp_path / "a.csv")) == ["bottle", "cap", "label"]


def test_a_header_line_keeps_numbers_in_the_names(tmp_path):
    (tmp_path / "a.txt").write_text("class\n7 up\n10 dollar bill")
    assert read_class_names(tmp_path / "a.txt") == ["7 up", "10 dollar bill"]


def test_imagenets_standard_list():
    names = read_class_names(Path("imagenet"))
    assert (len(names), names[0], names[657], names[744]) == (1000, "tench", "missile", "projectile")
    assert read_class_list(Path("imagenet"))[1][::2] == ("goldfish", ("n01443537",))


@pytest.mark.parametrize(
    "text",
    [
        "cat n02123045\ndog n02084071",
        "apple_pie/1005649\nwaffles/1014775",
        "images/cat\nimages/dog",
        "Abyssinian_100 1 1 1\nAbyssinian_101 1 1 1",
        '{"id2label": {"0": "LABEL_0", "1": "LABEL_1"}}',
        "__ignore__\ncat\ndog",
        "cat;dog;owl",
    ],
)
def test_what_a_tool_wrote_in_place_of_names_is_refused(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(WorkbenchError, match=r"is an id or a path|holds a list"):
        read_class_names(tmp_path / "a.txt")


def test_counts_are_not_taken_for_numbering(tmp_path):
    def names(text):
        (tmp_path / "a.txt").write_text(text)
        return read_class_names(tmp_path / "a.txt")

    for text in ("1 dog\n2 cats", "1 star\n2 stars", "1 person\n2 people"):
        with pytest.raises(WorkbenchError, match="put a first line 'class'"):
            names(text)
        assert names(f"class\n{text}") == text.splitlines()
    assert names("1 dog\n2 bus") == ["dog", "bus"]
    assert names("1 dogs\n2 cats") == ["dogs", "cats"]
    assert names('"t-shirt/top",\n"bag",') == ["t-shirt/top", "bag"]


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize("header", ["Species", "breed", "categories"])
def test_a_word_for_classes_is_a_header(tmp_path, name, header):
    (tmp_path / name).write_text(f"{header}\nhen\nowl")
    assert read_class_names(tmp_path / name) == ["hen", "owl"]
