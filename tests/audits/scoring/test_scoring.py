import importlib.util
import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch

from audits.scoring import numpy_backend
from audits.scoring.matrix import ImageMatrix
from audits.scoring.prototypes import Prototypes, weighted_means
from tests.audits.scoring.cases import CHECKS, check_every_tile, make_case
from tests.conftest import missing

DEVICES = [None, "cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture
def triton():
    if importlib.util.find_spec("triton") is None:
        missing("needs Triton")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("check", CHECKS)
def test_top1(check, device):
    check(lambda images, prototypes: ImageMatrix(images, device).top1(prototypes)[::2])


def test_the_kernel_in_the_interpreter(triton):
    command = [sys.executable, "-m", "tests.audits.scoring.cases"]
    run = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert run.stdout.split() == [check.__name__ for check in CHECKS], run.stderr


@pytest.mark.gpu
def test_the_tuned_kernel_on_a_device():
    from audits.scoring import kernel

    torch.manual_seed(0)
    images, rows = (torch.nn.functional.normalize(torch.randn(n, 512).cuda()).half() for n in (300_001, 1001))
    _, found = kernel.top1(images, rows, torch.zeros(1001).cuda(), None)
    torch.testing.assert_close(found, (images.float() @ rows.float().T).amax(dim=1), atol=1e-5, rtol=0)
    check_every_tile("cuda")


@pytest.mark.parametrize(("capability", "tile"), [(80, 0), (90, 2)])
def test_the_kernel_compiles_to_tensor_core_code(triton, capability, tile):
    assert ("wgmma" if capability == 90 else "mma.sync") in compiled(capability, tile).asm["ptx"]


def compiled(capability, number):
    import triton
    from triton.backends.compiler import GPUTarget

    from audits.scoring import kernel

    tile = kernel.TILES[number]
    types = ["*fp16", "*fp16", "*fp32", "*i32", "*fp32", "i32", "i32", *["constexpr"] * 4]
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(5)}
    signature = dict(zip(kernel._top1.arg_names, types))
    source = triton.compiler.ASTSource(kernel._top1, signature, {"WIDTH": 512, **tile.kwargs}, aligned)
    options = {"num_warps": tile.num_warps, "num_stages": tile.num_stages}
    return triton.compile(source, GPUTarget("cuda", capability, 32), options)


def test_the_kernel_needs_only_torch_and_triton(triton):
    absent = ["numpy", "scipy", "PIL", "open_clip", "descriptor_store", "schemas", "safetensors"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import audits.scoring.kernel"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("device", DEVICES)
def test_topk_ranks_classes_and_columns_gives_rows(device):
    images, prototypes, literal = make_case(300, 20, 512)
    best = ImageMatrix(images, device).topk(prototypes, 5)
    np.testing.assert_allclose(best.scores, -np.sort(-literal)[:, :5], atol=1e-4)
    assert all(len(set(ranked)) == 5 for ranked in best.classes.tolist())
    every = ImageMatrix(images, device).columns(prototypes)
    np.testing.assert_allclose(np.take_along_axis(every, best.rows, 1), best.scores, atol=1e-6)
    assert ImageMatrix(images, device).topk(prototypes, 99).rows.shape == (300, 20)


@pytest.mark.parametrize("device", DEVICES)
def test_a_margin_is_the_lead_over_the_best_other_class(device):
    images, prototypes, literal = make_case(300, 20, 512)
    labels = np.arange(300) % 21  # The pack lacks the last.
    found = ImageMatrix(images, device).margins(prototypes, labels, np.zeros(300, bool))
    wanted = [
        row[label] - np.delete(row, label).max() if label < 20 else np.nan
        for row, label in zip(literal, labels)
    ]
    np.testing.assert_allclose(found, wanted, atol=2e-4)
    by_another_label = ImageMatrix(images, device).margins(prototypes, labels, np.ones(300, bool))
    np.testing.assert_allclose(by_another_label, np.diff(np.sort(literal)[:, -2:]).ravel(), atol=2e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_upsets_are_the_winners_that_scoring_anew_changes(device):
    images, prototypes, _ = make_case(700, 12, 512)
    prototypes, matrix = replace(prototypes, classes=np.arange(len(prototypes))), ImageMatrix(images, device)
    rows = np.arange(40) % len(prototypes)
    stand_ins = make_case(1, 40, 512)[1].take(np.arange(40))
    stand_ins.offsets[::5] = -np.inf
    before, wanted = matrix.top1(prototypes).rows, set()
    for number, row in enumerate(rows):
        changed = prototypes.take(prototypes.classes)
        changed.vectors[row], changed.offsets[row] = stand_ins.vectors[number], stand_ins.offsets[number]
        after = matrix.top1(changed).rows
        wanted |= {(image, number, after[image]) for image in np.flatnonzero(after != before)}
    assert len(wanted) > 100
    assert set(zip(*matrix.upsets(matrix.topk(prototypes, 2), stand_ins, rows))) == wanted


@pytest.mark.parametrize("device", DEVICES)
def test_a_part_scores_as_its_rows_do(device):
    images, prototypes, _ = make_case(300, 20, 512)
    matrix, rows = ImageMatrix(images, device), np.array([299, 3, 3, 40])
    unsent = matrix.take(rows).top1(prototypes).rows
    assert matrix.top1(prototypes).rows[rows].tolist() == unsent.tolist()
    assert matrix.take(rows).top1(prototypes).rows.tolist() == unsent.tolist()
    assert matrix.take(rows[:0]).top1(prototypes).rows.tolist() == []


@pytest.mark.parametrize("device", DEVICES)
def test_a_copy_of_a_class_never_beats_it(device):
    images, prototypes, _ = make_case(999, 37, 512)
    doubled = Prototypes(
        np.tile(prototypes.vectors, (2, 1)),
        np.tile(prototypes.offsets, 2),
        np.concatenate([prototypes.classes, prototypes.classes + 37]),
    )
    assert ImageMatrix(images, device).top1(doubled).classes.max() < 37
    first, second = ImageMatrix(images, device).topk(doubled, 2).classes.T
    assert (second == first + 37).all()


def test_prototypes_are_normalised_only_on_request():
    texts = np.eye(2, dtype=np.float32)
    assert weighted_means(texts, [[1, 3]], normalize=False).tolist() == [[0.25, 0.75]]
    np.testing.assert_allclose(weighted_means(texts, [[3, 4]], normalize=True), [[0.6, 0.8]], atol=1e-3)


def test_widen_is_exact_for_every_finite_half():
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = every[np.isfinite(every)]
    assert numpy_backend.widen(finite).tobytes() == finite.astype(np.float32).tobytes()


def test_the_whole_score_matrix_is_never_held():
    random = np.random.default_rng(0)
    images, vectors = (random.normal(size=(count, 16)).astype(np.float16) for count in (40_000, 2_000))
    tracemalloc.start()
    ImageMatrix(images).top1(Prototypes(vectors, np.zeros(2_000, np.float32), np.arange(2_000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40_000 * 2_000 * 4 / 20


def test_threads_find_the_same_winners(monkeypatch):
    images, prototypes, _ = make_case(301, 4, 24)
    wanted = ImageMatrix(images).top1(prototypes).rows.tolist()
    monkeypatch.setattr(numpy_backend, "_FEWEST_FOR_THREADS", 1)
    assert ImageMatrix(images).top1(prototypes).rows.tolist() == wanted
