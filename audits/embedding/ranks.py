"""Filling the cache ahead of time, alone or as one rank of a `torchrun` job."""

import os
from dataclasses import dataclass

from audits.data import Dataset
from audits.engine import Engine


@dataclass(frozen=True)
class Embedded:
    """`images` is `embedded` + `cached` + the number skipped. A copy of another image counts as cached."""

    images: int
    embedded: int
    cached: int
    skipped: list[dict[str, str]]
    rank: int
    ranks: int


def prefill(engine: Engine, data: Dataset) -> Embedded:
    """Ranks share nothing but the cache, so any of them can die and be run again."""
    launched = "LOCAL_RANK" in os.environ
    rank, ranks = (
        (int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))) if launched else (0, 1)
    )
    paths = data.paths[rank::ranks]
    images = engine.embed_images(data.sources[rank::ranks])
    skipped = [{"path": paths[row], "reason": reason} for row, reason in images.failures.items()]
    cached = len(paths) - images.newly_embedded - len(skipped)
    return Embedded(len(paths), images.newly_embedded, cached, skipped, rank, ranks)
