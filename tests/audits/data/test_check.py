import json
import shutil

import pytest
from PIL import Image

from tests.images import write_data


@pytest.fixture
def pack(tmp_path):
    (tmp_path / "pack.csv").write_text("class,descriptor\ncat,fur\ndog,a snout\n")
    return tmp_path / "pack.csv"


def test_clean_data_passes(cli, tmp_path, pack):
    data = write_data(tmp_path, [("cat", "north"), ("dog", "south")] * 30)
    assert (
        cli("check", data, "--pack", pack, "--by", "group").out == "60 images, 2 labels: no problem found.\n"
    )


def test_every_problem_is_found_at_once_without_a_model(cli, tmp_path, pack, cold_cache):
    data = write_data(tmp_path, [("cat", "north")] * 36 + [("Cat", "south"), ("dogs", "south")])
    images = tmp_path / "images"
    (images / "0.png").write_bytes((images / "0.png").read_bytes()[:200])
    (images / "1.png").unlink()
    shutil.copy(images / "2.png", images / "36.png")
    Image.open(images / "3.png").resize((96, 80)).save(images / "37.png", "JPEG", quality=92)
    for _ in ("cold", "warm"):
        found = json.loads(cli("check", data, "--pack", pack, "--by", "group", "--json", code=1).out)
        assert [item["path"] for item in found["unreadable"]] == ["images/0.png", "images/1.png"]
        assert [(own["paths"], own["conflicting"], own["exact"]) for own in found["duplicates"]] == [
            (["images/3.png", "images/37.png"], True, False),
            (["images/2.png", "images/36.png"], False, True),
        ]
    assert [(own["label"], own["near_matches"]) for own in found["unknown_labels"]] == [("dogs", ["dog"])]
    assert [(row["name"], row["n"]) for row in found["thin"]] == [("south", 2), ("dogs", 1)]
    assert found["classes_without_images"] == ["dog"] and not (cold_cache / "images").exists()
    assert "images/3.png (cat) and images/37.png (dogs)" in cli("check", data, code=1).out


def test_data_that_cannot_be_audited_is_never_usable(cli, tmp_path, pack):
    write_data(tmp_path, [("cat", "north")])
    (tmp_path / "bare.csv").write_text("path,site\nimages/0.png,x\n")
    assert "0 labels: needs mending" in cli("check", tmp_path / "bare.csv", "--pack", pack, code=1).out
    (tmp_path / "lost.csv").write_text("path,label\n0.png,cat\n")
    assert "--image-root" in cli("check", tmp_path / "lost.csv", code=1).err
