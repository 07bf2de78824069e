"""Checks and timings of this machine's device on made-up data, in a form that its owner can share."""

import getpass
import io
import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import open_clip
import torch
from PIL import Image

from audits.arrays import Float16Array, Float32Array, UInt8Array
from audits.engine import Engine
from audits.images.batches import Loader
from audits.images.decode import decode, fit
from audits.images.sources import Digests, InMemory, Source
from audits.models.checkpoint import HUB_PREFIX
from audits.models.devices import cores
from audits.models.fallbacks import cause_of, noted
from audits.models.loading import load_plain, load_tokenizer
from audits.models.open_clip import OpenClipModel
from audits.models.placement import LEFT_THE_DEVICE
from audits.models.random_weights import save_random_model
from audits.options import ModelOptions
from audits.scoring.matrix import NEAR_TIE
from audits.scoring.prototypes import Prototypes
from descriptor_store.common.local_paths import LOCAL_MODEL
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.text import counted
from workbench.doctor import Fact, device, scorer, versions

_ARCHITECTURE = "ViT-B-32-quickgelu"
_SAMPLES = 8
_SECONDS_A_TIMING = 1.0
_MOST_FILES = 6144
# On a device, enough scores for the kernel to time its tiles, as it does for a large audit.
_SCORED_ON_CPU, _SCORED_ON_DEVICE, _VARIANTS, _CHECKED_ROWS = 50_000, 300_000, 1000, 2000
_LEAST_COSINE = {"fp32": 0.9999, "fp16": 0.999, "bf16": 0.995}
_LEAST_COSINE_OF_MIXED = 0.99
# A quoted text with a slash, or all from the first word with one to the last: paths may hold spaces.
_PATH = re.compile(r"""'[^']*[/\\][^']*'|"[^"]*[/\\][^"]*"|\S*[/\\](?:.*[/\\])?\S*""")

# What a check found, and whether it passed.
Finding = tuple[str, bool]


def device_report(running: ModelOptions, progress: Progress = silent) -> list[Fact]:
    """The facts, with no path, user name or key. The user's cache is neither read nor filled."""
    with _scratch_cache() as scratch:
        folder = scratch / "model"
        engine = Engine(
            running.model or folder,
            device=running.device,
            precision=running.precision,
            decoder=running.decoder,
        )
        progress("Preparing the model", 0, 1)
        if not running.model:
            save_random_model(folder, open_clip.get_model_config(_ARCHITECTURE))
        model = cast(OpenClipModel, engine.model)
        facts = [versions(), _system(), device(engine.runtime), _model(model, bool(running.model))]
        progress("Preparing the model", 1, 1)
        bench = _Bench(engine, model)
        checks = [bench.images, bench.text, bench.decoding, bench.embedding, bench.scoring]
        for done, check in enumerate(checks):
            progress("Checking the device", done, len(checks))
            try:
                facts.append(Fact(check.__name__, *check()))
            except Exception as error:  # Whatever a device raises is the finding.
                facts.append(Fact(check.__name__, _anonymous(cause_of(error)), False))
        progress("Checking the device", len(checks), len(checks))
    was_on_device = not any(note.endswith(LEFT_THE_DEVICE) for note in noted())
    return [*facts, Fact("fallbacks", " | ".join(map(_anonymous, noted())) or "none", was_on_device)]


@contextmanager
def _scratch_cache() -> Iterator[Path]:
    before = os.environ.get("WORKBENCH_CACHE", "")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # Windows keeps mapped weights.
        os.environ["WORKBENCH_CACHE"] = scratch
        try:
            yield Path(scratch)
        finally:
            os.environ["WORKBENCH_CACHE"] = before


