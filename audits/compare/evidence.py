"""The counts that a verdict rests on. A file that is listed twice is no new evidence."""

from dataclasses import dataclass, replace

import numpy as np

from audits.arrays import Indices, Mask
from audits.compare.predictions import PerImage
from audits.holdout.split import families
from audits.images.copies import digest_words, first_alike
from audits.statistics.comparison import Comparison, compare
from audits.statistics.paired import FIXED, WRONG
from audits.statistics.rows import Outcomes
from audits.statistics.verdict import Edit, Verdict, confirmed_gains, decide
from descriptor_store.common.text import counted

_BEST_FIRST = ("improved", "unchanged", "inconclusive", "harmed")


@dataclass(frozen=True)
class Count:
    """One count of an audit's images.

    `paired` has the images whose label both packs have, and `whole` also the others. `earned` is `paired`
    without the fixes that came from deleting the class that took the image.
    """

    paired: Comparison
    whole: Comparison
    earned: Comparison
    # What to say before figures of this count, if the tables show another.
    preface: str | None = None

    def introduced(self, reasons: list[str]) -> list[str]:
        return [self.preface, *reasons] if self.preface and reasons else reasons

    def verdict(self, edit: Edit) -> Verdict:
        verdict = decide(self.paired, edit)
        if confirmed_gains(self.earned, edit.earlier_packs):
            return verdict
        return verdict.withheld(
            "The gain comes from deleting classes that took these images, and nothing here shows "
            "what becomes of their own."
        )


@dataclass(frozen=True)
class AuditEvidence:
    """The images as listed and, if `repeats` rows repeat a file, with each file once. Both must hold."""

    edit: Edit
    counts: list[Count]
    repeats: int
    # The rows that the second count leaves out.
    spare: Mask

    @property
    def rows(self) -> Comparison:
        return self.counts[0].paired

    @property
    def repeats_decide(self) -> bool:
        return self.verdict().word != self.counts[0].verdict(self.edit).word

    def verdict(self) -> Verdict:
        listed, once = (count.verdict(self.edit) for count in (self.counts[0], self.counts[-1]))
        if _BEST_FIRST.index(once.word) <= _BEST_FIRST.index(listed.word):
            return listed
        return replace(once, reasons=self.counts[-1].introduced(once.reasons))


def weigh(images: PerImage, edit: Edit, seed: int) -> AuditEvidence:
    collection = images.collection
    counts = [_count(images, images.eligible, collection.clusters, seed)]
    files = first_alike(digest_words(collection.images.digests))
    is_repeat = images.judged & (files != np.arange(len(files)))
    if not (repeats := int(is_repeat.sum())):
        return AuditEvidence(edit, counts, repeats, is_repeat)
    # One file under two labels or groups stays in both, as one cluster.
    copies = np.flatnonzero(np.isin(files, files[is_repeat]) & (images.outcome >= 0))
    columns = [files, images.labels.cells, *(by.codes for by in collection.column_groupings)]
    firsts = np.unique(np.stack([codes[copies] for codes in columns], axis=1), axis=0, return_index=True)[1]
    spare = np.zeros(len(files), bool)
    spare[np.delete(copies, firsts)] = True
    is_tied = collection.cluster is not None or (is_repeat & ~spare).any()
    files = np.where(images.outcome < 0, np.arange(len(files)), files)
    clusters = families(files, collection.cluster) if is_tied else None
    once = _count(images, images.eligible & ~spare, clusters, seed)
    preface = f"{counted(repeats, 'row repeats', 'rows repeat')} a file. With each file counted once:"
    return AuditEvidence(edit, [*counts, replace(once, preface=preface)], repeats, spare & images.judged)


def _count(images: PerImage, chosen: Mask, clusters: Indices | None, seed: int) -> Count:
    def rows_of(mask: Mask, outcome: Indices) -> Comparison:
        rows = np.flatnonzero(mask)
        return compare(
            Outcomes(outcome[rows], None if clusters is None else clusters[rows]),
            images.labels.classes[rows],
            images.classes.names,
            [grouping.take(rows) for grouping in images.collection.groupings],
            seed,
        )

    in_both = chosen & images.counted
    unearned = in_both & (images.outcome == FIXED) & ~images.classes.in_after[images.before]
    paired = rows_of(in_both, images.outcome)
    return Count(
        paired=paired,
        whole=rows_of(chosen, images.outcome) if (chosen != in_both).any() else paired,
        earned=rows_of(in_both, np.where(unearned, WRONG, images.outcome)) if unearned.any() else paired,
    )
