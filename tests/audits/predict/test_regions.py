import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import workbench
from audits.data import read_dataset
from audits.images import crops as windows
from audits.predict.regions import elect
from audits.scoring.matrix import Winners
from descriptor_store.pack import Pack, PackClass, Variant

PACK = Pack(tuple(map(PackClass, ["hen", "fox", "yak"])))


def noise(path, size=(120, 80), **options):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8)
    Image.fromarray(pixels).resize(size).save(path, **options)
    return path


@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_windows_are_few_and_reach_every_edge(width, height):
    boxes = np.array(windows.windows_of(width, height))
    assert len(boxes) <= 132
    assert (boxes[:, 2:] > boxes[:, :2]).all()
    assert [*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)] == [0, 0, width, height]


def test_a_class_needs_ground_and_background_gets_none():
    boxes = windows.windows_of(600, 600)
    classes = np.array([[0, 1, 2] if box.left + box.right <= 600 else [1, 0, 2] for box in boxes])
    scores = np.tile(np.float32([0.3, 0.2, 0.2]), (len(boxes), 1))
    classes[18], scores[18, 0] = [2, 0, 1], 0.4  # One small window is sure of a third class.
    winners = Winners(classes, classes, scores)
    finds = elect(boxes, winners, np.zeros(len(boxes)), 100)
    assert [(find.row, find.region.left < 200) for find in finds] == [(0, True), (1, False)]
    assert [find.row for find in elect(boxes, winners, np.where(classes[:, 0] == 1, 0.4, 0), 100)] == [0]


def test_a_rerun_needs_no_model_and_an_edited_image_is_seen(made_up, tmp_path):
    image = noise(tmp_path / "a.png")
    first = workbench.classify(PACK, [image, image], multi=True, model=made_up)
    made_up.prompts, made_up.image_batches = [], []
    assert workbench.classify(PACK, [image, image], multi=True, model=made_up) == first
    assert made_up.prompts == made_up.image_batches == []
    [smaller] = workbench.classify(PACK, noise(image, (9, 7)), multi=True, model=made_up)
    assert {found.region for found in smaller.objects} == {(0, 0, 9, 7)}


def test_regions_are_those_of_the_upright_image(tiny_model, tmp_path):
    upright, exif = noise(tmp_path / "upright.png", (300, 60)), Image.Exif()
    exif[0x0112] = 6
    Image.open(upright).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    plain, turned = workbench.classify(PACK, [upright, tmp_path / "turned.png"], multi=True, model=tiny_model)
    assert [(o.label, o.region) for o in turned.objects] == [(o.label, o.region) for o in plain.objects]


def test_the_command_prints_regions_and_names_bad_files(cli, tiny_model, tmp_path):
    (tmp_path / "pack.csv").write_text("class,descriptor\nhen,a comb\nfox,a tail\n")
    (tmp_path / "bad.png").write_text("no image")
    command = ("classify", tmp_path / "pack.csv", tmp_path / "bad.png", noise(tmp_path / "a.png"))
    command += ("--model", tiny_model)
    bad, good = json.loads(cli(*command, "--multi", "--json").out)
    assert (bad["objects"], bad["label"]) == ([], None)
    run = cli(*command, "--multi")
    assert "bad.png: not an image" in run.err
    assert [line.split("\t")[1::2] for line in run.out.splitlines()] == [
        [found["label"], ",".join(map(str, found["region"].values()))] for found in good.pop("objects")
    ]
    assert json.loads(cli(*command, "--json").out)[1] == good
    assert "--top" in cli(*command, "--multi", "--top", 2, code=2).err


@pytest.mark.parametrize("offset", [0, -0.5])
def test_two_real_photos_are_found_where_they_are(shared_data, tmp_path, offset):
    data = read_dataset(shared_data / "attire/manifest.csv")
    canvas, cells = Image.new("RGB", (640, 480), "silver"), {"diving": (10, 20), "racing": (330, 210)}
    for label, corner in cells.items():
        photo = Image.open(data.sources[data.table.column("label").index(label)])
        canvas.paste(ImageOps.fit(photo, (300, 250)), corner)
    canvas.save(tmp_path / "two.png")
    pack = workbench.load_pack(shared_data / "attire/narrow.csv")
    shifted = [PackClass(c.name, (Variant(None, c.variants[0].descriptors, offset),)) for c in pack.classes]
    [prediction] = workbench.classify(replace(pack, classes=tuple(shifted)), tmp_path / "two.png", multi=True)
    assert {found.label for found in prediction.objects} == set(cells)
    for found in prediction.objects:
        (left, top), box = cells[found.label], found.region
        assert left < (box.left + box.right) / 2 < left + 300
        assert top < (box.top + box.bottom) / 2 < top + 250
