"""The vocabulary's words that are true of some images, as far as the model can tell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from audits.arrays import Float16Array, Float32Array, Indices
from audits.engine import Engine
from audits.improve.slices import Slice
from audits.improve.vocabulary import ANY_KIND, FITTING_KINDS, STYLE, Vocabulary, embed_words
from descriptor_store.common.text import fold
from descriptor_store.prompts import spoken

NO_WORD = "no word fits"
_WORDS_IN_A_NAME = 3
_ACROSS_CLASSES = (STYLE, "material", "pattern", "colour")
_IMAGES_ASKED, _IMAGES_ASKED_FOR_A_KIND = 200, 24
# A text is much nearer to a word than an image is, so a class's name must count less than its images.
_WEIGHT_OF_A_NAME = 0.25
# The least share of the model's vote. A thing has many near synonyms to split it with, and a detail few.
_SHARE_OF_A_THING, _SHARE_OF_A_DETAIL, _SHARE_OF_A_STYLE = 0.11, 0.28, 0.4
# A word far behind the winner is a look-alike of that, as "fur hat" is of "fur hood".
_SHARE_OF_THE_WINNERS = 0.7
# The model knows little of a narrow or regional word but where it belongs: any long gown may be a "hanbok".
_SHARE_IF_NOT_PLAIN = 2 / 3
# Some word always wins a vote, so it must also fit these images better than others, by this many logits.
_LEAST_CONTRAST, _LEAST_CONTRAST_BY_KIND = 1.7, {"colour": 1.0, "pattern": 2.1, "material": 3.0}
# Images of several classes share less, and are set against their own classes, which are more like them.
_STRICTNESS_ACROSS_CLASSES = 0.7
# These colours stand in a vote but are never used: skin can elect them, and they can be read as a race.
_SKIN_COLOURS = ("black", "white", "brown", "beige")
# A word that is this near to another class's name, and nearer than to its own, means that class.
_SYNONYM = 0.88


@dataclass(frozen=True)
class Word:
    """An entry of the vocabulary that the model sees in some images."""

    text: str
    kind: str
    share: float  # Of the model's vote among the words of its kind, as a mean over the images.
    contrast: float  # How much better it fits them than other images, in logits.


@dataclass(frozen=True)
class _Ballot:
    """Words that compete for each image's vote, and the share of the votes that one needs."""

    kinds: tuple[str, ...]
    least_share: float
    only_plain: bool = True


def name_of(words: Sequence[Word]) -> str:
    return " / ".join(word.text for word in words[:_WORDS_IN_A_NAME]) or NO_WORD


