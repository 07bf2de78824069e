"""How many packs have been tried on the same images. The best of many is partly the luckiest."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from audits.compare.predictions import PerImage, Side
from audits.holdout.collection import Collection
from audits.holdout.split import is_listed, listed
from descriptor_store.history import Store, data_sets
from descriptor_store.history.data_sets import AuditedPair
from descriptor_store.history.database import ReadOnlyStore

# In place of the pack before, so that no later audit is taken for a repeat, which would count no rival.
_CANDIDATE = "candidate"


def earlier_packs(store: Store, trial: AuditedPair, images: PerImage) -> int:
    """The other packs that were tried on any of these images before this pair first was."""
    digests = images.collection.images.digests[images.judged]

    @cache
    def shares_images(data: str) -> bool:
        return data == trial.data or bool(is_listed(digests, data_sets.images_of(store, data)).any())

    tried = set()
    for earlier in data_sets.trials(store):
        if shares_images(earlier.data):
            if (earlier.before, earlier.after) == (trial.before, trial.after):
                break
            if (earlier.before, earlier.after) != (_CANDIDATE, trial.before):  # A yardstick is no rival.
                tried.add(earlier.after)
    return len(tried - {trial.after})


def keep_trial(store: Store, trial: AuditedPair, collection: Collection) -> None:
    with store.transaction():
        data_sets.keep_images(store, trial.data, listed(collection.readable_digests))
        data_sets.keep_trial(store, trial)


def keep_candidates(store: Store, sides: Sequence[Side]) -> None:
    """Record packs whose figures were shown outside an audit. They are rivals in later audits."""
    collection = sides[0].collection
    data = hashlib.sha256(listed(collection.readable_digests)).hexdigest()
    with suppress(ReadOnlyStore), store.transaction():
        keep_trial(store, AuditedPair(_CANDIDATE, sides[0].hashes, data), collection)
        for side in sides[1:]:
            data_sets.keep_trial(store, AuditedPair(_CANDIDATE, side.hashes, data))
