"""Words for a slice: first true of its images, and then setting them apart. Pure functions of arrays."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from audits.arrays import Float16Array, Float32Array, Indices
from audits.improve.slices import Slice
from audits.improve.vocabulary import ANY_KIND, FITTING_KINDS, STYLE, Vocabulary

_VOTERS = 15
_TOP_CONTENT = 20
_TOP_STYLES = 12
_LEAST_SHARE = 0.5
_IMAGES_ASKED = 200
_ACROSS_CLASSES = ("material", "pattern", "colour", ANY_KIND)


@dataclass(frozen=True)
class Word:
    """An entry of the vocabulary that the model sees in a slice."""

    text: str
    kind: str
    share: float  # Of the slice's images, those that have it among their best words.
    contrast: float  # How much nearer it is to them than to other images, in standard deviations.


@dataclass(frozen=True)
class Words:
    """What a slice's images show, and what kind of picture they are. Each list has its best word first."""

    content: list[Word]
    style: list[Word]


class Namer:
    """Finds words for slices of these images. `class_vectors` are `embed_words` of the class names."""

    def __init__(
        self, vocabulary: Vocabulary, vectors: Float16Array, labels: Indices, class_vectors: Float32Array
    ) -> None:
        self._vocabulary, self._class_vectors = vocabulary, class_vectors
        self._vectors, self._labels = vectors.astype(np.float32), labels
        self._sizes = np.bincount(labels, minlength=len(class_vectors))
        sums = np.zeros_like(class_vectors)
        np.add.at(sums, labels, self._vectors)
        self._class_means = sums / np.maximum(self._sizes, 1).astype(np.float32)[:, None]
        self._mean = self._vectors.mean(0)
        centred, words = self._vectors - self._mean, vocabulary.vectors
        variances = ((words @ (centred.T @ centred / len(centred))) * words).sum(1)
        self._deviations = np.sqrt(np.maximum(variances, 1e-8))
        self._subjects = np.flatnonzero(np.isin(vocabulary.kinds, list(FITTING_KINDS)))
        self._subject_vectors = words[self._subjects]
        self._asked: dict[tuple[str, ...], tuple[Indices, Float32Array]] = {}

    def kind_of(self, label: int) -> str:
        """What kind of thing a class is, by the vote of the words nearest to its name and its images."""
        nearness = self._subject_vectors @ (self._class_vectors[label] + self._class_means[label])
        voters = self._subjects[np.argsort(-nearness, kind="stable")[:_VOTERS]]
        votes: Counter[str] = Counter()
        for rank, voter in enumerate(voters.tolist()):
            votes[self._vocabulary.entries[voter].kind] += _VOTERS - rank
        return votes.most_common(1)[0][0]

    def words(self, found: Slice) -> Words:
        """A slice is set against the rest of its classes; a whole class, against all images."""
        images, labels = self._vectors[found.members], self._labels[found.members]
        is_whole = found.label is not None and len(images) == self._sizes[found.label]
        others = self._mean if is_whole else self._class_means[labels].mean(0)
        # The class mean includes the slice, which would hide part of the difference.
        outside = 1 - len(images) / (len(self._labels) if is_whole else self._sizes[np.unique(labels)].sum())
        difference = (images.mean(0) - others) / max(outside, 1e-3)
        asked = images[:: len(images) // _IMAGES_ASKED + 1]
        kinds = FITTING_KINDS[self.kind_of(int(np.bincount(labels).argmax()))]
        content = self._ranked(asked, difference, (*kinds, ANY_KIND), _TOP_CONTENT)
        if found.label is None:
            content = [word for word in content if word.kind in _ACROSS_CLASSES]
        return Words(content, self._ranked(asked, difference, (STYLE,), _TOP_STYLES))

    def _ranked(
        self, images: Float32Array, difference: Float32Array, kinds: tuple[str, ...], top: int
    ) -> list[Word]:
        """The words that are among the `top` of these kinds for most images, by truth times contrast."""
        if kinds not in self._asked:
            chosen = np.flatnonzero(np.isin(self._vocabulary.kinds, kinds))
            self._asked[kinds] = chosen, self._vocabulary.vectors[chosen]
        chosen, vectors = self._asked[kinds]
        if not len(chosen):
            return []
        top = min(top, (len(chosen) + 1) // 2)
        best = np.argpartition(-images @ vectors.T, top - 1)[:, :top]
        shares = np.bincount(best.ravel(), minlength=len(chosen)) / len(images)
        true = np.flatnonzero(shares >= _LEAST_SHARE)
        contrasts = vectors[true] @ difference / self._deviations[chosen[true]]
        entries = [self._vocabulary.entries[index] for index in chosen[true]]
        words = [
            Word(entry.text, entry.kind, share, contrast)
            for entry, share, contrast in zip(entries, shares[true].tolist(), contrasts.tolist())
            if contrast > 0
        ]
        return sorted(words, key=lambda word: -word.share * word.contrast)
