"""How many packs have been tried on the same images. The best of many is partly the luckiest."""

from functools import cache

from audits.compare.predictions import PerImage
from audits.holdout.split import is_listed, listed
from descriptor_store.history import Store, data_sets
from descriptor_store.history.data_sets import Trial


def earlier_packs(store: Store, trial: Trial, images: PerImage) -> int:
    """The other packs that were audited on any of these images before this pair first was."""
    digests = images.collection.images.digests[images.judged]

    @cache
    def shares_images(data: str) -> bool:
        return data == trial.data or bool(is_listed(digests, data_sets.images_of(store, data)).any())

    tried = set()
    for earlier in data_sets.trials(store):
        if shares_images(earlier.data):
            if (earlier.before, earlier.after) == (trial.before, trial.after):
                break
            tried.add(earlier.after)
    return len(tried - {trial.after})


def keep_trial(store: Store, trial: Trial, images: PerImage) -> None:
    with store.transaction():
        data_sets.keep_images(store, trial.data, listed(images.collection.readable_digests))
        data_sets.keep_trial(store, trial)
