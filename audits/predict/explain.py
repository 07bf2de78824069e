"""Why this class, and why not that one: each descriptor's part in the two scores."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from audits.arrays import Float16Array, Indices, UInt8Array, positions_by_value
from audits.engine import Engine
from audits.images.sources import Source
from audits.scoring.prototypes import Prototypes
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.results import Result
from descriptor_store.pack import Pack

RivalKind = Literal["chosen", "bare names", "runner-up"]

_TICKS = 100  # The ends of a scale are whole hundredths.
_NARROWEST_TICKS = 5


@dataclass(frozen=True)
class PromptScore:
    """One prompt's part in a score. `descriptor` is None where a variant is scored by its bare name."""

    descriptor: str | None
    prompt: str
    weight: float
    similarity: float
    contribution: float


@dataclass(frozen=True)
class Evidence:
    """A class's best variant. The contributions and the offset add up to the score, but for rounding.

    A contribution is `stretch` times the similarity times the descriptor's share of the weights.
    `stretch` is 1 unless the pack normalises its prototypes. `parts` are in pack order.
    """

    label: str
    variant: str | None
    score: float
    offset: float
    stretch: float
    parts: tuple[PromptScore, ...]

    @property
    def title(self) -> str:
        return f"{self.label} ({self.variant})" if self.variant else self.label

    @property
    def mean(self) -> float:
        """The weighted mean of the similarities."""
        return sum(part.contribution for part in self.parts) / self.stretch

    @property
    def ranked(self) -> list[PromptScore]:
        return sorted(self.parts, key=lambda part: -part.similarity)

    @property
    def is_weighted(self) -> bool:
        return len({part.weight for part in self.parts}) > 1


@dataclass(frozen=True)
class Explanation(Result):
    """The evidence for an image's class and for a rival. A pack of one class has no rival and no margin."""

    winner: Evidence
    rival: Evidence | None = None
    rival_kind: RivalKind | None = None
    margin: float | None = None

    @property
    def sides(self) -> list[Evidence]:
        return [self.winner, self.rival] if self.rival else [self.winner]

    @property
    def scale(self) -> tuple[float, float]:
        """The similarities of an empty and of a full bar. From 0, all bars would look alike."""
        values = [part.similarity * _TICKS for side in self.sides for part in side.parts]
        high = math.ceil(max(values))
        return min(math.floor(min(values)) - 1, high - _NARROWEST_TICKS) / _TICKS, high / _TICKS

    def fill(self, similarity: float) -> float:
        """The length of a bar, from 0 to 1."""
        low, high = self.scale
        return (similarity - low) / (high - low)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def explain_image(
    engine: Engine, pack: Pack, name: str, image: Source, rival: str | None
) -> tuple[Explanation, UInt8Array]:
    """One image's explanation, and its hash as the only row of an array."""
    rivals = [] if rival is None else [pack.classes[pack.class_index(rival)].name]
    embedded = engine.embed_images([image])
    if embedded.failures:
        raise WorkbenchError(f"{name}: {embedded.failures[0]}")
    return explain_vectors(engine, pack, embedded.vectors, [rivals])[0], embedded.digests


def explain_vectors(
    engine: Engine, pack: Pack, vectors: Float16Array, rivals: Sequence[Sequence[str | None]] = ()
) -> list[Explanation]:
    """Explain embedded images, each against the first of its `rivals` that is a class and did not win.

    Where there is none, the rival is the class that bare names would pick, else the runner-up.
    """
    engine.check_classes(pack)
    if not len(vectors):
        return []
    weigher = _Weigher(engine, pack)
    best = engine.matrix(vectors).top1(weigher.prototypes)
    winners = weigher.for_rows(vectors, best.rows, best.scores.tolist())
    if len(pack.classes) == 1:
        return [Explanation(winner) for winner in winners]

    position: dict[str | None, int] = {name: index for index, name in enumerate(pack.class_names)}
    classes = np.array(
        [
            next((position[name] for name in names if name in position and name != winner.label), -1)
            for names, winner in zip(rivals or [()] * len(winners), winners, strict=True)
        ]
    )
    kinds: list[RivalKind] = ["chosen"] * len(vectors)
    if (lacking := np.flatnonzero(classes < 0)).size:
        won = best.classes[lacking]
        matrix = engine.matrix(vectors[lacking])
        by_name = matrix.top1(engine.prototypes(pack.baseline())).classes
        first, second = matrix.topk(weigher.prototypes, 2).classes.T
        # In a near tie, top-k may put first the class that top-1 put second.
        classes[lacking] = np.where(by_name != won, by_name, np.where(first != won, first, second))
        for index, differs in zip(lacking.tolist(), (by_name != won).tolist()):
            kinds[index] = "bare names" if differs else "runner-up"
    return [
        Explanation(winner, rival, kind, max(0.0, winner.score - rival.score))
        for winner, rival, kind in zip(winners, weigher.for_classes(vectors, classes), kinds)
    ]


class _Weigher:
    """Scores each image against the prompts of one variant only, however large the pack."""

    def __init__(self, engine: Engine, pack: Pack) -> None:
        self._engine, self._pack = engine, pack
        self._texts = engine.pack_texts(pack)
        self._rows = pack.rows()
        self.prototypes = engine.assemble(pack, self._texts)

    def for_classes(self, vectors: Float16Array, classes: Indices) -> list[Evidence]:
        rows, scores = np.empty(len(vectors), np.int64), np.empty(len(vectors))
        for cls, images in positions_by_value(classes).items():
            variants = np.flatnonzero(self.prototypes.classes == cls)
            best = self._engine.matrix(vectors[images]).top1(self.prototypes.take(variants))
            rows[images], scores[images] = variants[best.rows], best.scores
        return self.for_rows(vectors, rows, scores.tolist())

    def for_rows(self, vectors: Float16Array, rows: Indices, scores: list[float]) -> list[Evidence]:
        found: dict[int, Evidence] = {}
        for row, images in positions_by_value(rows).items():
            cls, variant = self._rows[row].cls, self._rows[row].variant
            texts = self._texts[self._rows[row].prompts]
            prompts, weights = zip(*self._pack.prompts(cls, variant))
            descriptors: list[str | None] = [descriptor.text for descriptor in variant.descriptors] or [None]
            shares = np.array(weights) / sum(weights)
            stretch = 1 / float(np.linalg.norm(shares @ texts)) if self._pack.normalize else 1.0
            each = Prototypes(
                texts.astype(np.float16), np.zeros(len(texts), np.float32), np.arange(len(texts))
            )
            for image, cosines in zip(images.tolist(), self._engine.matrix(vectors[images]).columns(each)):
                contributions = (stretch * shares * cosines).tolist()
                parts = map(PromptScore, descriptors, prompts, weights, cosines.tolist(), contributions)
                found[image] = Evidence(
                    cls.name, variant.name, scores[image], variant.offset, stretch, tuple(parts)
                )
        return [found[image] for image in range(len(rows))]
