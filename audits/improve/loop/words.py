"""The vocabulary's words that are true of a slice, as far as the model can tell."""

from dataclasses import dataclass

import numpy as np

from audits.arrays import Float32Array, Indices
from audits.improve.naming import Namer
from audits.improve.tuning.lesson import Lesson
from audits.improve.vocabulary import ANY_KIND, FITTING_KINDS, Vocabulary, embed_words
from descriptor_store.common.text import fold
from descriptor_store.prompts import spoken

_TOP_OF_A_KIND, _TOP_COLOURS = 8, 2
_LEAST_SHARE = 0.5
_LEAST_CONTRAST = 0.0
_MOST_THINGS = 3
# A word that is this near to another class's name, and nearer than to its own, means that class.
_SYNONYM = 0.88
_IMAGES_ASKED = 200


@dataclass(frozen=True)
class _Seen:
    index: int
    share: float
    contrast: float


class Describer:
    """Finds words for images of a lesson. No word is tried for its effect on the scores."""

    def __init__(self, vocabulary: Vocabulary, lesson: Lesson) -> None:
        self._vocabulary, self._vectors = vocabulary, lesson.vectors
        self._names = [fold(spoken(name)) for name in lesson.start.class_names]
        self._class_vectors = embed_words(lesson.engine, [*map(spoken, lesson.start.class_names)])
        self._namer = Namer(vocabulary, lesson.vectors, lesson.labels.classes, self._class_vectors)
        images = lesson.vectors.astype(np.float32)
        self._mean = images.mean(axis=0)
        images -= self._mean
        spread = images.T @ images / len(images)
        self._deviations = np.sqrt(((vocabulary.vectors @ spread) * vocabulary.vectors).sum(axis=1) + 1e-8)

    def words(self, label: int, members: Indices) -> list[str]:
        """What kind of its class the images show, and then their details. The surest is first in each."""
        images = self._vectors[members[:_IMAGES_ASKED]].astype(np.float32)
        thing_kind, *detail_kinds = FITTING_KINDS[self._namer.kind_of(label)]
        things = [seen for seen in self._seen(images, thing_kind) if not self._is_a_class(seen.index, label)]
        details = [seen for kind in (*detail_kinds, ANY_KIND) for seen in self._seen(images, kind)]
        details.sort(key=lambda seen: -seen.share * seen.contrast)
        return [self._vocabulary.entries[seen.index].text for seen in (*things[:_MOST_THINGS], *details)]

    def _seen(self, images: Float32Array, kind: str) -> list[_Seen]:
        """The words of a kind that most of the images have among their best, and other images less."""
        chosen = np.flatnonzero(self._vocabulary.kinds == kind)
        if not len(chosen):
            return []
        vectors = self._vocabulary.vectors[chosen]
        top = min(_TOP_COLOURS if kind == "colour" else _TOP_OF_A_KIND, (len(chosen) + 1) // 2)
        best = np.argpartition(-images @ vectors.T, top - 1)[:, :top]
        shares = np.bincount(best.ravel(), minlength=len(chosen)) / len(images)
        contrasts = vectors @ (images.mean(axis=0) - self._mean) / self._deviations[chosen]
        true = np.flatnonzero((shares >= _LEAST_SHARE) & (contrasts > _LEAST_CONTRAST))
        found = [_Seen(int(chosen[at]), float(shares[at]), float(contrasts[at])) for at in true]
        return sorted(found, key=lambda seen: -seen.share * seen.contrast)

    def _is_a_class(self, index: int, label: int) -> bool:
        """Whether the word only repeats a class's name, or means another class."""
        nearness = self._class_vectors @ self._vocabulary.vectors[index]
        means_another = nearness.max() > max(nearness[label], _SYNONYM)
        return bool(means_another) or fold(self._vocabulary.entries[index].text) in self._names
