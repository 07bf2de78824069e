"""Cards that are old, full or broken. The CPU stands in for the device, behind an injected fault."""

import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from audits.embedding.images import embed_images
from audits.models import devices, fallbacks
from audits.models.backend import find_model
from audits.models.devices import Runtime, choose_runtime, device_lock
from audits.models.encoder import Encoder
from descriptor_store.common.progress import silent
from tests.audits.test_cache import files

pytestmark = pytest.mark.filterwarnings("ignore::audits.models.fallbacks.FallbackWarning")
PIXELS = np.random.default_rng(0).integers(0, 256, (11, 32, 32, 3), np.uint8)
PROMPTS = [f"hen {number}" for number in range(11)]
FULL = {"cuda": torch.OutOfMemoryError, "mps": lambda: RuntimeError("MPS backend out of memory")}


@pytest.fixture
def cards(monkeypatch):
    """Installs cards of these compute capabilities."""

    def install(*capabilities, builds="sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"):
        def capability(card):
            warnings.warn("PyTorch's own long warning", stacklevel=1)
            return capabilities[torch.device(card).index or 0]

        monkeypatch.setattr(devices, "_has_nvidia_driver", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla")
        monkeypatch.setattr(torch.cuda, "get_arch_list", builds.split)

    return install


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (10, 3), (13, 0)])
def test_a_card_with_code_is_used(cards, capability):
    cards(capability)
    assert (choose_runtime(), fallbacks.noted()) == (Runtime("cuda", "fp16"), [])


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (11, 0)])
@pytest.mark.parametrize("asked", [(), ("cuda:0", None, "mixed")])
def test_a_card_without_code_gives_way_with_one_note(cards, capability, asked):
    cards(capability)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [choose_runtime(*asked) for _ in range(2)] == [Runtime("cpu", "fp32")] * 2
    [warning] = caught
    assert "no code for the Tesla" in str(warning.message)


def test_the_next_card_is_used_but_not_another_ranks(cards, monkeypatch):
    cards((6, 1), (8, 6))
    assert choose_runtime().device == "cuda:1"
    for rank, device in enumerate(["cpu", "cuda:1"]):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        assert choose_runtime().device == device


def test_amd_cards_are_not_judged_by_nvidias_numbers(cards):
    cards((9, 0), builds="gfx90a gfx942")
    assert choose_runtime().device == "cuda"


def test_an_old_driver_is_one_note(cards, monkeypatch):
    cards((8, 6))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn("driver is too old", stacklevel=1))
    assert choose_runtime().device == "cpu"
    assert fallbacks.noted() == ["PyTorch cannot use the GPU (driver is too old)"]


@pytest.fixture
def inject(monkeypatch):
    """Has `fault` called with the size of each batch on a device, and with 0 as a tower loads there."""

    def install(fault):
        def faulty(load):
            def load_on_cpu(encoder, device):
                if device == "cpu":
                    return load(encoder, device)
                fault(0)
                tower = load(encoder, "cpu")
                return lambda part: (fault(len(part)), tower(part))[1]

            return load_on_cpu

        for name in ("_image_tower", "_text_tower"):
            monkeypatch.setattr(Encoder, name, faulty(getattr(Encoder, name)))

    return install


def encode_both(model, device):
    runtime = Runtime(device, "fp32")
    texts = model.encode_text(PROMPTS, [*map(model.tokenize, PROMPTS)], runtime)
    return np.concatenate([model.encode_images(PIXELS, runtime), texts])


@pytest.mark.parametrize("device", FULL)
@pytest.mark.parametrize(
    ("room", "sizes", "outcome"),
    [
        (3, [0, 11, 5, 2, 2, 2, 2, 2, 1], "is short of memory; the model takes smaller batches"),
        (0, [0, 11, 5, 2, 1], "is out of memory; the model runs on the CPU"),
        (-1, [0], "is out of memory; the model runs on the CPU"),
    ],
)
def test_a_full_device_gives_way_with_one_note(tiny_model, inject, device, room, sizes, outcome):
    model, asked = find_model(tiny_model), []

    def allocate(count):
        asked.append(count)
        if count > room:
            raise FULL[device]()

    inject(allocate)
    np.testing.assert_allclose(encode_both(model, device), encode_both(model, "cpu"), atol=1e-5)
    assert (asked, fallbacks.noted()) == (sizes * 2, [f"{device} {outcome}"])


@pytest.mark.usefixtures("cold_cache")
def test_a_card_that_fails_in_a_run_loses_nothing_and_keeps_the_precision(tiny_model, inject, tmp_path):
    model, paths, asked = find_model(tiny_model), files(tmp_path, 140), []

    def fail_later(count):
        asked.append(count)
        if len(asked) > 2:
            raise RuntimeError("CUDA error: unspecified launch failure\nCompile with TORCH_USE_CUDA_DSA")

    inject(fail_later)
    made = embed_images(paths, model, Runtime("cuda", "fp16"), silent)
    assert not made.failures and fallbacks.noted() == [
        "cuda failed (CUDA error: unspecified launch failure); the model runs on the CPU"
    ]
    again = [embed_images(paths, model, Runtime("cpu", precision), silent) for precision in ("fp16", "fp32")]
    assert [images.newly_embedded for images in again] == [0, 140]
    assert (made.vectors[1:] != again[1].vectors[1:]).any(axis=1).mean() > 0.9


def test_a_fault_that_is_not_the_devices_is_raised(tiny_model):
    with pytest.raises(RuntimeError):
        find_model(tiny_model).encode_images(PIXELS[:, :16], Runtime("cpu", "fp32"))


def test_one_thread_at_a_time_is_on_mps(tiny_model, inject):
    inside, most = [], []

    def occupy(_):
        inside.append(None)
        time.sleep(0.005)
        most.append(len(inside))
        inside.pop()

    def score():
        with device_lock(torch.device("mps")):
            occupy(0)

    inject(occupy)
    with ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(encode_both, find_model(tiny_model), "mps") for _ in range(4)]
        for job in [*jobs, *(pool.submit(score) for _ in range(8))]:
            job.result()
    assert max(most) == 1
