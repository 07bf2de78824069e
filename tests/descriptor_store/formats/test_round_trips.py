import tempfile
from dataclasses import replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.formats import read_pack
from descriptor_store.pack import Variant
from descriptor_store.pack_json import pack_hash
from tests.descriptor_store.packs import DEV, packs, plain_text
from tests.studies import export


def round_trip(pack, format_name):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "out")
        export(pack, path, format_name)
        return read_pack(f"{format_name}:{path}")


def shares(pack):
    """Each class's prompts with their share of its mean."""
    result = []
    for cls in pack.classes:
        [variant] = cls.variants
        weighted = pack.prompts(cls, variant)
        total = sum(weight for _, weight in weighted)
        result.append((cls.name, [(prompt.strip(), round(weight / total, 9)) for prompt, weight in weighted]))
    return result


@given(packs(), st.booleans())
def test_pack_files_are_lossless(pack, normalize):
    pack = replace(pack, normalize=normalize, template="{descriptor}!", model="RN50/openai", guided_by=(DEV,))
    assert round_trip(pack, "pack") == pack


@given(packs(plain_text))
def test_sheets_read_back_the_same(pack):
    assert pack_hash(round_trip(pack, "csv")) == pack_hash(pack)


@given(packs())
def test_a_sheet_of_any_text_reads_back_the_same_or_is_refused(pack):
    try:
        assert pack_hash(round_trip(pack, "csv")) == pack_hash(pack)
    except WorkbenchError as error:
        assert "a CSV file cannot hold this pack" in str(error)


@given(packs(plain_text), st.sampled_from(["menon", "cupl", "clip-benchmark"]))
def test_flat_files_keep_the_prompts(pack, format_name):
    def flattened(cls):
        return replace(
            cls, variants=(Variant(None, tuple(replace(d, weight=2) for d in cls.variants[0].descriptors)),)
        )

    pack = replace(pack, classes=tuple(map(flattened, pack.classes)), normalize=format_name != "menon")
    read_back = round_trip(pack, format_name)
    assert (shares(read_back), read_back.normalize) == (shares(pack), pack.normalize)
