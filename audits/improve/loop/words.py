"""The vocabulary's words that are true of a slice, as far as the model can tell."""

import numpy as np

from audits.arrays import Float32Array, Indices
from audits.improve.naming import Namer
from audits.improve.tuning.lesson import Lesson
from audits.improve.vocabulary import ANY_KIND, FITTING_KINDS, Entry, Vocabulary, embed_words
from audits.models.clip_tokenizer import clip_tokens
from descriptor_store.common.text import fold
from descriptor_store.prompts import spoken

# A word must be among this many of its kind. One colour, material or pattern rules out the next.
_TOP_OF_A_KIND, _TOP_OF_OTHER_KINDS = {"colour": 2, "material": 2, "pattern": 3}, 8
_LEAST_SHARE = 0.5
_LEAST_OF_THE_STRONGEST = 2 / 3
_MOST_THINGS = 3
# The logits by which a word must improve a caption of the images. A plain, true word may add nothing.
_LEAST_GAIN, _LEAST_GAIN_IF_DOUBTFUL = -0.3, 2.8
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
        self._sorted_kinds = set(vocabulary.kinds[vocabulary.is_regional].tolist())

    def words(self, label: int, members: Indices) -> list[str]:
        """The strongest words that suit a caption of these images: things, then details."""
        images = self._vectors[members[:_IMAGES_ASKED]].astype(np.float32)
        thing_kind, *detail_kinds = FITTING_KINDS[self._namer.kind_of(label)]
        things = self._winner(images, thing_kind) | self._seen(images, thing_kind)
        strengths = {index: x for index, x in things.items() if not self._is_a_class(index, label)}
        # Other things, such as the places that go with an activity, are mostly what the model associates.
        for kind in (kind for kind in (*detail_kinds, ANY_KIND) if kind not in FITTING_KINDS):
            strengths |= self._seen(images, kind)
        ranked = sorted(strengths, key=lambda index: -strengths[index])
        captioning = self._captioning(images, label, ranked)
        least = _LEAST_OF_THE_STRONGEST * max((strengths[index] for index in captioning), default=0)
        true = [self._vocabulary.entries[index] for index in captioning if strengths[index] >= least]
        return [
            *[entry.text for entry in true if entry.kind == thing_kind][:_MOST_THINGS],
            *[entry.text for entry in true if entry.kind != thing_kind],
        ]

    def _seen(self, images: Float32Array, kind: str) -> dict[int, float]:
        """The general words of a kind that most of the images have among their best."""
        general = np.flatnonzero((self._vocabulary.kinds == kind) & ~self._vocabulary.is_regional)
        top = min(_TOP_OF_A_KIND.get(kind, _TOP_OF_OTHER_KINDS), (len(general) + 1) // 2)
        return self._strengths(images, general, top)

    def _winner(self, images: Float32Array, kind: str) -> dict[int, float]:
        """The word, if any, that beats all of its kind on most images. Only this one may be regional.

        A look-alike from another culture, such as "ao dai" for a qipao, is always a close second.
        """
        return self._strengths(images, np.flatnonzero(self._vocabulary.kinds == kind), 1)

    def _strengths(self, images: Float32Array, words: Indices, top: int) -> dict[int, float]:
        """The words that are in the `top` for most of the images, and fit other images less.

        A word's strength is its share of the images, times how much better it fits these images than all.
        """
        if not len(words):
            return {}
        vectors = self._vocabulary.vectors[words]
        best = np.argpartition(-images @ vectors.T, top - 1)[:, :top]
        shares = np.bincount(best.ravel(), minlength=len(words)) / len(images)
        # Unusual images are further from every word, so each is measured against the average word.
        contrasts = (vectors - self._average_word) @ (images.mean(axis=0) - self._mean)
        kept = (shares >= _LEAST_SHARE) & (contrasts > 0)
        return dict(zip(words[kept].tolist(), (shares * contrasts)[kept].tolist()))

    def _captioning(self, images: Float32Array, label: int, words: list[int]) -> list[int]:
        """Those of the words that suit the class's caption of the images."""
        entries = [self._vocabulary.entries[index] for index in words]
        captions = embed_words(
            self._engine, [f"{self._names[label]}, with {entry.text}" for entry in entries]
        )
        gains = self._engine.model.logit_scale * (captions - self._class_vectors[label]) @ images.mean(axis=0)
        return [
            index
            for index, entry, gain in zip(words, entries, gains.tolist())
            if gain > (_LEAST_GAIN_IF_DOUBTFUL if self._is_doubtful(entry) else _LEAST_GAIN)
        ]

    def _is_a_class(self, index: int, label: int) -> bool:
        """Whether the word only repeats a class's name, or means another class."""
        nearness = self._class_vectors @ self._vocabulary.vectors[index]
        means_another = nearness.max() > max(nearness[label], _SYNONYM)
        return bool(means_another) or fold(self._vocabulary.entries[index].text) in self._folded_names

    def _is_doubtful(self, entry: Entry) -> bool:
        """Whether it is a material, which a photo hardly shows, or may be a culture's own name.

        A model knows little of such a name but where it is from, and so calls any East African dress "kente".
        In kinds whose regional names are not listed apart, any rare word may be one.
        """
        if entry.kind == "material" or entry.is_regional:
            return True
        return entry.kind not in (*self._sorted_kinds, ANY_KIND) and _has_a_rare_word(entry.text)


def _has_a_rare_word(text: str) -> bool:
    """CLIP's tokenizer tells which are rare: it gives each common word one token."""
    return any(len(clip_tokens(word)) > len(clip_tokens("a")) for word in text.replace("-", " ").split())
