import io
import json
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow
import pytest
from PIL import Image, ImageOps
from pyarrow import parquet

from audits.data import read_dataset
from audits.images import sources
from audits.images.decode import decode
from audits.images.given import named_source
from audits.images.sources import identify, read_source
from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import silent
from tests.audits.data.helpers import groups_of, labels_of, parquet_bytes, read
from tests.images import encoded, picture


def contents(data):
    return [*map(read_source, data.sources)]


def sideways(kind="JPEG"):
    exif = Image.Exif()
    exif[274] = 6
    return encoded(picture(0), kind, exif=exif)


def test_typed_cells_read_as_a_person_sees_them():
    frame = pd.DataFrame(
        {
            "path": [Path("a.jpg"), "b.jpg", "c.jpg"],
            "label": [np.array(["cat", "dog"]), ("dog",), "cat"],
            "group": ["NA", None, "Europe"],
            "kind": pd.Categorical(["low", "high", None], ["low", "high"], ordered=True),
            "id": pd.array([2**53 + 1, None, 3], "Int64"),
            "size": np.array([0.1, np.nan, 2], np.float32),
            "day": pd.to_datetime([None, None, "2020-01-02"]),
            "embedding": [*np.full((3, 40), 0.5)],
            7: [True, False, pd.NA],
        },
        index=pd.Index(["x", "y", "x"], name="site"),
    )
    data = read_dataset(frame)
    assert labels_of(data, "cat", "dog") == ["cat", "dog", "cat"]
    assert data.sources[0] == str(Path("a.jpg").resolve()) and "embedding" not in data.table.header
    assert [groups_of(data, name)[0] for name in ("group", "kind", "id", "size", "7", "site")] == [
        ["NA", None, "Europe"],
        ["low", "high", None],
        ["9007199254740993", None, "3"],
        ["0.1", None, "2"],
        ["True", "False", None],
        ["x", "y", "x"],
    ]
    assert data.orders["kind"] == ["low", "high"] and data.table.column("day")[0] == ""


def test_arrows_types_read_alike():
    image = [{"bytes": b"a", "path": None}, {"bytes": b"b", "path": "b.jpg"}]
    columns = {"image": image, "label": [["cat"], None], "size": pyarrow.array([0.1, None], "float32")}
    data = read_dataset(pyarrow.table(columns).to_pandas(types_mapper=pd.ArrowDtype))
    assert data.table.columns == [['["cat"]', ""], ["0.1", ""], ["row 0", "b.jpg"]]
    assert contents(data) == [b"a", b"b"]


def test_options_apply_and_rows_keep_their_index():
    frame = pd.DataFrame({"image": [b"a", b"b", b"c"], "label": [1, 0, 1], "age": [5, 50, 70]}, [9, 4, 7])
    data = read_dataset(frame, DataOptions(label_names="cat,dog", where=["age>10"], bins=["age=60"]))
    assert (data.paths, [*data.index], contents(data)) == (["row 4", "row 7"], [4, 7], [b"b", b"c"])
    assert labels_of(data, "cat", "dog") == ["cat", "dog"]
    assert groups_of(data, "age") == [["<60", "60 and up"]]


