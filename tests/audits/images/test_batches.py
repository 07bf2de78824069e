"""Every way of feeding the model gives it the same pictures. Each runs on a CPU too."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from threading import get_ident

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from audits.images import accelerated, batches, parquet, workers
from audits.images.batches import Loader
from audits.images.decode import is_plain_jpeg
from audits.images.sources import Digests, InMemory
from audits.models.devices import Runtime, cores
from audits.models.fallbacks import FallbackWarning
from audits.models.preprocessing import Preprocessing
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
    return Loader(Digests(files), PREPROCESS, Runtime(*runtime))


def gathered(made):
    pixels, phashes, failures = {}, {}, {}
    for batch in made:
        pixels |= dict(zip(batch.rows.tolist(), torch.as_tensor(batch.pixels).cpu().numpy().astype(int)))
        phashes |= dict(zip(batch.rows.tolist(), batch.phashes))
        failures |= batch.failures
    return pixels, phashes, failures


def assert_alike(made, files, mean_difference, bits=0):
    pixels, phashes, failures = gathered(made)
    wanted, wanted_phashes, wanted_failures = gathered(
        loader(files, "cpu", "fp32").batches(np.arange(len(files)))
    )
    assert (failures, pixels.keys()) == (wanted_failures, wanted.keys())
    assert len(failures) == 4
    assert max(np.abs(pixels[row] - wanted[row]).mean() for row in wanted) <= mean_difference
    assert max(np.bitwise_count(phashes[row] ^ wanted_phashes[row]).max() for row in wanted) <= bits


def test_the_quick_resize(files):
    assert_alike(loader(files, "cpu", "bf16").batches(np.arange(len(files))), files, 0.05)


@pytest.fixture
def processes(monkeypatch):
    """The worker processes that were started, for however few images."""
    started, start = [], workers._start
    monkeypatch.setattr(workers, "_start", lambda: started.append(start()) or started[-1])
    monkeypatch.setattr(batches, "_FEWEST_FOR_PROCESSES", 0)
    monkeypatch.setattr(batches, "_GPU_BATCH", 3)
    return started


def test_worker_processes_serve_any_thread_and_end_with_the_work(files, processes, recwarn):
    with Image.open(files[0]) as first:
        sources = [*files[:-2], InMemory("view", memoryview(Path(files[-2]).read_bytes())), files[-1]]
        sources[0] = InMemory("picture", first.copy())
    with ThreadPoolExecutor(1) as app:
        made = app.submit(list, loader(sources, "cuda", "fp32").batches(np.arange(len(files)))).result()
    assert_alike(made, files, 0)
    assert processes and all(process.poll() is not None for process in processes)
    assert not recwarn


@pytest.mark.gpu
def test_batches_from_processes_are_pinned(files, processes):
    device = f"cuda:{torch.cuda.device_count() - 1}"
    assert [*loader(files, device, "fp16").batches(np.arange(6))][-1].pixels.is_pinned()


def test_memory_is_pinned_on_the_ranks_own_device(monkeypatch):
    entered = []
    monkeypatch.setattr(torch.cuda, "device", lambda device: nullcontext(entered.append(device)))
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda _: entered[:])
    assert accelerated.pinned(np.zeros(3, np.uint8), "cuda:3") == ["cuda:3"]


def test_ranks_share_the_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(48), raising=False)
    alone = cores()
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "8")
    assert (alone, cores()) == (16, 6)


def test_threads_take_over_from_a_dead_worker(files, processes):
    def killing(made):
        for number, batch in enumerate(made):
            if number == 1:
                processes[0].kill()
            yield batch

    with pytest.warns(FallbackWarning, match="threads take over") as caught:
        assert_alike(killing(loader(files, "cuda", "fp32").batches(np.arange(len(files)))), files, 0)
    assert len(caught) == 1


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_devices_decoder(files, device):
    first, second = loader(files, device, "fp16", "mixed").batches(np.arange(len(files)))
    assert isinstance(second.pixels, torch.Tensor) and set() < set(second.rows) < set(range(12))
    assert_alike([first, second], files, 1.5, bits=4)


def test_a_colour_profile_keeps_a_jpeg_from_the_device():
    image = picture(0, (150, 120))
    assert is_plain_jpeg(encoded(image, "JPEG"), PREPROCESS)
    assert not is_plain_jpeg(encoded(image, "JPEG", icc_profile=b"any"), PREPROCESS)


def test_what_a_site_prints_at_start_up_is_no_answer(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Using proxy', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    with workers.in_processes(str, 1) as ask:
        assert [ask(1), ask(2)] == ["1", "2"]


def test_parquet_is_read_forwards_however_many_threads_decode(tmp_path, monkeypatch):
    path, read, rows = str(tmp_path / "a.parquet"), parquet._Cursor.read, []
    pd.DataFrame({"image": [encoded(picture(seed)) for seed in range(200)]}).to_parquet(path)
    monkeypatch.setattr(batches, "cores", lambda: 16)
    monkeypatch.setattr(
        parquet._Cursor, "read", lambda self, row: rows.append((row, get_ident())) or read(self, row)
    )
    digests = Digests([parquet.ParquetCell(path, "image", row) for row in range(200)])
    loaded = Loader(digests, Preprocessing(32, 32), Runtime("cpu", "fp32")).batches(np.arange(0, 200, 3))
    assert sum(len(batch.rows) for batch in loaded) == 67
    assert rows == [(row, get_ident()) for row in range(0, 200, 3)]
