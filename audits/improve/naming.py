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
_TOP_QUALITIES = 3
_LEAST_SHARE = 0.5
_IMAGES_ASKED = 200
_CLEAR_CONTRAST = 0.5
_CLEAR_WITH_FEW_RIVALS = 1.0  # Some style or quality always comes first, true or not.
_WORDS_IN_A_NAME = 3
_QUALITIES = ("material", "pattern", "colour")
NO_WORD = "no word fits"


@dataclass(frozen=True)
class Word:
    """An entry of the vocabulary that the model sees in a slice."""

    text: str
    kind: str
    share: float  # Of the slice's images, those that have it among their best words.
    contrast: float  # How much nearer it is to them than to other images, in standard deviations.

    @property
    def strength(self) -> float:
        return self.share * self.contrast

    @property
    def is_clear(self) -> bool:
        return self.contrast >= (
            _CLEAR_WITH_FEW_RIVALS if self.kind in (STYLE, *_QUALITIES) else _CLEAR_CONTRAST
        )


@dataclass(frozen=True)
class Words:
    """What a slice's images show, and what kind of picture they are. Each list has its best word first."""

    content: list[Word]
    style: list[Word]

    @property
    def name(self) -> str:
        """The best clear words. A style is named only where it says more than any content does."""
        content, style = ([word for word in words if word.is_clear] for words in (self.content, self.style))
        leading = [word for word in style[:2] if not content or word.strength > content[0].strength]
        return " / ".join(word.text for word in [*leading, *content][:_WORDS_IN_A_NAME]) or NO_WORD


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
        self._kinds: dict[int, str] = {}
        self._asked: dict[tuple[str, ...], tuple[Indices, Float32Array]] = {}

    def kind_of(self, label: int) -> str:
        """What kind of thing a class is, by the vote of the words nearest to its name and its images."""
        if label not in self._kinds:
            self._kinds[label] = self._vote(label)
        return self._kinds[label]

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
            content = [word for word in content if word.kind in (*_QUALITIES, ANY_KIND)]
        # Things outrank their qualities, so where no thing is clear, each quality is asked about alone.
        if not any(word.is_clear for word in content):
            if found.label is not None:  # A class's most ordinary slice stands out only from other classes.
                content = self._ranked(asked, images.mean(0) - self._mean, (*kinds, ANY_KIND), _TOP_CONTENT)
            content = [word for word in content if word.kind not in _QUALITIES]
            for kind in (kind for kind in kinds if kind in _QUALITIES):
                content += self._ranked(asked, difference, (kind,), _TOP_QUALITIES)
            content.sort(key=lambda word: -word.strength)
        return Words(content, self._ranked(asked, difference, (STYLE,), _TOP_STYLES))

    def _vote(self, label: int) -> str:
        to_name, to_images = (
            self._subject_vectors @ side[label] for side in (self._class_vectors, self._class_means)
        )
        # The images count double, since a name such as "Persian" can be of many kinds.
        nearness = to_name / (to_name.std() + 1e-9) + 2 * to_images / (to_images.std() + 1e-9)
        voters = self._subjects[np.argsort(-nearness, kind="stable")[:_VOTERS]]
        votes: Counter[str] = Counter()
        for rank, voter in enumerate(voters.tolist()):
            votes[self._vocabulary.entries[voter].kind] += _VOTERS - rank
        return votes.most_common(1)[0][0]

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
        return sorted(words, key=lambda word: -word.strength)
