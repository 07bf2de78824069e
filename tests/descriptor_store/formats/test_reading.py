import json
from pathlib import Path

import openpyxl
import pytest

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.formats import read_file, read_pack
from tests.descriptor_store.packs import pack_of, texts

CLEAN = "class,variant,descriptor,weight\nhen,,a crème comb,0.5\nhen,silkie,fluff,\nowl,,,\n"


@pytest.fixture
def file(tmp_path):
    def write(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes(
            (content if isinstance(content, str) else json.dumps(content)).encode(encoding)
        )
        return tmp_path / name

    return write


def prompts(pack):
    return {cls.name: [prompt for prompt, _ in pack.prompts(cls, cls.variants[0])] for cls in pack.classes}


def test_a_sheet(file):
    pack = read_pack(file("a.csv", CLEAN))
    assert pack.classes[0].variants[0].descriptors[0].weight == 0.5
    assert texts(pack, "hen", "silkie") == ["fluff"]
    assert prompts(pack) == {"hen": ["hen, which is a crème comb"], "owl": ["owl"]}


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (f"```csv\n{CLEAN}```\n", "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace("0.5", "0,5"), "utf-8"),
        ("My birds\n\n" + CLEAN.replace("class", " Class ").replace("owl", ",,,\nowl"), "utf-8"),
    ],
)
def test_sheets_as_people_save_them(file, content, encoding):
    assert read_pack(file("saved.csv", content, encoding)) == read_pack(file("clean.csv", CLEAN))


def test_a_name_is_the_same_however_its_accents_are_composed(file):
    pack = read_pack(file("a.csv", "class,descriptor\ncaf\u00e9,cups\ncafe\u0301,tables\n"))
    assert pack == pack_of(café=["cups", "tables"])


def test_a_workbook(file, tmp_path):
    book = openpyxl.Workbook()
    for line in CLEAN.splitlines():
        book.active.append([0.5 if cell == "0.5" else cell for cell in line.split(",")])
    book.save(tmp_path / "a.xlsx")
    assert read_pack(tmp_path / "a.xlsx") == read_pack(file("a.csv", CLEAN))


def test_menon_keeps_repeats_and_drops_blanks(file):
    for name in ("a.json", "no-suffix"):
        pack = read_pack(file(name, {"sea_lion": ["fins", " ", "fins"], "emu": []}))
        assert pack == pack_of(sea_lion=["fins", "fins"], emu=[])


def test_cupl_is_whole_sentences_with_a_normalised_mean(file):
    pack = read_pack(file("a.json", {"hen": ["\nA hen has a {name}."], "owl": ["An owl hunts."]}))
    assert (pack.normalize, prompts(pack)["hen"]) == (True, ["A hen has a {name}."])


def test_an_unclear_file_must_be_named(file):
    path = file("a.json", {"hen": ["It has a comb."], "owl": ["large eyes"]})
    with pytest.raises(WorkbenchError, match="cupl:"):
        read_pack(path)
    assert [read_pack(f"{name}:{path}").normalize for name in ("menon", "cupl")] == [False, True]


def test_clip_benchmark(file):
    names = file("en_classnames.json", {"birds": ["owl", "hen"], "cars": ["van"]})
    templates = file("templates.json", {"birds": ["a {c}.", "a small {c}."], "cars": ["my {c}"]})
    pack = read_pack(templates, classes=names, dataset="birds")
    assert (pack.normalize, prompts(pack)["hen"]) == (True, ["a hen.", "a small hen."])
    sentences = file("sentences.json", {"birds": {"hen": ["It clucks."], "owl": ["It hoots."]}})
    assert read_pack(sentences).class_names == ["hen", "owl"]
    assert read_pack(sentences, classes=names).class_names == ["owl", "hen"]
    assert prompts(read_pack(names, dataset="cars")) == {"van": ["van"]}
    for source, options, message in [
        (names, {}, "--dataset"),
        (templates, {"dataset": "bird"}, "did you mean 'birds'"),
        (templates, {"dataset": "cars"}, "--classes"),
        (templates, {"classes": file("twice.json", {"cars": ["van", "van"]})}, r"'van' \(item 1 and item 2"),
        (sentences, {"classes": file("more.json", {"birds": ["emu"]})}, "no sentences for 'emu'"),
        (file("other.json", {"cars": ["a {}"]}), {"classes": names}, "has no {c}"),
    ]:
        with pytest.raises(WorkbenchError, match=message):
            read_pack(source, **options)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"hen": ["a"], "hen": ["b"]}', "appears 2 times"),
        ("a.json", '{"hen": "a comb"}', "list of strings"),
        ("a.json", "[" * 100 + "]" * 100, "nested deeper"),
        ("a.json", "{}", "no classes"),
        ("a.json", '{"format": "descriptor-pack", "format_version": 2}', "upgrade"),
        ("a.json", '{"format": "descriptor-pack", "format_version": 1, "classes": [3]}', "not a valid pack"),
        ("a.csv", "name,text\nhen,a\n", "no header"),
        ("a.csv", "class,descriptor\n,a\n", "line 2: the class is blank"),
        ("a.csv", "class,descriptor\nhen,a\nHen,b\n", "one spelling"),
        ("a.csv", "class,descriptor,weight\nhen,a,-1\n", "weight"),
        ("a.csv", "class,descriptor,wieght\nhen,a,2\n", "meant as 'weight'"),
        ("a.csv", "class,descriptor,offset\nhen,a,1\nhen,b,2\n", "differs"),
        ("a.csv", "class,descriptor\nhen,a\nhen.,b\n", "one spelling"),
        ("a.csv", "class,descriptor,weight\nhen,a,2\nTotal,,2\n", "line 3: the weight 2 has no descriptor"),
        ("a.safetensors", "", "no descriptors"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_the_cause(file, name, content, message):
    with pytest.raises(WorkbenchError, match=f"{name}: .*{message}"):
        read_pack(file(name, content))


def test_the_papers_files(shared_data):
    for path in (shared_data / "descriptors").glob("*.json"):
        pack = read_pack(path)
        assert (len(pack.classes), pack.normalize) == (len(json.loads(path.read_bytes())), False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hen", "A hen has a comb."),
        ("母鸡", "这是一只母鸡。"),
        ("मुर्गी", "यह एक मुर्गी है।"),
        ("닭", "이것은 닭입니다."),
        ("母鸡", "这是母鸡"),
        ("猫", "白い猫です"),
    ],
)
def test_sentences_are_whole_prompts_in_any_format_and_script(file, name, text):
    for path in (file("a.json", {name: [text]}), file("a.csv", f"class,descriptor\n{name},{text}\n")):
        pack = read_pack(path)
        assert (prompts(pack), pack.normalize) == ({name: [text]}, True)


