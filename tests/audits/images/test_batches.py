"""Every way of feeding the model gives it the same pictures. Each runs on a CPU too."""

import numpy as np
import pytest
import torch

from audits.images import accelerated
from audits.images.batches import Loader
from audits.images.decode import is_plain_jpeg
from audits.images.sources import identify
from audits.models.devices import Runtime
from audits.models.preprocessing import Preprocessing
from descriptor_store.common.progress import silent
from tests.audits.images.test_decode import tagged
from tests.images import encoded, picture

PREPROCESS = Preprocessing(64, 64)


@pytest.fixture
def files(tmp_path):
    """Plain JPEGs, and then four each of every kind that only Pillow gets right."""
    contents = [encoded(picture(seed, (150 + seed, 120)), "JPEG", quality=95) for seed in range(12)]
    for seed in range(12, 16):
        image = picture(seed, (150, 120))
        contents += [
            encoded(image, "JPEG", exif=tagged(6)),
            encoded(image.convert("CMYK"), "JPEG"),
            encoded(image, "JPEG")[:2000],
            encoded(image),
            encoded(image.resize((1, 3000)), "JPEG"),
        ]
    for number, content in enumerate(contents):
        (tmp_path / f"{number}.jpg").write_bytes(content)
    return [str(tmp_path / f"{number}.jpg") for number in range(len(contents))]


def loader(files, *runtime):
    return Loader(files, identify(files, silent)[0], PREPROCESS, Runtime(*runtime))


def gathered(batches):
    pixels, phashes, failures = {}, {}, {}
    for batch in batches:
        pixels |= dict(zip(batch.rows.tolist(), torch.as_tensor(batch.pixels).cpu().numpy().astype(int)))
        phashes |= dict(zip(batch.rows.tolist(), batch.phashes))
        failures |= batch.failures
    return pixels, phashes, failures


def assert_alike(batches, files, mean_difference, bits=0):
    pixels, phashes, failures = gathered(batches)
    wanted, wanted_phashes, wanted_failures = gathered(
        loader(files, "cpu", "fp32").batches(np.arange(len(files)))
    )
    assert (failures, pixels.keys()) == (wanted_failures, wanted.keys())
    assert len(failures) == 4
    assert max(np.abs(pixels[row] - wanted[row]).mean() for row in wanted) <= mean_difference
    assert max(np.bitwise_count(phashes[row] ^ wanted_phashes[row]).max() for row in wanted) <= bits


def test_the_quick_resize(files):
    assert_alike(loader(files, "cpu", "bf16").batches(np.arange(len(files))), files, 0.05)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_worker_processes(files, device):
    assert_alike(loader(files, device, "fp32").in_processes(np.arange(len(files)), 3), files, 0)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_devices_decoder(files, device):
    first, second = loader(files, device, "fp16", "mixed").batches(np.arange(len(files)))
    assert isinstance(second.pixels, torch.Tensor) and set() < set(second.rows) < set(range(12))
    assert_alike([first, second], files, 1.5, bits=4)


def test_pillow_takes_over_when_the_devices_decoder_fails(files, monkeypatch):
    def fail(*_):
        raise RuntimeError

    monkeypatch.setattr(accelerated, "decode_jpegs", fail)
    assert_alike(loader(files, "cpu", "fp32", "mixed").batches(np.arange(len(files))), files, 0)


def test_a_colour_profile_keeps_a_jpeg_from_the_device():
    image = picture(0, (150, 120))
    assert is_plain_jpeg(encoded(image, "JPEG"), PREPROCESS)
    assert not is_plain_jpeg(encoded(image, "JPEG", icc_profile=b"any"), PREPROCESS)
