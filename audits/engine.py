"""One model on one device, with its caches. Everything that embeds or scores goes through an engine."""

from collections.abc import Callable, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from audits.arrays import Float16Array, Float32Array, UInt8Array
from audits.embedding.brought import with_vectors
from audits.embedding.images import EmbeddedImages, ImageEmbedder, embed_images
from audits.embedding.prompts import OverlongPrompts, PromptEmbedder
from audits.embedding.windows import Windows, embed_windows
from audits.images.sources import Digests, Source
from audits.models.backend import Model, ModelChoice, find_model
from audits.models.devices import choose_runtime
from audits.scoring import saved
from audits.scoring.matrix import ImageMatrix, Winners
from audits.scoring.prototypes import Prototypes, weighted_means
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.text import counted, listing
from descriptor_store.pack import Pack
from descriptor_store.tokens import indistinct_classes


class IndistinctClasses(WorkbenchError):
    """Classes that the model reads alike, of which one would take all the images."""


class Engine:
    """Embeds and scores with a model, which is loaded only for what the cache lacks. Threads may share it."""

    def __init__(
        self,
        model: ModelChoice = None,
        *,
        device: str | None = None,
        precision: str | None = None,
        decoder: str | None = None,
        progress: Progress = silent,
    ) -> None:
        self.runtime = choose_runtime(device, precision, decoder)
        self.progress = progress
        self._choice = model
        self._matrices: WeakKeyDictionary[EmbeddedImages, ImageMatrix] = WeakKeyDictionary()

    @cached_property
    def model(self) -> Model:
        return find_model(self._choice)

    def warm_up(self) -> None:
        """Make the model ready for text, so that the first edit need not wait for it."""
        for _ in range(2):  # One call loads the weights, and a second has them packed for short prompts.
            self.model.encode_text(["a photo"], [self.model.tokenize("a photo")], self.runtime)

    def embed_images(self, sources: list[Source], brought: Float16Array | None = None) -> EmbeddedImages:
        """The images with the vectors that the model makes, or with those that the user `brought`."""
        if brought is not None:
            return with_vectors(sources, brought, self.model, self.runtime, self.progress)
        return embed_images(sources, self.model, self.runtime, self.progress)

    def image_embedder(self, sources: list[Source]) -> ImageEmbedder:
        """For images that are embedded a part at a time."""
        return ImageEmbedder(Digests(sources), self.model, self.runtime)

    def embed_windows(
        self, sources: list[Source], digests: UInt8Array, report: Callable[[int], None]
    ) -> list[Windows | str]:
        """Each image's overlapping crops, or why it has none. `report` is told how many images are done."""
        return embed_windows(sources, digests, self.model, self.runtime, report)

    def embed_prompts(self, prompts: Sequence[str], *, are_random: bool = False) -> Float32Array:
        """Unit vectors. A prompt past the context is an error, unless it is a control's random text."""
        return (self._random_prompts if are_random else self._prompts).embed(prompts, self.progress)

    def prototypes(self, pack: Pack) -> Prototypes:
        """The pack's matrix."""
        self.check_classes(pack)
        return self.assemble(pack, self.pack_texts(pack))

    def check_classes(self, pack: Pack) -> None:
        """Refuse no classes, and classes that the model cannot tell apart. A baseline's may be alike."""
        if not pack.classes:
            raise WorkbenchError("the pack has no classes")
        if not pack.is_baseline and (groups := indistinct_classes(pack, self.model)):
            others = f"; lint lists {counted(len(groups) - 1, 'more such set')}" if len(groups) > 1 else ""
            raise IndistinctClasses(
                f"the model {self.model.name} reads the classes {listing([*map(repr, groups[0])])} "
                f"as the same tokens, and cannot tell them apart; reword or merge them{others}"
            )

    def pack_texts(self, pack: Pack) -> Float32Array:
        """The embeddings of `pack.all_prompts()`."""
        try:
            return self.embed_prompts(pack.all_prompts())
        except OverlongPrompts as error:
            raise OverlongPrompts(error.counts, self.model.context, pack) from None

    @staticmethod
    def assemble(pack: Pack, texts: Float32Array) -> Prototypes:
        """The pack's matrix from `texts`, which has a vector for each of its prompts."""
        rows = pack.rows()
        return Prototypes(
            weighted_means(texts, [row.weights for row in rows], pack.normalize),
            np.array([row.variant.offset for row in rows], np.float32),
            np.array([row.class_index for row in rows], np.int64),
        )

    def matrix(self, vectors: Float16Array) -> ImageMatrix:
        """Vectors to score. Keep it to score them again."""
        return ImageMatrix(vectors, self.runtime.scoring_device)

    def shared_matrix(self, images: EmbeddedImages) -> ImageMatrix:
        """The one matrix of a collection's images, which lasts as long as they and this engine do."""
        return self._matrices.setdefault(images, self.matrix(images.vectors))

    def winners(
        self, images: EmbeddedImages, prototypes: Prototypes, since: tuple[Prototypes, Winners] | None = None
    ) -> Winners:
        """Top-1 of a whole collection. On a CPU, a large job starts from what earlier runs found."""
        matrix = self.shared_matrix(images)
        is_large = len(matrix) * len(prototypes) >= saved.FEWEST_SCORES
        if not is_large or self.runtime.scoring_device or images.maker is None:
            return matrix.top1(prototypes, since)
        return saved.top1_from_saved(matrix, images.identity, prototypes, since)

    @cached_property
    def _prompts(self) -> PromptEmbedder:
        return PromptEmbedder(self.model, self.runtime, are_random=False)

    @cached_property
    def _random_prompts(self) -> PromptEmbedder:
        return PromptEmbedder(self.model, self.runtime, are_random=True)
