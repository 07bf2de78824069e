"""Image vectors on the device that scores them. They go there once, and only results come back."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from audits.arrays import Float16Array, Float32Array, Indices, Mask
from audits.models.devices import device_lock, is_out_of_memory, trouble_of
from audits.models.fallbacks import note_once
from audits.scoring import reductions
from audits.scoring.numpy_backend import HostImages, within_rounding
from audits.scoring.prototypes import Prototypes
from audits.scoring.reductions import Backend, Upsets

NEAR_TIE = 2e-4
_Result = TypeVar("_Result")


class Winners(NamedTuple):
    """Winning prototype rows, their classes and their scores."""

    rows: Indices
    classes: Indices
    scores: Float32Array


class ImageMatrix:
    """Images to score on a torch `device`, or with NumPy if that is None. Threads may share it."""

    def __init__(self, vectors: Float16Array, device: str | None = None) -> None:
        self._vectors, self._device = vectors, device
        self._backend: Backend = HostImages(vectors)
        if device:
            from audits.scoring.torch_backend import DeviceImages

            self._backend = DeviceImages(vectors, device)

    def __len__(self) -> int:
        return len(self._vectors)

    @property
    def has_left_its_device(self) -> bool:
        return self._device is not None and isinstance(self._backend, HostImages)

    def take(self, rows: Indices) -> "ImageMatrix":
        """Some of the images. What is on the device is copied there."""
        part = ImageMatrix(self._vectors[rows])
        part._backend = self._run(lambda backend: backend.part(part._vectors, rows))
        part._device = self._device
        return part

    def top1(self, prototypes: Prototypes, since: tuple[Prototypes, Winners] | None = None) -> Winners:
        """Each image's best variant. A tie goes to the first.

        `since` is a result for the same images, of which what still holds may be reused.
        """
        # A GPU scores every row in less time than the host takes to sort out which have changed.
        is_fused = self._run(lambda backend: backend.is_fused)
        if since and not is_fused and (winners := self._updated(prototypes, *since)):
            return winners
        # A product can round equal rows differently, so only the first of them may compete.
        distinct = np.unique(prototypes.first_copies)
        rivals = prototypes.take(distinct)
        best, scores = self._run(lambda backend: backend.top1(rivals))
        rows = best if len(rivals) == len(prototypes) else distinct[best]
        return Winners(rows, prototypes.classes[rows], scores)

    def topk(self, prototypes: Prototypes, k: int) -> Winners:
        """Each image's k best classes, best first, each with its winning variant."""
        rows, scores = self._run(lambda backend: reductions.topk(backend, prototypes, k))
        return Winners(rows, prototypes.classes[rows], scores)

    def columns(self, prototypes: Prototypes) -> Float32Array:
        """Every image's score for a few chosen rows (see `Prototypes.take`)."""
        return self._run(lambda backend: reductions.columns(backend, prototypes))

    def margins(self, prototypes: Prototypes, labels: Indices, right: Mask) -> Float32Array:
        """How far each image's class scores above the best other one. NaN where the pack lacks the class."""
        found = self._run(lambda backend: reductions.margins(backend, prototypes, labels, right))
        return np.where(np.isfinite(found), found, np.float32("nan"))

    def upsets(self, best_two: Winners, stand_ins: Prototypes, rows: Indices) -> Upsets:
        """The winners that change if each stand-in alone replaces one of the `rows` behind `best_two`."""
        return self._run(
            lambda backend: reductions.upsets(backend, best_two.rows, best_two.scores, stand_ins, rows)
        )

    def _run(self, work: Callable[[Backend], _Result]) -> _Result:
        """On a full device the images first stop staying there. From a failing one they go to the CPU."""
        while True:
            backend = self._backend
            try:
                with device_lock(self._device):
                    return work(backend)
            except RuntimeError as error:
                if isinstance(backend, HostImages):
                    raise
                if is_out_of_memory(error) and backend.make_room():
                    continue
                note_once(f"{self._device} {trouble_of(error)}; images are scored on the CPU")
                self._backend = HostImages(self._vectors)

    def _updated(self, prototypes: Prototypes, old: Prototypes, winners: Winners) -> Winners | None:
        """A winner that remains need only beat the new rows. None if that saves little."""
        row_of = dict(zip(prototypes.identities, prototypes.first_copies.tolist()))
        moved_to = np.array([row_of.get(identity, -1) for identity in old.identities])
        kept, new = moved_to[np.unique(old.first_copies)], np.setdiff1d(prototypes.first_copies, moved_to)
        rows, scores = moved_to[winners.rows], winners.scores.copy()
        is_open = rows < 0
        is_reordered = (np.diff(kept[kept >= 0]) < 0).any()  # That changes who wins a tie.
        if is_reordered or len(new) / len(prototypes) + is_open.sum() / max(len(self), 1) > 0.5:
            return None
        if len(new):
            best = self.top1(prototypes.take(new))
            is_open |= within_rounding(scores, best.scores)
            wins = best.scores > scores
            rows[wins], scores[wins] = new[best.rows[wins]], best.scores[wins]
        if len(unsettled := np.flatnonzero(is_open)):
            rows[unsettled], _, scores[unsettled] = self.take(unsettled).top1(prototypes)
        return Winners(rows, prototypes.classes[rows], scores)
