import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench
from audits.cache import ShardTable, clear_cache, keys_of
from audits.engine import Engine
from audits.images import sources
from tests.images import picture, write_data
from tests.models import save_model

pytestmark = pytest.mark.usefixtures("cold_cache")


def files(folder, count):
    write_data(folder, [("cat", "")] * count)
    return [str(folder / f"images/{number}.png") for number in range(count)]


def keys(numbers):
    return keys_of(str(number).encode() for number in numbers)


def test_writers_that_merge_at_once_lose_nothing(tmp_path):
    def fill(start):
        table = ShardTable(tmp_path / "table", np.int64)
        for number in range(start, 400, 4):
            table.put(keys([number]), np.array([number]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(4)))
    asked = [399, 5, 5, 777, *range(400)]
    values, found = ShardTable(tmp_path / "table", np.int64).get(keys(asked))
    assert found.tolist() == [number < 400 for number in asked]
    assert values[found].tolist() == [number for number in asked if number < 400]
    assert len(list((tmp_path / "table").iterdir())) < 60


def test_an_interrupted_run_resumes(tmp_path, made_up):
    def interrupt(task, done, total):
        if task == "Embedding images" and done >= 64:
            raise KeyboardInterrupt

    paths = files(tmp_path, 100)
    with pytest.raises(KeyboardInterrupt):
        Engine(made_up, device="cpu", progress=interrupt).embed_images(paths)
    assert Engine(made_up, device="cpu").embed_images(paths).newly_embedded == 36
    assert sum(made_up.image_batches) == 100


@pytest.mark.parametrize("damage", ["flip", "cut", "empty", "zeros"])
@pytest.mark.parametrize("section", ["images", "prompts"])
def test_a_damaged_shard_is_recomputed(tmp_path, cold_cache, tiny_model, section, damage):
    def embed():
        engine = Engine(tiny_model)
        return engine.embed_images(paths).vectors, engine.embed_prompts(["hen", "cat"])

    paths = files(tmp_path, 3)
    wanted = embed()
    [shard] = (cold_cache / section).glob("*/*.shard")
    data = shard.read_bytes()
    flipped = data[:-20] + bytes([data[-20] ^ 64]) + data[-19:]
    shard.write_bytes({"flip": flipped, "cut": data[:-1], "empty": b"", "zeros": bytes(len(data))}[damage])
    for found, expected in zip(embed(), wanted):
        np.testing.assert_array_equal(found, expected)


def test_unchanged_files_are_not_read_but_a_changed_one_is_noticed(tmp_path, engine, monkeypatch):
    monkeypatch.setattr(sources, "_SETTLED_NS", 0)
    paths = [str(tmp_path / f"{number}.bmp") for number in range(3)]
    for number, path in enumerate(paths):
        picture(number).save(path)
    time.sleep(0.02)
    first = engine.embed_images(paths).vectors
    status = os.stat(paths[1])  # noqa: PTH116
    picture(0).save(paths[1])  # The same size, and below the same time.
    os.utime(paths[1], ns=(status.st_atime_ns, status.st_mtime_ns))
    read, read_bytes = [], sources.read_bytes
    monkeypatch.setattr(sources, "read_bytes", lambda path, most: read.append(path) or read_bytes(path, most))
    np.testing.assert_array_equal(engine.embed_images(paths).vectors, first[[0, 0, 2]])
    assert read == [paths[1]]


def test_copies_and_moved_files_are_embedded_once(tmp_path, made_up):
    engine = Engine(made_up, device="cpu")
    [path] = files(tmp_path, 1)
    broken = tmp_path / "broken.png"
    broken.write_text("no picture")
    images = engine.embed_images(
        [path, str(broken), str(shutil.copy(path, tmp_path / "copy.txt")), str(broken)]
    )
    assert list(images.failures) == [1, 3]
    np.testing.assert_array_equal(images.vectors[0], images.vectors[2])
    engine.embed_images([str(shutil.move(path, tmp_path / "moved"))])
    assert made_up.image_batches == [1]


