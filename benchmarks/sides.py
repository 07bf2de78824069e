"""Our side and the peer's side of each row in `benchmarks.peers`. Only commands time loading the model."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import best_of
from benchmarks.synthetic import unit_vectors

PEER_PROMPTS = 512
PEER_RESAMPLES = 50


def _engine(model, **runtime):
    from audits.engine import Engine

    return Engine(model, **runtime)


def _uncached(work):
    """Run with an empty cache, and write it as a real run does."""

    def run():
        with tempfile.TemporaryDirectory() as os.environ["WORKBENCH_CACHE"]:
            return work()

    return run


def _plain(model):
    import open_clip

    from audits.models.backend import find_model

    found = find_model(model).checkpoint
    plain, transform = open_clip.create_model_from_pretrained(found.architecture, found.pretrained)
    return plain.eval(), transform, open_clip.get_tokenizer(found.architecture)


def our_images(model, paths, runtime):
    engine = _engine(model, **runtime)
    size = engine.model.preprocessing
    engine.model.encode_images(np.zeros((8, size.height, size.width, 3), np.uint8), engine.runtime)
    seconds, images = best_of(2, _uncached(lambda: engine.embed_images(paths)))
    return seconds, images.vectors.astype(np.float32)


def peer_images(model, paths, device):
    import torch

    from benchmarks.plain_embed import batches, embed

    plain, transform, _ = _plain(model)
    dtype = torch.float32 if device == "cpu" else torch.float16
    plain.to(device, dtype)
    return best_of(2, lambda: embed(plain, batches(paths, transform, device != "cpu"), device, dtype))


def our_feed(model, paths):
    """All that feeding a GPU takes of the processors, with no tower. The answer is each image's mean."""
    import torch  # noqa: F401 (the peer's import is not timed either)

    from audits.images.batches import Loader
    from audits.images.sources import Digests
    from audits.models.devices import Runtime

    preprocessing = _engine(model, device="cpu").model.preprocessing

    def run():
        batches = Loader(Digests(paths), preprocessing, Runtime("cuda", "fp16")).batches(
            np.arange(len(paths))
        )
        return np.concatenate([np.asarray(batch.pixels[:, ::16, ::16]).mean((1, 2, 3)) for batch in batches])

    return best_of(2, _uncached(run))


def peer_feed(model, paths):
    import open_clip
    import torch

    from benchmarks.plain_embed import batches

    plain, transform, _ = _plain(model)
    settings = open_clip.get_model_preprocess_cfg(plain)
    mean, std = (255 * torch.tensor(settings[key])[:, None, None] for key in ("mean", "std"))
    loader = batches(paths, transform, for_gpu=True)
    return best_of(
        2,
        lambda: torch.cat(
            [(batch[..., ::16, ::16] * std + mean).mean((1, 2, 3)) for batch in loader]
        ).numpy(),
    )


def our_command(model, paths):
    """`workbench embed` from start to exit. As after any earlier command, the model's facts are cached."""
    models = Path(os.environ["WORKBENCH_CACHE"], "models")
    _ = _engine(model, device="cpu").model

    def run(folder):
        (folder / "models").symlink_to(models)
        manifest = folder / "manifest.csv"
        manifest.write_text("\n".join(["path", *paths]))
        options = [
            "--model",
            model,
            "--device",
            "cpu",
            "--store",
            folder / "store.sqlite",
            "-o",
            folder / "out.npy",
        ]
        return ["-m", "workbench", "embed", manifest, *options]

    return _process(run)


def peer_command(model, paths):
    found = _engine(model, device="cpu").model.checkpoint
    script = Path(__file__).with_name("plain_embed.py")
    return _process(
        lambda folder: [script, found.architecture, found.pretrained or "", folder / "out.npy", *paths]
    )