class Namer:
    """Finds words for some of these images. No word is tried for its effect on the predictions."""

    def __init__(
        self,
        engine: Engine,
        vocabulary: Vocabulary,
        vectors: Float16Array,
        labels: Indices,
        class_names: Sequence[str],
    ) -> None:
        self._vocabulary, self._scale = vocabulary, engine.model.logit_scale
        self._vectors, self._labels = vectors, labels
        names = [*map(spoken, class_names)]
        self._class_vectors, self._folded_names = embed_words(engine, names), [*map(fold, names)]
        sums = np.zeros_like(self._class_vectors)
        np.add.at(sums, labels, vectors.astype(np.float32))
        self._class_means = sums / np.bincount(labels, minlength=len(names)).clip(1)[:, None]
        self._mean = sums.sum(axis=0) / max(len(labels), 1)
        self._kinds: dict[int, str] = {}
        self._candidates: dict[tuple[tuple[str, ...], bool], tuple[Indices, Float32Array]] = {}

    def plain_words(self, label: int, members: Indices, strictness: float = 1) -> list[Word]:
        """Plain words for these images of one class: things, then details, then styles."""
        seen = self._seen(members, self._ballots(label), self._mean, strictness)
        return [word for index, word in seen.items() if not self._is_a_class(index, label)]

    def words(self, found: Slice) -> list[Word]:
        """Words for a slice, led by those that set it apart most from the rest of its classes."""
        members, label = found.members, found.label
        usual = self._class_means[self._labels[members]].mean(axis=0)
        if label is None:
            ballots = [_Ballot((kind, ANY_KIND), _SHARE_OF_A_DETAIL) for kind in _ACROSS_CLASSES]
            ballots.append(_Ballot((STYLE,), _SHARE_OF_A_THING, only_plain=False))
            seen = self._seen(members, ballots, usual, _STRICTNESS_ACROSS_CLASSES)
        else:
            kinds = FITTING_KINDS[self._kind_of(label)]
            if_sure = (_Ballot((kind,), _SHARE_IF_NOT_PLAIN, only_plain=False) for kind in kinds)
            seen = self._seen(members, [*if_sure, *self._ballots(label)], self._mean)
            seen = {index: word for index, word in seen.items() if not self._is_a_class(index, label)}
        difference = self._scale * (self._images(members, _IMAGES_ASKED).mean(axis=0) - usual)

        def strength(index: int) -> float:
            word, apart = seen[index], float(self._vocabulary.vectors[index] @ difference)
            return math.sqrt(word.share) * (word.contrast + apart)

        return [seen[index] for index in sorted(seen, key=strength, reverse=True)]

    def _ballots(self, label: int) -> list[_Ballot]:
        thing, *details = FITTING_KINDS[self._kind_of(label)]
        return [
            _Ballot((thing, ANY_KIND), _SHARE_OF_A_THING),
            *(_Ballot((kind,), _SHARE_OF_A_DETAIL) for kind in details),
            _Ballot((STYLE,), _SHARE_OF_A_STYLE),
        ]

    def _seen(
        self, members: Indices, ballots: Sequence[_Ballot], others: Float32Array, strictness: float = 1
    ) -> dict[int, Word]:
        """The words, by index, that win enough of a ballot, and fit these images better than the `others`."""
        images, seen = self._images(members, _IMAGES_ASKED), {}
        difference = self._scale * (images.mean(axis=0) - others)
        for ballot in ballots:
            indices, vectors = self._standing(ballot.kinds, ballot.only_plain)
            shares = self._votes(images, vectors)
            least_share = max(ballot.least_share, _SHARE_OF_THE_WINNERS * shares.max(initial=0))
            elected = np.flatnonzero(shares >= strictness * least_share)
            for at in elected[np.argsort(-shares[elected], kind="stable")]:
                entry, contrast = self._vocabulary.entries[indices[at]], float(vectors[at] @ difference)
                least = strictness * _LEAST_CONTRAST_BY_KIND.get(entry.kind, _LEAST_CONTRAST)
                if contrast >= least and fold(entry.text) not in _SKIN_COLOURS:
                    seen[int(indices[at])] = Word(entry.text, entry.kind, float(shares[at]), contrast)
        return seen

    def _standing(self, kinds: tuple[str, ...], only_plain: bool) -> tuple[Indices, Float32Array]:
        """A ballot's words, less their mean, as unusual images are further from every word."""
        if (kinds, only_plain) not in self._candidates:
            words = self._vocabulary
            indices = np.flatnonzero(np.isin(words.kinds, kinds) & (words.is_plain | (not only_plain)))
            vectors = words.vectors[indices]
            self._candidates[kinds, only_plain] = indices, vectors - vectors.sum(0) / max(len(indices), 1)
        return self._candidates[kinds, only_plain]

    def _votes(self, images: Float32Array, words: Float32Array) -> Float32Array:
        logits = self._scale * images @ words.T
        return np.asarray(softmax(logits, axis=1).mean(axis=0) if len(words) else [], np.float32)

    def _images(self, members: Indices, most: int) -> Float32Array:
        return self._vectors[members[:: len(members) // most + 1]].astype(np.float32)

    def _kind_of(self, label: int) -> str:
        """What kind of thing a class is, by the vote of its images together with its name."""
        if label not in self._kinds:
            indices, vectors = self._standing(tuple(FITTING_KINDS), only_plain=False)
            images = self._images(np.flatnonzero(self._labels == label), _IMAGES_ASKED_FOR_A_KIND)
            votes = self._votes(images + _WEIGHT_OF_A_NAME * self._class_vectors[label], vectors)
            kinds = self._vocabulary.kinds[indices]
            self._kinds[label] = max(FITTING_KINDS, key=lambda kind: votes[kinds == kind].sum())
        return self._kinds[label]

    def _is_a_class(self, index: int, label: int) -> bool:
        """Whether the word only repeats a class's name, or means another class or a kind of one."""
        text = fold(self._vocabulary.entries[index].text)
        head = text.rpartition(" ")[2]
        if text in self._folded_names or (head in self._folded_names and head != self._folded_names[label]):
            return True
        nearness = self._class_vectors @ self._vocabulary.vectors[index]
        return bool(nearness.max() > max(nearness[label], _SYNONYM))
