"""The vocabulary's words that are true of a slice, as far as the model can tell."""

import numpy as np

from audits.arrays import Float32Array, Indices
from audits.improve.naming import Namer
from audits.improve.tuning.lesson import Lesson
from audits.improve.vocabulary import ANY_KIND, FITTING_KINDS, Entry, Vocabulary, embed_words
from audits.models.clip_tokenizer import clip_tokens
from descriptor_store.common.text import fold
from descriptor_store.prompts import spoken

_TOP_OF_A_KIND, _TOP_COLOURS = 8, 2
_LEAST_SHARE = 0.5
_MOST_THINGS = 3
# The logits by which a word must improve a caption of the images, and the least part of the best word's gain.
_LEAST_GAIN, _LEAST_GAIN_IF_DOUBTFUL, _LEAST_OF_THE_BEST = 0.3, 2.8, 0.35
# A word that is this near to another class's name, and nearer than to its own, means that class.
_SYNONYM = 0.88
_IMAGES_ASKED = 200


class Describer:
    """Finds words for images of a lesson. No word is tried for its effect on the predictions."""

    def __init__(self, vocabulary: Vocabulary, lesson: Lesson) -> None:
        self._vocabulary, self._engine, self._vectors = vocabulary, lesson.engine, lesson.vectors
        self._names = [*map(spoken, lesson.start.class_names)]
        self._folded_names = set(map(fold, self._names))
        self._class_vectors = embed_words(lesson.engine, self._names)
        self._namer = Namer(vocabulary, lesson.vectors, lesson.labels.classes, self._class_vectors)
        self._mean = lesson.vectors.mean(axis=0, dtype=np.float32)
        self._average_word = vocabulary.vectors.mean(axis=0)

    def words(self, label: int, members: Indices) -> list[str]:
        """The words that make "a photo of CLASS" a better caption of these images: things, then details."""
        images = self._vectors[members[:_IMAGES_ASKED]].astype(np.float32)
        thing_kind, *detail_kinds = FITTING_KINDS[self._namer.kind_of(label)]
        things = [index for index in self._seen(images, thing_kind) if not self._is_a_class(index, label)]
        # Other things, such as the places that go with an activity, are mostly what the model associates.
        kinds = [kind for kind in (*detail_kinds, ANY_KIND) if kind not in FITTING_KINDS]
        details = [index for kind in kinds for index in self._seen(images, kind)]
        entries = [self._vocabulary.entries[index] for index in (*things, *details)]
        captions = embed_words(
            self._engine, [f"{self._names[label]}, with {entry.text}" for entry in entries]
        )
        gains = self._engine.model.logit_scale * (captions - self._class_vectors[label]) @ images.mean(axis=0)
        least = max(_LEAST_GAIN, _LEAST_OF_THE_BEST * gains.max(initial=0))
        spare = {
            entry.text: gain - (max(least, _LEAST_GAIN_IF_DOUBTFUL) if _is_doubtful(entry) else least)
            for entry, gain in zip(entries, gains.tolist())
        }
        true = sorted((entry for entry in entries if spare[entry.text] > 0), key=lambda e: -spare[e.text])
        return [
            *[entry.text for entry in true if entry.kind == thing_kind][:_MOST_THINGS],
            *[entry.text for entry in true if entry.kind != thing_kind],
        ]

    def _seen(self, images: Float32Array, kind: str) -> list[int]:
        """The words of a kind that most of the images have among their best, and other images less."""
        chosen = np.flatnonzero(self._vocabulary.kinds == kind)
        if not len(chosen):
            return []
        vectors = self._vocabulary.vectors[chosen]
        top = min(_TOP_COLOURS if kind == "colour" else _TOP_OF_A_KIND, (len(chosen) + 1) // 2)
        best = np.argpartition(-images @ vectors.T, top - 1)[:, :top]
        shares = np.bincount(best.ravel(), minlength=len(chosen)) / len(images)
        # Unusual images are further from every word, so each is measured against the average word.
        contrasts = (vectors - self._average_word) @ (images.mean(axis=0) - self._mean)
        return [*map(int, chosen[(shares >= _LEAST_SHARE) & (contrasts > 0)])]

    def _is_a_class(self, index: int, label: int) -> bool:
        """Whether the word only repeats a class's name, or means another class."""
        nearness = self._class_vectors @ self._vocabulary.vectors[index]
        means_another = nearness.max() > max(nearness[label], _SYNONYM)
        return bool(means_another) or fold(self._vocabulary.entries[index].text) in self._folded_names


def _is_doubtful(entry: Entry) -> bool:
    """Whether it is a material, which a photo hardly shows, or holds a rare word.

    A model knows little of a rare word but where it is from, and so calls any East African dress "kente".
    CLIP's tokenizer tells which are rare: it gives each common word one token.
    """
    tokenize = clip_tokens
    is_rare = any(len(tokenize(word)) > len(tokenize("a")) for word in entry.text.replace("-", " ").split())
    return entry.kind == "material" or (is_rare and entry.kind != ANY_KIND)
