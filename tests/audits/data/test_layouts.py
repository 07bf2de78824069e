import pytest

from audits.data import read_dataset
from audits.images.sources import read_source
from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError
from tests.audits.data.helpers import groups_of, labels_of, read, touch, write_shard


def found(tmp_path, paths, **options):
    data = read(tmp_path, "path\n" + "\n".join(paths), **options)
    return [source.removeprefix(f"{tmp_path}/") for source in data.sources]


def test_a_servers_paths_are_found_by_their_ends(tmp_path):
    touch(tmp_path, "root/a.jpg", "root/b.jpg", "root/cats/c d.jpg", "root/e.jpg", "root/dogs/f.jpg")
    paths = [
        *("/data/upload/1/a.jpg", "/data/upload/1/0a1b2c3d-b.jpg", "/data/local-files/?d=cats/c%20d.jpg"),
        *("s3://bucket/e.jpg?sig=1", "/srv/cats/f.jpg"),
    ]
    expected = ["root/a.jpg", "root/b.jpg", "root/cats/c d.jpg", "root/e.jpg", "/srv/cats/f.jpg"]
    assert found(tmp_path, paths, image_root=tmp_path / "root") == expected
    with pytest.raises(WorkbenchError, match="both lead to"):
        found(tmp_path, ["/upload/1/a.jpg", "/upload/2/a.jpg"], image_root=tmp_path / "root")


def test_paths_without_a_suffix(tmp_path):
    touch(tmp_path, "pie/1.JPEG", "pie/1.xml", "v1.2.png", "bare", "two.jpg", "two.png")
    assert found(tmp_path, ["pie/1", "v1.2", "bare", "gone"]) == ["pie/1.JPEG", "v1.2.png", "bare", "gone"]
    with pytest.raises(WorkbenchError, match=r"'two' could be two\.jpg and two\.png"):
        found(tmp_path, ["two"])


@pytest.mark.parametrize(
    ("paths", "labels", "splits"),
    [
        (["eval/cat/1.jpg", "train/dog/1.jpg"], ["cat", "dog"], ["eval", "train"]),
        (["data/test/cat/1.jpg", "data/train/dog/1.jpg"], ["cat", "dog"], ["test", "train"]),
        (["data/cat/1.jpg", "data/dog/1.jpg"], ["cat", "dog"], ["", ""]),
        (["test/1.jpg", "train/dog/1.jpg"], ["", "dog"], ["test", "train"]),
        (["data/1.jpg", "data/2.jpg"], ["", ""], ["", ""]),
        (["car/1.jpg", "train/1.jpg"], ["car", "train"], ["", ""]),
        (["val/car/1.jpg", "val/train/1.jpg"], ["car", "train"], ["val", "val"]),
    ],
)
def test_splits_and_containers_are_no_labels(tmp_path, paths, labels, splits):
    touch(tmp_path, *paths)
    table = read_dataset(tmp_path).table
    assert (table.column("label"), table.optional_column("split")) == (labels, splits)


def test_a_metadata_file_for_each_split(tmp_path):
    touch(tmp_path, "train/1.jpg", "test/1.jpg")
    (tmp_path / "train/metadata.csv").write_text("file_name,label\n1.jpg,cat\n")
    data = read_dataset(tmp_path)
    assert (data.paths, data.sources) == (["train/1.jpg"], [f"{tmp_path}/train/1.jpg"])
    assert data.notes == ["Passed over 1 file in folders without a metadata file: test/1.jpg."]
    (tmp_path / "test/metadata.jsonl").write_text('{"file_name": "1.jpg", "label": "dog", "site": "x"}')
    data = read_dataset(tmp_path)
    assert labels_of(data, "cat", "dog") == ["dog", "cat"]
    assert groups_of(data, "split", "site")[:2] == [["test", "train"], ["x", None]]


def test_a_key_in_a_shard_is_one_image(tmp_path):
    write_shard(tmp_path / "0.tar", {"k.seg.png": b"mask", "k.jpg": b"photo", "k.pth": b"x", "k.cls": b"0"})
    data = read_dataset(tmp_path)
    assert [*map(read_source, data.sources)] == [b"photo"]
    assert "2 files beside the image of the same key" in data.notes[0]
    write_shard(tmp_path / "0.tar", {"k.png": b"mask", "k.jpg": b"photo", "k.cls": b"0"})
    with pytest.raises(WorkbenchError, match="--where part=jpg"):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, DataOptions(where=["part=jpg"])).paths == ["0.tar/k.jpg"]