def test_other_weights_settings_or_precision_get_their_own_embeddings(tmp_path):
    paths, folder = files(tmp_path, 2), tmp_path / "model"

    def fresh(**options):
        return Engine(str(folder), device="cpu", **options).embed_images(paths).newly_embedded

    save_model(folder)
    assert [fresh(), fresh(), fresh(precision="bf16")] == [2, 0, 2]
    save_model(folder, seed=1)
    assert fresh() == 2
    save_model(folder, seed=1, preprocess={"resize_mode": "squash"})
    assert fresh() == 2
    save_model(folder)
    assert fresh() == 0


def test_only_changed_prompts_are_encoded(tmp_path, made_up):
    data, pack = write_data(tmp_path, [("cat", ""), ("dog", "")]), tmp_path / "pack.csv"
    pack.write_text("class,descriptor\ncat,fur\ncat,whiskers\ndog,a snout\n")
    workbench.audit(data, pack, model=made_up, controls=0)
    made_up.prompts.clear()
    pack.write_text("class,descriptor\ncat,fur\ncat,long whiskers\ndog,a snout\n")
    workbench.audit(data, pack, model=made_up, controls=0)
    assert made_up.prompts == ["cat, which has long whiskers"]


def test_a_cached_audit_imports_no_model_code(tmp_path, tiny_model):
    data, pack = write_data(tmp_path, [("cat", ""), ("dog", ""), ("dog", "")]), tmp_path / "pack.csv"
    (tmp_path / "images/2.png").write_text("no picture")
    pack.write_text("class,descriptor\ncat,fur\ndog,a snout\n")
    wanted = workbench.audit(data, pack, model=tiny_model, device="cpu").overall.correct_after
    script = (
        "import sys, workbench; sys.modules.update(torch=None);"
        "print(workbench.audit(*sys.argv[1:3], model=sys.argv[3], device='cpu').overall.correct_after)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, data, pack, tiny_model], capture_output=True, text=True
    )
    assert run.stdout == f"{wanted}\n", run.stderr


def embed_command(data, model):
    return [sys.executable, "-m", "workbench", "embed", str(data), "--model", model, "--device", "cpu"]


def test_a_full_disk_keeps_the_finished_batches(tmp_path, tiny_model, cold_cache):
    data = write_data(tmp_path, [("cat", "")] * 560)
    shard_of_64 = 64 * (16 + 24 * 2 + 16)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (shard_of_64 - 1,) * 2)

    run = subprocess.run(embed_command(data, tiny_model), capture_output=True, text=True, preexec_fn=limit)
    assert run.returncode == 1
    assert "make room" in run.stderr and "Traceback" not in run.stderr
    assert not list(cold_cache.glob("images/*/*.partial"))
    assert workbench.embed(data, model=tiny_model, device="cpu").cached >= 32


@pytest.mark.real
def test_two_ranks_fill_one_cache_although_one_is_killed(tmp_path, tiny_model, cold_cache):
    data = write_data(tmp_path, [("cat", "")] * 1200)
    environment = os.environ | {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2"}
    with subprocess.Popen(
        embed_command(data, tiny_model), env=environment, stderr=subprocess.DEVNULL
    ) as rank:
        while not list(cold_cache.glob("images/*/*.shard")) and rank.poll() is None:
            time.sleep(0.002)
        rank.kill()
    assert rank.returncode == -signal.SIGKILL
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launch += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    run = subprocess.run([*launch, *embed_command(data, tiny_model)[1:]], capture_output=True, text=True)
    first, second = sorted(run.stdout.splitlines())
    assert first == "Rank 0 of 2, 600 images: 600 embedded, 0 already cached, 0 skipped.", run.stderr
    assert second.startswith("Rank 1 of 2, 600 images") and " 0 already cached" not in second
    assert workbench.embed(data, model=tiny_model, device="cpu").cached == 1200


def test_clearing_the_cache_spares_other_files(tmp_path, engine, cold_cache):
    engine.embed_images(files(tmp_path, 1))
    (cold_cache / "models").unlink()
    (cold_cache / "images/holiday.jpg").write_text("mine")
    clear_cache()
    assert [path.name for path in cold_cache.rglob("*") if path.is_file()] == ["holiday.jpg"]