def _process(prepare):
    """Time Python with the arguments that `prepare` gives for an empty folder, where it leaves out.npy."""

    def run():
        folder = Path(os.environ["WORKBENCH_CACHE"])
        subprocess.run([sys.executable, *prepare(folder)], check=True, capture_output=True)
        return np.load(folder / "out.npy")

    seconds, vectors = best_of(2, _uncached(run))
    unit = 1 if sys.platform == "darwin" else 1000
    return seconds, vectors, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit


def our_prompts(model, prompts):
    engine = _engine(model, device="cpu")
    engine.warm_up()
    seconds, vectors = best_of(1, _uncached(lambda: engine.embed_prompts(prompts)))
    return seconds, vectors[:PEER_PROMPTS]


def peer_prompts(model, prompts):
    """open_clip pads every prompt to one length, so a part of them gives the time of all."""
    import torch

    plain, _, tokenizer = _plain(model)
    part = prompts[:PEER_PROMPTS]

    @torch.inference_mode()
    def run():
        return torch.cat(
            [plain.encode_text(batch, normalize=True) for batch in tokenizer(part).split(32)]
        ).numpy()

    seconds, vectors = best_of(1, run)
    return seconds * len(prompts) / len(part), vectors


def _scoring_case():
    texts = unit_vectors(5800, 1).astype(np.float32)
    return unit_vectors(50_000, 0), np.array_split(texts, 1000)


def our_scores():
    from audits.scoring.matrix import ImageMatrix
    from audits.scoring.prototypes import Prototypes, weighted_means

    images, texts = _scoring_case()
    means = weighted_means(np.concatenate(texts), [[1.0] * len(part) for part in texts], normalize=False)
    offsets, classes = np.zeros(len(means), np.float32), np.arange(len(means))
    return best_of(5, lambda: ImageMatrix(images).top1(Prototypes(means, offsets, classes)).scores)


def peer_class_loop():
    import torch

    images, texts = _scoring_case()
    images, texts = torch.from_numpy(images).float(), [*map(torch.from_numpy, texts)]
    return best_of(
        1, lambda: torch.stack([(images @ part.T).mean(dim=1) for part in texts], 1).max(1).values.numpy()
    )


def peer_product():
    import torch

    images, texts = _scoring_case()
    images, means = (
        torch.from_numpy(images).float(),
        torch.from_numpy(np.stack([part.mean(axis=0) for part in texts])),
    )
    seconds, _ = best_of(5, lambda: (images @ means.T).argmax(dim=1))
    return seconds, (images @ means.T).amax(dim=1).numpy()


def _statistics_case():
    noise = np.random.default_rng(0)
    labels, groups = noise.integers(0, 20, 50_000), noise.integers(0, 12, 50_000)
    before = np.where(noise.random(50_000) < 0.6 + groups / 50, labels, (labels + 1) % 20)
    return labels, groups, before, np.where(noise.random(50_000) < 0.1, labels, before)


def our_statistics():
    """Both sides of the comparison, with classes, cells, tests and 2,000 draws."""
    from audits.statistics.comparison import compare
    from audits.statistics.grouping import Grouping
    from audits.statistics.paired import outcomes
    from audits.statistics.rows import Outcomes

    labels, groups, before, after = _statistics_case()
    grouping, names = Grouping(("g",), [*map(str, range(12)), None], groups), [*map(str, range(20))]

    def run():
        found = compare(Outcomes(outcomes(before == labels, after == labels)), labels, names, [grouping])
        return np.array([row.accuracy_after for row in found.groups])

    return best_of(5, run)


def peer_statistics():
    """One side's group accuracies. Resamples cost the same each, so a part gives the time of 1,000."""
    from fairlearn.metrics import MetricFrame
    from sklearn.metrics import accuracy_score

    labels, groups, _, after = _statistics_case()
    data = {"y_true": labels, "y_pred": after, "sensitive_features": groups}
    options = {"n_boot": PEER_RESAMPLES, "ci_quantiles": [0.025, 0.975], "random_state": 0}
    seconds, frame = best_of(1, lambda: MetricFrame(metrics=accuracy_score, **data, **options))
    return seconds * 1000 / (PEER_RESAMPLES + 1), frame.by_group.to_numpy()
