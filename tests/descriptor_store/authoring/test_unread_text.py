import pytest

from descriptor_store.authoring.lint.demographic import names_people


@pytest.mark.parametrize(
    ("cls", "text", "waits"),
    [
        ("coat", "Muslim woman parka coat", True),
        ("coat", "elderly Asian man's parka coat", True),
        ("nurse", "an elderly person", True),
        ("wedding", "Sikh wedding", True),
        ("Sikh wedding", "a Sikh temple", False),
        ("coat", "Mexican parka coat", False),
        ("coat", "old leather", False),
    ],
)
def test_unread_text_may_name_no_kind_of_people(cls, text, waits):
    assert names_people(cls, text) is waits
