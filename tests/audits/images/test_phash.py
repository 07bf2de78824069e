"""Dev images are recognised after being saved anew, whichever model made the record or reads it."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from audits.data import read_dataset
from audits.engine import Engine
from audits.holdout.collector import Collector
from audits.holdout.split import dev_mask, dev_record, guiding_mask
from audits.images.copies import digest_words
from audits.images.decode import fit
from audits.images.phash import phashes_of
from audits.models.preprocessing import Preprocessing
from descriptor_store.pack import SplitRule
from tests.images import picture, write_data
from tests.synthetic import MadeUpModel

MODES = ["shortest", "squash"]


def format_1_phash(image, resize_mode):
    """The hash that format 1 took from a model's input."""
    pixels = fit(image, Preprocessing(resize_mode=resize_mode))
    small = Image.fromarray(pixels).convert("L").resize((32, 32), Image.Resampling.BOX)
    cosines = np.cos(np.outer(np.arange(8), np.arange(32) + 0.5) * np.pi / 32)
    frequencies = (cosines @ np.asarray(small, np.float64) @ cosines.T).ravel().round(3)
    return int.from_bytes(np.packbits(frequencies > np.sort(frequencies)[31]).tobytes())


def photo(seed):
    """A wide picture with detail at each of the hash's frequencies."""
    coarse = np.random.default_rng(seed).integers(0, 256, (10, 16, 3), np.uint8)
    return Image.fromarray(coarse).resize((400, 250), Image.Resampling.BICUBIC)


@pytest.fixture
def models():
    made = {mode: MadeUpModel() for mode in MODES}
    made["squash"].preprocessing = Preprocessing(48, 48, "squash", "bilinear")
    return made


@pytest.fixture
def data(tmp_path):
    manifest = write_data(tmp_path, [("cat", "")] * 30)
    for number in range(30):
        photo(number).save(tmp_path / f"images/{number}.png", compress_level=1)
    return manifest


def collect(data, model, **options):
    return Collector(Engine(model, device="cpu", **options), read_dataset(data)).whole()


def test_hashes_are_the_same_under_every_model_and_precision(data, models):
    wanted = [phashes_of(photo(number)) for number in range(30)]
    for collection in (collect(data, models["shortest"]), collect(data, models["squash"], precision="bf16")):
        images = collection.images
        assert list(zip(images.phashes.tolist(), images.whole_phashes.tolist())) == wanted


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize(("made_under", "read_under"), [MODES, MODES[::-1]])
def test_a_record_knows_resaved_images_under_another_model(data, models, made_under, read_under, is_format_1):
    collection = collect(data, models[made_under])
    dev = dev_mask(collection, SplitRule())
    record = dev_record(collection, SplitRule(), dev, "label")
    if is_format_1:
        rows = np.flatnonzero(dev)[np.argsort(digest_words(collection.images.digests[dev]))]
        stored = np.array([format_1_phash(photo(row), made_under) for row in rows], ">u8")
        record = replace(record, phashes=stored.tobytes())
    for number in range(30):
        photo(number).resize((320, 200)).save(data.parent / f"images/{number}.png", "JPEG", quality=90)
    assert 0 < dev.sum() < 30
    assert (guiding_mask(collect(data, models[read_under]), [record]) == dev).all()


def test_a_flat_picture_keeps_the_very_hashes_of_format_1():
    for seed in range(10):
        sea = Image.blend(Image.new("RGB", (90, 64), "navy"), picture(seed, (90, 64)), 0.01)
        assert phashes_of(sea) == tuple(format_1_phash(sea, mode) for mode in MODES)
