"""One model on one device, with its caches. Everything that embeds or scores goes through an engine."""

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from audits.arrays import Float16Array, Float32Array, UInt8Array
from audits.cache import ShardTable, entry_folder, keys_of
from audits.embedding.images import EmbeddedImages, embed_images
from audits.images.sources import Source
from audits.models.backend import Model, find_model
from audits.models.devices import choose_runtime
from audits.models.tokenizer import Tokenize, tokenizer_for
from audits.scoring import scores
from audits.scoring.prototypes import Prototypes, weighted_means
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.text import counted
from descriptor_store.pack import Pack

if TYPE_CHECKING:
    from audits.models.encoder import Encoder

_PROMPT_BATCH = 512


class OverlongPrompts(WorkbenchError):
    """Prompts past the model's context, with their token counts."""

    def __init__(self, counts: dict[str, int], context: int, subject: str | None = None) -> None:
        self.counts = counts
        prompt, count = next(iter(counts.items()))
        others = f" ({counted(len(counts) - 1, 'more is', 'more are')} too long)" if len(counts) > 1 else ""
        super().__init__(
            f"{subject or repr(prompt)} makes a prompt of {count} tokens, "
            f"but the model reads only {context}; shorten it{others}"
        )


class Engine:
    """Loads the model only when something is not in the cache. Threads may share an engine."""

    def __init__(
        self,
        model: str | None = None,
        *,
        device: str | None = None,
        precision: str | None = None,
        decoder: str | None = None,
        progress: Progress = silent,
    ) -> None:
        self.runtime = choose_runtime(device, precision, decoder)
        self.progress = progress
        self._model_name = model
        self._loading = threading.RLock()
        self._encoder: Encoder | None = None

    @cached_property
    def model(self) -> Model:
        return find_model(self._model_name)

    @cached_property
    def tokenize(self) -> Tokenize:
        return tokenizer_for(self.model)

    @property
    def encoder(self) -> "Encoder":
        with self._loading:
            if self._encoder is None:
                from audits.models.encoder import Encoder

                self._encoder = Encoder(self.model, self.runtime)
            return self._encoder

    def embed_images(self, sources: list[Source]) -> EmbeddedImages:
        def encode(pixels: UInt8Array) -> Float32Array:
            return self.encoder.encode_images(pixels)

        return embed_images(sources, self.model, self.runtime, encode, self.progress)

    def embed_prompts(self, prompts: Sequence[str], *, are_random: bool = False) -> Float32Array:
        """Unit vectors. A prompt past the context is an error, unless it is a control's random text."""
        table = self._random_prompts if are_random else self._prompts
        keys = keys_of(prompt.encode(errors="backslashreplace") for prompt in prompts)
        vectors, found = table.get(keys)
        if found.all():
            return vectors
        places: dict[str, list[int]] = {}
        for index in np.flatnonzero(~found).tolist():
            places.setdefault(prompts[index], []).append(index)
        task = "Encoding random controls" if are_random else "Encoding prompts"
        self.progress(task, 0, len(places))
        tokens = self._tokens(places, may_cut=are_random)
        ordered = sorted(tokens, key=tokens.__getitem__)
        for start in range(0, len(ordered), _PROMPT_BATCH):
            batch = ordered[start : start + _PROMPT_BATCH]
            encoded = self.encoder.encode_prompts(batch, [tokens[prompt] for prompt in batch])
            table.put(keys[[places[prompt][0] for prompt in batch]], encoded)
            for prompt, vector in zip(batch, encoded):
                vectors[places[prompt]] = vector
            self.progress(task, start + len(batch), len(ordered))
        return vectors

    def warm_up(self) -> None:
        """Load the text tower and have it pack its weights, or the first edit would wait for both."""
        for _ in range(2):
            self.encoder.encode_prompts(["a photo"], [self.tokenize("a photo")])

    def prototypes(self, pack: Pack) -> Prototypes:
        """The pack's matrix."""
        if not pack.classes:
            raise WorkbenchError("the pack has no classes")
        return self.assemble(pack, self.pack_texts(pack))

    def pack_texts(self, pack: Pack) -> Float32Array:
        """The embeddings of `pack.all_prompts()`."""
        try:
            return self.embed_prompts(pack.all_prompts())
        except OverlongPrompts as error:
            raise OverlongPrompts(error.counts, self.model.context, _subject(pack, error.counts)) from None

    @staticmethod
    def assemble(pack: Pack, texts: Float32Array) -> Prototypes:
        rows = pack.rows()
        return Prototypes(
            weighted_means(texts, [row.weights for row in rows], pack.normalize),
            np.array([row.variant.offset for row in rows], np.float32),
            np.array([row.class_index for row in rows], np.int64),
        )

    def top1(
        self,
        images: Float16Array,
        prototypes: Prototypes,
        since: tuple[Prototypes, scores.Winners] | None = None,
    ) -> scores.Winners:
        """`since` is an earlier result for the same images, of which all that can be is reused."""
        if since:
            return scores.updated_top1(images, prototypes, since, self.runtime.scoring_device)
        return scores.top1(images, prototypes, self.runtime.scoring_device)

    def topk(self, images: Float16Array, prototypes: Prototypes, k: int) -> scores.Winners:
        return scores.topk(images, prototypes, k, self.runtime.scoring_device)

    def columns(self, images: Float16Array, prototypes: Prototypes) -> Float32Array:
        return scores.columns(images, prototypes, self.runtime.scoring_device)

    def _tokens(self, prompts: Iterable[str], may_cut: bool) -> dict[str, list[int]]:
        context = self.model.context
        tokens = {prompt: self.tokenize(prompt) for prompt in prompts}
        overlong = {prompt: len(ids) for prompt, ids in tokens.items() if len(ids) > context}
        if overlong and not may_cut:
            raise OverlongPrompts(overlong, context)
        return tokens | {prompt: tokens[prompt][: context - 1] + tokens[prompt][-1:] for prompt in overlong}

    @cached_property
    def _prompts(self) -> ShardTable:
        return ShardTable(entry_folder("prompts", self.model.hash), (np.float32, self.model.width))

    @cached_property
    def _random_prompts(self) -> ShardTable:
        return ShardTable(entry_folder("prompts", self.model.hash, "random"), (np.float32, self.model.width))


def _subject(pack: Pack, overlong: dict[str, int]) -> str:
    """Name the descriptor behind the first of these prompts."""
    first = next(iter(overlong))
    return next(
        f"the descriptor {variant.descriptors[position].text!r} of {variant.name or cls.name!r}"
        if variant.descriptors
        else f"the name {variant.name or cls.name!r}"
        for cls in pack.classes
        for variant in cls.variants
        for position, (prompt, _) in enumerate(pack.prompts(cls, variant))
        if prompt == first
    )
