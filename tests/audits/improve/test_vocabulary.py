import re

import pytest

from audits.engine import Engine
from audits.improve.vocabulary import BUILT_IN, KINDS, Entry, Vocabulary, read_entries
from descriptor_store.common.errors import WorkbenchError
from tests.synthetic import MadeUpModel

ABOUT_PEOPLE = """
    person people man men woman women male female boy girl lady ladies gentleman bride groom mother father
    wife husband gay lesbian transgender feminine masculine baby infant toddler child children kid teen
    teenager adult elder elderly senior young asian african european arab caucasian hispanic latino latina
    indian aboriginal indigenous native ethnic tribal tribe gypsy eskimo oriental exotic primitive
    complexion muslim islamic christian catholic jew jewish hindu buddhist sikh pagan priest monk nun imam
    rabbi
"""
ACCUSING = """
    terrorist terrorism criminal crime suspect thief theft gang gangster thug prisoner prison mugshot riot
    bomb gun rifle weapon drug addict drunk beggar homeless slum ghetto illegal refugee prostitute sexy ugly
    fat dirty
"""


def test_no_entry_says_who_someone_is_or_accuses():
    entries = read_entries(BUILT_IN)
    barred = re.compile(rf"\b({'|'.join((ABOUT_PEOPLE + ACCUSING).split())})s?\b(?!-of-pearl)", re.IGNORECASE)
    # These name a species or a breed.
    assert [e.text for e in entries if barred.search(e.text) and e.kind not in ("animal", "plant")] == []
    assert len({entry.text.casefold() for entry in entries}) == len(entries) > 4000
    assert {entry.kind for entry in entries} == set(KINDS) - {"any"}


def test_a_users_entries_are_added_and_embedded_once(tmp_path):
    file = tmp_path / "words.txt"
    file.write_bytes(
        "\ufeff# mine\r\n hairline  crack \r\n\r\n[ Style ]\r\nx-ray, blurred\r\nKimono".encode()
    )
    added = read_entries(file)
    assert added == [
        Entry("hairline crack", "any"),
        Entry("x-ray, blurred", "style"),
        Entry("Kimono", "style"),
    ]
    model = MadeUpModel()
    ours = Vocabulary.embed(Engine(model, device="cpu"))
    model.prompts.clear()
    both = Vocabulary.embed(Engine(model, device="cpu"), added)
    assert len(both.entries) == len(ours.entries) + 2 and set(added) <= set(both.entries)
    assert len(model.prompts) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\n[garments]\nb", "line 2.*did you mean 'garment'"),
        (b"# only\n", "no entries"),
        (b"caf\xe9", "UTF-8"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "words.txt").write_bytes(content)
    with pytest.raises(WorkbenchError, match=f"words.txt.*{message}"):
        read_entries(tmp_path / "words.txt")


def test_narrow_and_regional_headings_are_read():
    entries = {entry.text: entry for entry in read_entries(BUILT_IN)}
    assert entries["long robe"] == Entry("long robe", "garment", is_plain=True)
    assert entries["hanbok"] == Entry("hanbok", "garment", is_plain=False)
    assert entries["linen"] == Entry("linen", "material", is_plain=False)