@pytest.mark.parametrize(
    "row",
    ["hen,a photo of a hen", "hen,it has a comb", "hen,A red comb.", "ไก่,นี่คือภาพของไก่ตัวหนึ่ง", "猫,猫在睡觉"],
)
def test_an_unclear_sheet_must_be_named(file, row):
    path = file("a.csv", f"class,descriptor\n{row}\n")
    name, text = row.split(",")
    with pytest.raises(WorkbenchError, match=f"cupl:{path}"):
        read_pack(path)
    assert prompts(read_pack(f"cupl:{path}")) == {name: [text]}
    assert prompts(read_pack(f"menon:{path}"))[name][0].startswith(f"{name}, which")


def test_a_sheets_fragments_may_name_their_class(file):
    assert read_pack(file("a.csv", "class,descriptor\nhen,a brown hen\n")) == pack_of(hen=["a brown hen"])


def test_fragments_in_another_script_need_no_named_format(file):
    assert read_pack(file("a.csv", "class,descriptor\n母鸡,红色的鸡冠\n")) == pack_of(母鸡=["红色的鸡冠"])


def test_sentences_do_not_take_the_template_of_the_fragments_that_they_replace(file):
    path = file("a.csv", "class,descriptor\nhen,A hen has a comb.\n")
    assert prompts(read_file(path, replaces=pack_of(hen=["a comb"])).pack) == {"hen": ["A hen has a comb."]}
    edited = pack_of(hen=["A hen has a comb."])
    assert read_file(path, replaces=edited).pack == edited


def test_an_index_of_classes_is_not_descriptors(file):
    with pytest.raises(WorkbenchError, match="its classes are ids"):
        read_pack(file("a.json", {"0": ["n01440764", "tench"], "1": ["n01443537", "great white shark"]}))
    assert read_pack(file("a.json", {"0": ["a closed loop"], "1": ["a stroke"]})).class_names == ["0", "1"]


def test_templates_take_any_class_list(file):
    templates = file("templates.json", {"imagenet1k": ["a {c}."]})
    assert prompts(read_pack(templates, classes=file("a.txt", "0 hen\n1 owl")))["owl"] == ["a owl."]
    assert len(read_pack(templates, classes=Path("imagenet")).classes) == 1000
    names = [f"class {n}" for n in range(998)]
    with pytest.raises(WorkbenchError, match=r"2 names are repeated.*item 1000.*--classes imagenet"):
        read_pack(templates, classes=file("names.json", {"imagenet1k": names + names[:2]}))


FRAGMENTS = ["A beak that is short", "A red comb on the head.", "seeds, worms, etc.", "there is a coop"]
FRAGMENTS += [f"{count} eggs" for count in range(2, 20)]


@pytest.mark.parametrize(
    "sentence",
    [
        "The hen is a small bird",
        "Most of them are on the ground.",
        "a photo of a hen.",
        "hen, which has a comb",
        "这是一只站着的母鸡。",
        "鸡在叫。",
        "它有红冠",
        "На фото видна курица.",
    ],
)
def test_one_sentence_among_fragments_is_refused(file, sentence):
    lists = {"hen": [*FRAGMENTS, sentence], "owl": ["a beak", "a perch", "big eyes", "talons"]}
    rows = "".join(f'{name},"{text}"\n' for name in lists for text in lists[name])
    old = read_pack(file("old.json", {**lists, "hen": FRAGMENTS}))
    sheet = file("a.csv", f"class,descriptor\n{rows}")
    for path, replaces in ((file("a.json", lists), None), (sheet, None), (sheet, old)):
        with pytest.raises(WorkbenchError, match=f"1 whole sentence among its fragments: '{sentence}'"):
            read_file(path, replaces=replaces)
    accepted = read_pack(f"menon:{sheet}")
    assert texts(read_file(sheet, replaces=accepted).pack, "hen")[-1] == sentence
