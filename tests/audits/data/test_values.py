import pytest

from audits.data.groups import groupings
from descriptor_store.common.errors import WorkbenchError
from tests.audits.data.helpers import groups_of, read


def column(tmp_path, cells, name="g", **options):
    rows = "".join(f"{n}.jpg;{cell}\n" for n, cell in enumerate(cells.split()))
    return read(tmp_path, f"path;{name}\n{rows}", **options)


@pytest.mark.parametrize(("mark", "name", "other"), [(".", "point", "comma"), (",", "comma", "point")])
def test_three_digits_after_a_mark_are_never_guessed(tmp_path, mark, name, other):
    cells = f"80 1{mark}200"
    for options in ({"bins": ["g=200"]}, {"where": ["g>200"]}):
        with pytest.raises(WorkbenchError, match=r"line 3: .* could mean 1.2 or 1200; .*--decimal"):
            column(tmp_path, cells, **options)
    assert groups_of(column(tmp_path, cells, bins=["g=200"], decimal=other), "g") == [["<200", "200 and up"]]
    assert groups_of(column(tmp_path, cells, bins=["g=200"], decimal=name), "g") == [["<200", "<200"]]
    assert len(column(tmp_path, f"{cells} 1{mark}250{mark}000", where=["g>200"])) == 2
    assert len(column(tmp_path, f"{cells} 2{mark}5", where=["g<3"])) == 2


@pytest.mark.parametrize("code", ["-1", "-1.0", "-99", "999"])
def test_a_lone_code_is_asked_about(tmp_path, code):
    cells = f"{code} 1 4 6"
    for options in ({"bins": ["g=3"]}, {"where": ["g<3"]}, {}):
        with pytest.raises(WorkbenchError, match=f"line 2: is the g {code} a code for unknown"):
            groups_of(column(tmp_path, cells, **options), "g")
    assert groups_of(column(tmp_path, cells, bins=["g=3"], map=[f"g:{code}="]), "g")[0][:2] == [None, "<3"]
    assert groups_of(column(tmp_path, cells, map=[f"g:{code}={code}"]), "g")[0][0] == code


@pytest.mark.parametrize(
    "cells", ["-1 1", "-2 -1 0 5", "20 85 99", "999 1.200,50", "none hat", "+ -", "NA DE", "007 7"]
)
def test_values_that_only_resemble_unknowns_are_groups(tmp_path, cells):
    assert groups_of(column(tmp_path, cells), "g") == [cells.split()]


def test_a_number_is_one_group_and_a_word_among_numbers_is_none(tmp_path):
    cells = "1 1.0 1 2.5 2.50 NA nan None ?"
    data = column(tmp_path, cells)
    assert groups_of(data, "g") == [["1", "1", "1", "2.5", "2.5", None, None, None, None]]
    assert (
        "'?', 'NA', 'None' and 'nan' means unknown, so no group (4 images)"
        in groupings(data, ["g"])[0].notes[0]
    )
    assert groups_of(column(tmp_path, cells, bins=["g=2"]), "g")[0][4:6] == ["2 and up", None]
    assert len(column(tmp_path, cells, where=["g=1"])) == len(column(tmp_path, cells, where=["g<2"])) == 3


def test_words_for_unknown_among_words(tmp_path):
    cells = "female NA N/A Unknown"
    assert groups_of(column(tmp_path, cells), "g") == [["female", None, None, None]]
    assert groups_of(column(tmp_path, cells, map=["g:unknown=unknown"]), "g")[0][3] == "unknown"
    assert groups_of(column(tmp_path, "NA Peru", "country"), "country") == [["NA", "Peru"]]


@pytest.mark.parametrize("codes", ["98 99", "-8 -9", "-1 -2", "77 88", "998 999", "9", "-99.9", "255"])
def test_the_codes_of_surveys_and_instruments_are_each_asked_about(tmp_path, codes):
    maps = [f"g:{code}=" for code in codes.split()]
    for given in ([], maps[:-1]):
        with pytest.raises(WorkbenchError, match="a code for unknown"):
            column(tmp_path, f"1 2 {codes}", bins=["g=2"], map=given)
    groups = groups_of(column(tmp_path, f"1 2 {codes}", bins=["g=2"], map=maps), "g")
    assert groups == [["<2", "2 and up", *[None for _ in maps]]]


def test_words_for_unknown_among_bands_and_words(tmp_path):
    assert groups_of(column(tmp_path, "20-29 70+ missing . -1"), "g") == [["20-29", "70+", None, None, None]]
    assert groups_of(column(tmp_path, r"male Unspecified \N"), "g") == [["male", None, None]]