def test_rows_are_one_image_only_where_name_and_content_agree():
    frame = pd.DataFrame({"image": [b"a", b"b"], "label": [["cat", "dog"], ["dog"]]}).explode("label")
    assert read_dataset(frame).table.column("label") == ['["cat", "dog"]', "dog"]
    named = pd.DataFrame({"image": [{"bytes": content, "path": "1.jpg"} for content in (b"a", b"b")]})
    assert read_dataset(named).paths == ["1.jpg", "1.jpg (2)"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"image": [b"a", None]}, [3, 8]), "row 8: the image is missing"),
        (pd.DataFrame({"image": [b"a", np.zeros(3)]}), "Image.fromarray"),
        (pd.DataFrame({"path": ["a", None]}, [3, 8]), "line 8: the 'path' is blank"),
        (pd.DataFrame({"left": [b"a"], "right": [b"b"]}), "name one with --path-column"),
        (pd.DataFrame({"label": ["a"]}), "no column of image paths"),
        (pd.DataFrame({"path": []}), "found no images"),
        (datasets.DatasetDict(), "one split"),
        (datasets.Dataset.from_dict({"path": ["a"]}).with_transform(dict), "transform"),
        ([1], "not list"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(WorkbenchError, match=message):
        read_dataset(given)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_pillow_image_is_its_file_until_it_is_changed_and_is_turned_once(tmp_path, kind):
    (file := tmp_path / "a").write_bytes(content := sideways(kind))
    upright = decode(content)
    assert upright.size == (40, 48)

    def bytes_of(image):
        return read_source(named_source(image, "")[1])

    with Image.open(file) as closed:
        pass
    loaded, turned, from_bytes = Image.open(file), Image.open(file), Image.open(io.BytesIO(content))
    loaded.load()
    ImageOps.exif_transpose(turned, in_place=True)
    for same in (Image.open(file), closed, loaded, turned, from_bytes, from_bytes):
        assert bytes_of(same) == content
    for copy in (Image.open(file).convert("RGB"), ImageOps.exif_transpose(Image.open(file))):
        assert decode(bytes_of(copy)).tobytes() == upright.tobytes()
    loaded.paste("red", (0, 0, *loaded.size))
    assert decode(bytes_of(loaded)).getpixel((5, 5)) == (255, 0, 0)
    (small := Image.open(file)).thumbnail((12, 12))
    assert decode(bytes_of(small)).size == (10, 12)


def test_a_later_frame_or_a_replaced_file_is_not_taken_for_the_file(tmp_path):
    picture(0).save(file := tmp_path / "a.tiff", save_all=True, append_images=[picture(1)])
    (second := Image.open(file)).seek(1)
    assert decode(read_source(named_source(second, "")[1])).tobytes() == picture(1).tobytes()
    picture(2).save(file := tmp_path / "b.png")
    (held := Image.open(file)).load()
    picture(3).save(file)
    assert decode(read_source(named_source(held, "")[1])).tobytes() == picture(2).tobytes()


def hub_dataset(count=6):
    names = datasets.ClassLabel(names=["cat", "dog"])
    rows = {
        "image": [{"bytes": encoded(picture(n)), "path": None} for n in range(count)],
        "label": [n % 2 for n in range(count)],
        "tags": [[1, 0]] * count,
        "seen": [-1] * count,
    }
    features = {"image": datasets.Image(), "label": names, "tags": datasets.List(names), "seen": names}
    return datasets.Dataset.from_dict(rows, datasets.Features(features))


def test_a_hub_dataset_gives_its_stored_bytes_and_class_names():
    data = read_dataset(hub_dataset().select([3, 0]))
    assert contents(data) == [encoded(picture(3)), encoded(picture(0))]
    assert data.table.columns[:3] == [["dog", "cat"], ['["dog", "cat"]'] * 2, ["", ""]]
    renamed = read_dataset(hub_dataset(2), DataOptions(label_names="kitten,puppy"))
    assert renamed.table.column("label") == ["kitten", "puppy"]


def test_the_hubs_folder_of_shards(tmp_path):
    (tmp_path / "data").mkdir()
    picture(9).save(tmp_path / "teaser.png")
    parts = {"test-00000-of-00001": [0], "train-00000-of-00002": [1, 2], "train-00001-of-00002": [3]}
    for name, rows in parts.items():
        hub_dataset().select(rows).to_parquet(tmp_path / f"data/{name}.parquet")
    data = read_dataset(tmp_path, DataOptions(where=["split=train"]))
    assert contents(data) == [encoded(picture(n)) for n in (1, 2, 3)]
    assert data.table.column("label") == ["dog", "cat", "dog"] and "teaser.png" in data.notes[0]
    (tmp_path / "small").mkdir()
    hub_dataset().to_parquet(tmp_path / "small/train-00000-of-00001.parquet")
    with pytest.raises(WorkbenchError, match="name one folder"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("group_rows", [7, 1000])
def test_parquet_cells_in_any_order(tmp_path, group_rows):
    wanted = [b"%d" % n for n in range(400)]
    parquet.write_table(pyarrow.table({"jpg": wanted}), tmp_path / "a.parquet", row_group_size=group_rows)
    data = read_dataset(tmp_path / "a.parquet")
    for row in [*range(400), *np.random.default_rng(0).permutation(400)]:
        assert read_source(data.sources[row]) == wanted[row]


def test_parquet_cells_may_hold_a_path_and_other_bytes_yield_to_files(tmp_path):
    (tmp_path / "b.jpg").write_bytes(b"file")
    mixed = [{"bytes": b"inside", "path": "b.jpg"}, {"bytes": None, "path": "b.jpg"}]
    assert contents(read(tmp_path, parquet_bytes({"image": mixed}), "a.parquet")) == [b"inside", b"file"]
    assert contents(read(tmp_path, parquet_bytes({"path": ["b.jpg"], "md5": [b"x"]}), "a.parquet")) == [
        b"file"
    ]
    assert contents(read(tmp_path, parquet_bytes({"image_id": [7], "pic": [b"x"]}), "a.parquet")) == [b"x"]


def test_damaged_parquet_is_named(tmp_path):
    with pytest.raises(WorkbenchError, match=r"a\.parquet: not a readable Parquet"):
        read(tmp_path, parquet_bytes({"image": [b"x"]})[:-9], "a.parquet")
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["cat"]}}}}
    table = pyarrow.table({"image": [b"x"], "label": [4]}, metadata={"huggingface": json.dumps(features)})
    parquet.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(WorkbenchError, match="4 has no name"):
        read_dataset(tmp_path / "a.parquet")


def test_a_second_run_reads_no_picture_unless_the_file_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_SETTLED_NS", -(10**9))
    hub_dataset().to_parquet(file := tmp_path / "a.parquet")
    first, _ = identify(read_dataset(file).sources, silent)
    with monkeypatch.context() as patch:
        for name in ("audits.data.arrow.cell_batches", "audits.images.sources.read_cell"):
            patch.setattr(name, lambda *_: pytest.fail("a picture was read"))
        assert (identify(read_dataset(file).sources, silent)[0] == first).all()
    hub_dataset().select([1, 0]).to_parquet(file)
    assert (identify(read_dataset(file).sources, silent)[0] == first[[1, 0]]).all()
