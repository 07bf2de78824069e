import shutil
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from audits.cache import ShardTable
from audits.embedding.images import ImageEmbedder, embed_images
from audits.images import accelerated, batches, sources
from audits.images.sources import Digests
from audits.models.devices import Runtime
from audits.models.fallbacks import FallbackWarning
from descriptor_store.common.progress import silent
from tests.images import picture

pytestmark = pytest.mark.usefixtures("cold_cache")
CPU, MIXED = Runtime("cpu", "fp32"), Runtime("cpu", "fp32", "mixed")


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_SETTLED_NS", -(10**9))
    for number in range(70):
        picture(number, (64, 48)).save(tmp_path / f"{number}.jpg")
    return [str(tmp_path / f"{number}.jpg") for number in range(70)]


def calls(monkeypatch, module, name):
    """The first argument of each call of a function."""
    made, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda first, *rest: made.append(first) or function(first, *rest))
    return made


def test_a_new_file_is_read_once_and_then_never(paths, made_up, monkeypatch):
    read = calls(monkeypatch, sources, "read_bytes")
    for _ in range(2):
        embed_images(paths, made_up, CPU, silent)
    assert sorted(read) == sorted(paths)


def test_cached_content_under_a_new_name_is_not_decoded(paths, made_up, monkeypatch):
    first = embed_images(paths[:5], made_up, CPU, silent)
    decoded = calls(monkeypatch, batches, "decode")
    second = embed_images([shutil.copy(path, f"{path}.copy") for path in paths[:6]], made_up, CPU, silent)
    assert (second.newly_embedded, len(decoded)) == (1, 1)
    np.testing.assert_array_equal(second.vectors[:5], first.vectors)


def test_copies_that_workers_miss_are_embedded_once(paths, made_up, monkeypatch):
    monkeypatch.setattr(batches._Decoder, "_may_skip", lambda *_: False)
    images = embed_images([paths[0], *paths, paths[1]], made_up, CPU, silent)
    assert images.newly_embedded == sum(made_up.image_batches) == 70
    np.testing.assert_array_equal(images.vectors[[0, -1]], images.vectors[[1, 2]])


def test_a_file_that_is_swapped_during_a_run_and_back_poisons_nothing(paths, made_up, tmp_path):
    link = tmp_path / "link.jpg"

    def point_to(path):
        link.unlink(missing_ok=True)
        link.symlink_to(path)

    point_to(paths[0])
    embedder = ImageEmbedder(Digests([str(link)]), made_up, CPU)
    point_to(paths[1])
    embedder.embed(np.arange(1), silent)
    point_to(paths[0])
    later = embed_images([str(link), *paths[:2]], made_up, CPU, silent).vectors
    np.testing.assert_array_equal(later[[0, 2]], [later[1], embedder.images().vectors[0]])
    assert (later[1] != later[2]).any()


def test_a_file_that_changes_after_it_was_hashed_fails(paths, made_up):
    digests = Digests(paths[:1])
    digests.read_unknown(silent)
    shutil.copy(paths[1], paths[0])
    embedder = ImageEmbedder(digests, made_up, CPU)
    embedder.embed(np.arange(1), silent)
    assert "changed" in embedder.images().failures[0] and not made_up.image_batches


def test_a_collection_grows_by_parts(paths, made_up):
    Path(paths[3]).write_text("no picture")
    embedder, told = ImageEmbedder(Digests([*paths, paths[9]]), made_up, CPU), []
    embedder.embed(np.array([9, 3, 5]), silent)
    assert np.flatnonzero(embedder.is_done).tolist() == [3, 5, 9]
    embedder.embed(np.arange(71)[::-1], lambda _, *counts: told.append(counts))
    grown, whole = embedder.images(), embed_images([*paths, paths[9]], made_up, CPU, silent)
    assert (grown.newly_embedded, [*grown.failures], told[0], told[-1]) == (69, [3], (3, 71), (71, 71))
    np.testing.assert_array_equal(grown.vectors, whole.vectors)


def test_the_tower_waits_for_no_write_and_an_error_loses_no_batch(paths, made_up, monkeypatch):
    encode, put, has_failed = made_up.encode_images, ShardTable.put, threading.Event()

    def encode_64(pixels, runtime):
        if sum(made_up.image_batches) == 64 and not has_failed.is_set():
            has_failed.set()
            raise MemoryError
        return encode(pixels, runtime)

    def late_put(*arguments):
        assert has_failed.wait(30)
        put(*arguments)

    monkeypatch.setattr(made_up, "encode_images", encode_64)
    monkeypatch.setattr(ShardTable, "put", late_put)
    with pytest.raises(MemoryError):
        embed_images(paths, made_up, CPU, silent)
    assert embed_images(paths, made_up, CPU, silent).newly_embedded == 6


def test_images_are_decoded_while_the_model_loads(paths, made_up, monkeypatch):
    decoded, encode = calls(monkeypatch, batches, "decode"), made_up.encode_images

    def load_slowly(pixels, runtime):
        deadline = time.monotonic() + 30
        while len(decoded) < len(paths):
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return encode(pixels, runtime)

    monkeypatch.setattr(made_up, "encode_images", load_slowly)
    embed_images(paths, made_up, CPU, silent)
    assert made_up.image_batches == [1, 31, 32, 6]


def test_only_what_the_device_decoded_is_kept_from_pillows_runs(paths, made_up, monkeypatch):
    on_device = calls(monkeypatch, accelerated, "decode_jpegs")
    monkeypatch.setattr(made_up, "_of_image", lambda _: np.eye(8)[0])
    counts = [embed_images(paths, made_up, runtime, silent).newly_embedded for runtime in (MIXED, MIXED, CPU)]
    assert counts == [70, 0, sum(map(len, on_device))] and 0 < counts[2] < 70


@pytest.mark.parametrize("fault", ["removed", "raises", "garbles"])
def test_pillow_takes_over_from_the_devices_decoder(paths, made_up, monkeypatch, fault):
    def fail(*_, **__):
        raise RuntimeError("nvjpegCreateEx failed: 6")

    if fault == "removed":
        monkeypatch.delattr("torchvision.io.decode_jpeg")
        monkeypatch.setitem(sys.modules, "torchcodec.decoders", None)
    elif fault == "garbles":
        black = torch.zeros((3, 48, 64), dtype=torch.uint8)
        monkeypatch.setattr("torchvision.io.decode_jpeg", lambda files, **_: [black] * len(files))
    else:
        monkeypatch.setattr("torchvision.io.decode_jpeg", fail)
    with pytest.warns(FallbackWarning, match="Pillow decodes the rest") as caught:
        assert embed_images(paths, made_up, MIXED, silent).newly_embedded == 70
    assert len(caught) == 1
    assert [embed_images(paths, made_up, runtime, silent).newly_embedded for runtime in (MIXED, CPU)] == [
        0,
        0,
    ]
