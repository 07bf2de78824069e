"""Filling the cache ahead of time, alone or as one rank of a `torchrun` job."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from audits.embedding.images import EmbeddedImages
from audits.images.sources import Source
from descriptor_store.common.results import Result


@dataclass(frozen=True)
class Embedded(Result):
    """What became of one rank's images. A copy of another image counts as cached."""

    images: int
    embedded: int
    cached: int
    skipped: list[dict[str, str]]
    rank: int
    ranks: int


def share_of_job() -> tuple[int, int]:
    """This process's rank, and how many there are."""
    if "LOCAL_RANK" not in os.environ:
        return 0, 1
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def embed_share(
    embed: Callable[[list[Source]], EmbeddedImages], sources: list[Source], paths: list[str]
) -> Embedded:
    """Embed this rank's share. Ranks share nothing but the cache, so any can die and be run again."""
    rank, ranks = share_of_job()
    paths, images = paths[rank::ranks], embed(sources[rank::ranks])
    skipped = [{"path": paths[row], "reason": reason} for row, reason in images.failures.items()]
    cached = len(paths) - images.newly_embedded - len(skipped)
    return Embedded(len(paths), images.newly_embedded, cached, skipped, rank, ranks)
