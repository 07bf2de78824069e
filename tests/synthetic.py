"""Packs, models and collections over made-up vectors, for tests and benchmarks that need no weights."""

import uuid
import zlib
from pathlib import Path

import numpy as np

from audits.data import Dataset
from audits.data.groups import column_groups, groupings
from audits.embedding.brought import PICTURE_BIT
from audits.embedding.images import EmbeddedImages
from audits.engine import Engine
from audits.holdout.collection import Collection
from audits.models.clip_tokenizer import clip_tokens
from audits.models.preprocessing import Preprocessing
from descriptor_store.common.tables import Table
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def direction(text, width):
    return unit(np.random.default_rng(zlib.crc32(text.encode())).normal(size=width))


class MadeUpModel:
    """A `Model` whose embeddings come from plain functions. It keeps what it was asked to encode."""

    name, context, logit_scale, preprocessing = "made-up", 77, 100.0, Preprocessing(32, 32)

    def __init__(self, width=8, of_prompt=None, of_image=None):
        self.width, self.hash = width, uuid.uuid4().hex  # No two share cache entries.
        self._of_prompt = of_prompt or (lambda prompt: direction(prompt, width))
        self._of_image = of_image or (lambda pixels: direction(pixels.tobytes().hex(), width))
        self.prompts, self.image_batches = [], []

    def tokenize(self, prompt):
        return clip_tokens(prompt)

    def encode_images(self, pixels, runtime):
        self.image_batches.append(len(pixels))
        return np.array([*map(self._of_image, pixels)], np.float32)

    def encode_text(self, prompts, tokens, runtime):
        self.prompts += prompts
        return np.array([*map(self._of_prompt, prompts)], np.float32)


def collection_of(engine, vectors, by=(), cluster=None, **columns):
    count, random = len(vectors), np.random.default_rng(0)
    paths = [f"photo-{number}.jpg" for number in range(count)]
    table = Table([*columns], [[*map(str, cells)] for cells in columns.values()], range(count))
    data = Dataset(Path("made-up.csv"), paths, paths, table, ["label"])
    digests = random.integers(0, 256, (count, 32), np.uint8)
    phashes = random.integers(0, 2**64, count, np.uint64) | PICTURE_BIT
    images = EmbeddedImages(vectors.astype(np.float16), digests, phashes, {}, 0, phashes)
    return Collection(data, groupings(data, by), cluster and column_groups(data, cluster), images)


class World:
    """Classes that have a look for each variant, on CLIP's scale of cosines.

    A descriptor shows its variant's look by a random amount and lifts every image by another, so there
    are both weights and offsets to be learnt.
    """

    def __init__(self, classes=5, variants=2, descriptors=(3,), images=900, width=64, noise=1.0, seed=0):
        random = np.random.default_rng(seed)
        looks = unit(random.normal(size=(classes, variants, width)))
        common, known, built = direction("common", width), {}, []
        for c in range(classes):
            texts = tuple(Descriptor(f"feature {d}") for d in range(descriptors[c % len(descriptors)]))
            names = [None, *(f"kind {v} of c{c}" for v in range(1, variants))]
            built.append(PackClass(f"c{c}", tuple(Variant(name, texts) for name in names)))
            for variant, look in zip(built[-1].variants, looks[c]):
                for prompt, _ in Pack().prompts(built[-1], variant):
                    mix = random.uniform(0, 0.25) * look + random.normal(0.3, 0.02) * common
                    stray = direction(prompt, width)
                    known[prompt] = unit(mix + stray - (stray @ common) * common)
        self.pack = Pack(tuple(built))
        model = MadeUpModel(width, lambda text: known.get(text, direction(text, width)))
        self.engine = Engine(model, device="cpu")
        self.labels, self.kinds = random.integers(0, classes, images), random.integers(0, variants, images)
        blur = noise * 0.15 * unit(random.normal(size=(images, width))) * (width / 64) ** 0.5
        self.vectors = unit(common + 0.3 * looks[self.labels, self.kinds] + blur)

    def collection(self, by=("kind",), cluster=None, **columns):
        columns = {"label": [f"c{c}" for c in self.labels], "kind": self.kinds} | columns
        return collection_of(self.engine, self.vectors, by, cluster, **columns)

    def right(self, pack):
        return (
            self.engine.matrix(self.vectors.astype(np.float16)).top1(self.engine.prototypes(pack)).classes
            == self.labels
        )