class _Bench:
    """The checks: towers against open_clip's own in float32 on the CPU, and scores against NumPy's."""

    def __init__(self, engine: Engine, model: OpenClipModel) -> None:
        self._engine, self._model, self._runtime = engine, model, engine.runtime
        self._on_cpu = engine.runtime.device == "cpu"
        self._jpegs = [_made_up_jpeg(seed) for seed in range(_SAMPLES)]
        self._tower_rate = 0.0

    def images(self) -> Finding:
        def encode(pixels: UInt8Array) -> Float32Array:
            return self._model.encode_images(pixels, self._runtime)

        ours = encode(self._pixels)
        agreement, is_right = _agreement(ours, self._wanted, _LEAST_COSINE[self._runtime.precision])
        batch = np.tile(self._pixels, ((32 if self._on_cpu else 128) // _SAMPLES, 1, 1, 1))
        drift = np.abs(encode(batch)[:_SAMPLES] - ours).max()
        self._tower_rate = len(batch) / _seconds(lambda: encode(batch))
        steadiness = f"moves by {drift:.0e}" if drift else "is the same"
        return (
            f"{self._tower_rate:,.0f} a second; {agreement}; a vector {steadiness} in another batch",
            is_right,
        )

    def text(self) -> Finding:
        prompts = [f"thing {number}, which has {'very ' * (number % 5)}long legs" for number in range(128)]
        tokens = [*map(self._model.tokenize, prompts)]
        ours = self._model.encode_text(prompts, tokens, self._runtime)
        with torch.inference_mode():
            padded = load_tokenizer(self._model.checkpoint)(prompts[:_SAMPLES])
            wanted = self._plain.encode_text(padded, normalize=True).numpy()
        agreement, is_right = _agreement(ours[:_SAMPLES], wanted, _LEAST_COSINE["fp32"])
        seconds = _seconds(lambda: self._model.encode_text(prompts, tokens, self._runtime))
        return f"{len(prompts) / seconds:,.0f} prompts a second; {agreement}", is_right

    def decoding(self) -> Finding:
        files = self._files(256 * cores() if self._on_cpu else _MOST_FILES)
        start = time.perf_counter()
        batches = Loader(Digests(files), self._model.preprocessing, self._runtime).batches(
            np.arange(len(files))
        )
        decoded = sum(len(batch.rows) for batch in batches)
        rate = decoded / (time.perf_counter() - start)
        workers = f"{counted(cores(), 'worker')}, {self._runtime.decoder}"
        return f"{rate:,.0f} a second; {decoded:,} of {len(files):,} 500-px JPEGs; {workers}", decoded == len(
            files
        )

    def embedding(self) -> Finding:
        files = self._files(round(3 * _SECONDS_A_TIMING * self._tower_rate))
        start = time.perf_counter()
        images = self._engine.embed_images(files)
        rate = len(files) / (time.perf_counter() - start)
        is_mixed = self._runtime.decoder == "mixed"
        least = _LEAST_COSINE_OF_MIXED if is_mixed else _LEAST_COSINE[self._runtime.precision]
        agreement, is_right = _agreement(images.vectors.astype(np.float32), self._wanted, least)
        return f"{rate:,.0f} a second from JPEG to cache, over {len(files):,}; {agreement}", is_right

    def scoring(self) -> Finding:
        noise, width = np.random.default_rng(0), self._model.width
        images = _unit_vectors(noise, _SCORED_ON_CPU if self._on_cpu else _SCORED_ON_DEVICE, width)
        offsets = noise.normal(0, 0.01, _VARIANTS).astype(np.float32)
        prototypes = Prototypes(_unit_vectors(noise, _VARIANTS, width), offsets, np.arange(_VARIANTS))
        rows = np.linspace(0, len(images) - 1, _CHECKED_ROWS).astype(np.int64)
        wanted = images[rows].astype(np.float64) @ prototypes.vectors.T.astype(np.float64) + offsets
        best = -np.sort(-wanted)[:, :3]
        matrix = self._engine.matrix(images)
        top1, top3 = matrix.top1(prototypes), matrix.take(rows).topk(prototypes, 3)
        differences = [
            top1.scores[rows] - best[:, 0],
            wanted[np.arange(len(rows)), top1.rows[rows]] - best[:, 0],
            top3.scores - best,
            np.take_along_axis(wanted, top3.rows, axis=1) - best,
        ]
        error = float(np.abs(np.concatenate(differences, axis=None)).max())
        fresh = _seconds(lambda: self._engine.matrix(images).top1(prototypes))
        timing = f"{len(images):,} by {_VARIANTS:,} in {fresh * 1e3:,.1f} ms"
        if not self._on_cpu:
            again = _seconds(lambda: matrix.top1(prototypes))
            timing += f" with the upload, and {again * 1e3:,.1f} ms again"
        is_right = error <= NEAR_TIE and not matrix.has_left_its_device
        return f"{timing}; {scorer(self._runtime, matrix)}; within {error:.0e} of NumPy", is_right

    def _files(self, count: int) -> list[Source]:
        """The samples over and over, each time with another comment, so that none counts as a copy."""
        jpegs = (
            (number, self._jpegs[number % _SAMPLES]) for number in range(np.clip(count, 32, _MOST_FILES))
        )
        return [
            InMemory("", data[:2] + b"\xff\xfe\0\6" + number.to_bytes(4) + data[2:]) for number, data in jpegs
        ]

    @cached_property
    def _pixels(self) -> UInt8Array:
        return np.stack([fit(decode(data), self._model.preprocessing) for data in self._jpegs])

    @cached_property
    def _wanted(self) -> Float32Array:
        mean, std = (torch.tensor(self._model.checkpoint.preprocess[key]) for key in ("mean", "std"))
        inputs = ((torch.from_numpy(self._pixels) / 255 - mean) / std).permute(0, 3, 1, 2)
        with torch.inference_mode():
            return np.asarray(self._plain.encode_image(inputs, normalize=True))

    @cached_property
    def _plain(self) -> Any:
        checkpoint = self._model.checkpoint
        return load_plain(checkpoint.architecture, checkpoint.config, checkpoint.weights)


def _agreement(ours: Float32Array, samples: Float32Array, least: float) -> Finding:
    """How near vectors are to the samples that they repeat. Each must also be nearest to its own."""
    cosines, own = ours @ samples.T, np.arange(len(ours)) % len(samples)
    worst = float((cosines[np.arange(len(ours)), own] / np.linalg.norm(ours, axis=1).clip(1e-9)).min())
    in_order = bool((cosines.argmax(axis=1) == own).all())
    order = "" if in_order else ", and some vectors are nearer to another's"
    return f"cosine {worst:.6f} with float32 on the CPU{order}", worst >= least and in_order


def _seconds(work: Callable[[], object]) -> float:
    """The mean time of as many runs as fit in a timing."""
    start, runs = time.perf_counter(), 0
    while not runs or time.perf_counter() - start < _SECONDS_A_TIMING:
        work()
        runs += 1
    return (time.perf_counter() - start) / runs


def _unit_vectors(noise: np.random.Generator, count: int, width: int) -> Float16Array:
    vectors = noise.random((count, width), np.float32)
    vectors -= 0.5
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors.astype(np.float16)


def _made_up_jpeg(seed: int) -> bytes:
    """Blots with grain, as large a file as a photo's."""
    noise, file = np.random.default_rng(seed), io.BytesIO()
    blots = Image.fromarray(noise.integers(0, 256, (2 + 2 * seed, 2 + 2 * seed, 3), np.uint8)).resize(
        (500, 375)
    )
    pixels = np.asarray(blots) + noise.integers(-8, 9, (375, 500, 1))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
    return file.getvalue()


def _system() -> Fact:
    parts = [f"{platform.system()} on {platform.machine()}", counted(os.cpu_count() or 1, "core")]
    with suppress(OSError):
        parts += re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    if torch.version.cuda:
        parts.append(f"PyTorch for CUDA {torch.version.cuda}")
    # Also asked when no card is in use, as this one may be too old.
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    with suppress(OSError, subprocess.SubprocessError):
        cards = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout
        parts += [card.replace(", ", " with driver ") for card in dict.fromkeys(cards.splitlines())]
    return Fact("system", ", ".join(parts))


def _model(model: OpenClipModel, is_chosen: bool) -> Fact:
    if not is_chosen:
        return Fact("model", f"{_ARCHITECTURE} with random weights; --model checks real ones")
    is_private = model.name.startswith((LOCAL_MODEL, HUB_PREFIX))
    return Fact("model", f"the user's own, {model.width} wide" if is_private else model.name)


def _anonymous(text: str) -> str:
    """A library's message without the paths and names that it may quote."""
    text = _PATH.sub("[path]", text)
    with suppress(OSError, KeyError, ImportError):  # A container's user may have no name.
        text = re.sub(rf"\b{re.escape(getpass.getuser())}\b", "[user]", text)
    return text
