"""What travels to and from a torch device, and what happens when the device fails. The CPU stands in."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.overrides import TorchFunctionMode

from audits.compare.audit import AuditOptions
from audits.models.devices import Runtime
from audits.models.fallbacks import noted
from audits.options import DataOptions, ModelOptions
from audits.scoring import kernel, torch_backend
from audits.scoring.matrix import ImageMatrix
from audits.study import Study
from descriptor_store import edits
from descriptor_store.history import Store
from tests.audits.scoring.cases import make_case
from tests.synthetic import World

pytestmark = pytest.mark.filterwarnings("ignore::audits.models.fallbacks.FallbackWarning")


class Traffic(TorchFunctionMode):
    """Counts the bytes that cross between NumPy and torch, by watching torch and not the code under test."""

    def __init__(self):
        super().__init__()
        self.sent = self.fetched = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        self.sent += sum(arg.nbytes for arg in args if isinstance(arg, np.ndarray))
        if name == "copy_":
            self.sent += args[1].nbytes
            self.fetched -= args[1].nbytes  # It was filled through `numpy()`, on the host.
        elif name in ("numpy", "tolist", "item", "__array__"):
            self.fetched += args[0].nbytes
        return function(*args, **(kwargs or {}))


@pytest.fixture
def study(monkeypatch):
    monkeypatch.setattr(Runtime, "scoring_device", "cpu")
    world = World(classes=100, variants=2, descriptors=(4,), images=6000, width=512)
    frame = pd.DataFrame({"label": [f"c{label}" for label in world.labels]})
    with Store() as store:
        reading, running = DataOptions(vectors=world.vectors), ModelOptions(world.engine.model, "cpu")
        yield Study(store, frame, reading=reading, running=running), world.pack


def test_an_audit_with_controls_sends_the_images_once(study):
    study, pack = study
    images = 6000 * 512 * 2
    with Traffic() as first:
        audit = study.audit(pack, options=AuditOptions(controls=3))
    assert len(audit.controls) == 3
    assert images <= first.sent < 1.2 * images
    assert first.fetched <= 6 * 6000 * 12  # A row and a score for two packs, three controls and a baseline.
    with Traffic() as again:
        study.audit(pack)
    assert again.sent < 0.2 * images


def test_worth_slices_and_edits_leave_the_scores_on_the_device(study):
    study, pack = study
    dev = study.dev(pack)
    with Traffic() as first:
        scored = dev.score(pack)
    assert first.sent >= dev.vectors.nbytes
    with Traffic() as later:
        appraisal = study.worth(pack)
        study.slices(pack)
        dev.score(edits.add_descriptor(pack, "c1", "one more"), scored)
        dev.matrix.topk(scored.prototypes, 5)
    assert any(worth.net for worth in appraisal.worths)
    assert later.sent < (len(appraisal.worths) + 6 * len(scored.prototypes)) * 1040 + 100 * len(dev.rows)
    assert later.fetched < 400 * len(dev.rows)  # The scores of `worth` alone are 4,400 bytes an image.


@pytest.fixture
def case():
    images, prototypes, _ = make_case(700, 20, 512)
    return images, prototypes, ImageMatrix(images).top1(prototypes).rows.tolist()


def test_images_that_do_not_fit_go_in_blocks(case, monkeypatch):
    images, prototypes, wanted = case
    monkeypatch.setattr(torch_backend, "_free_bytes", lambda device: images.nbytes)
    monkeypatch.setattr(torch_backend, "_BLOCK_SCORES", 1)
    monkeypatch.setattr(torch_backend, "_PINNED_BYTES", 100 * 1024)
    matrix = ImageMatrix(images, "cpu")
    for _ in range(2):
        with Traffic() as traffic:
            assert matrix.top1(prototypes).rows.tolist() == wanted
        assert traffic.sent >= images.nbytes
    assert not noted()


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")])
@pytest.mark.parametrize(("room", "notes"), [(300, 0), (0, 1)])
def test_a_full_device_gives_way(case, monkeypatch, error, room, notes):
    images, prototypes, wanted = case
    empty = torch.empty

    def allocate(shape, **options):
        if shape[0] > room:
            raise error
        return empty(shape, **options)

    monkeypatch.setattr(torch_backend, "_BLOCK_SCORES", 1)
    monkeypatch.setattr(torch, "empty", allocate)
    for _ in range(2):
        assert ImageMatrix(images, "cpu").top1(prototypes).rows.tolist() == wanted
    assert len(noted()) == notes


def test_a_failing_device_gives_way_and_the_note_says_why(case, monkeypatch):
    images, prototypes, wanted = case

    def fail(*_, **__):
        raise torch.AcceleratorError("CUDA error: an illegal memory access")

    monkeypatch.setattr(torch_backend, "_suits_kernel", lambda device: True)
    monkeypatch.setattr(torch, "empty", fail)
    assert ImageMatrix(images, "cpu").top1(prototypes).rows.tolist() == wanted
    [note] = noted()
    assert "illegal memory access" in note


def test_without_a_compiler_plain_products_stand_in(case, monkeypatch):
    images, prototypes, wanted = case
    launches = []

    def launch(*_):
        launches.append(1)
        raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable.")

    monkeypatch.setattr(torch_backend, "_suits_kernel", lambda device: True)
    monkeypatch.setattr(torch_backend, "_failed_kernels", set())
    monkeypatch.setattr(kernel, "top1", launch)
    for _ in range(2):
        assert ImageMatrix(images, "cpu").top1(prototypes).rows.tolist() == wanted
    [note] = noted()
    assert "C compiler" in note
    assert len(launches) == 1


@pytest.mark.parametrize(("capability", "uses"), [((7, 5), False), ((8, 0), True), ((12, 0), True)])
def test_a_card_older_than_ampere_gets_no_kernel(monkeypatch, capability, uses):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert torch_backend.uses_kernel("cuda:1") is uses


@pytest.mark.parametrize("room", [0, 10**9])
def test_the_whole_job_decides_whether_tiles_are_timed(case, monkeypatch, room):
    images, prototypes, _ = case
    tiles = []

    def launch(images, vectors, offsets, tile):
        tiles.append(tile)
        return torch.zeros(len(images), dtype=torch.int32), torch.zeros(len(images))

    monkeypatch.setattr(torch_backend, "_suits_kernel", lambda device: True)
    monkeypatch.setattr(torch_backend, "_free_bytes", lambda device: room)
    monkeypatch.setattr(torch_backend, "_PINNED_BYTES", 100 * 1024)
    monkeypatch.setattr(kernel, "top1", launch)
    monkeypatch.setattr(kernel, "SCORES_WORTH_TUNING", len(images) * len(prototypes))
    ImageMatrix(images, "cpu").top1(prototypes)
    assert tiles == [None] * (1 if room else 7)
    ImageMatrix(images[1:], "cpu").top1(prototypes)
    assert tiles[-1] is kernel.TILES[0]
