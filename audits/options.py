"""Options that front ends fill in. They stand apart so that the command line starts without NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

PAPER_MODELS = ("ViT-B-32", "ViT-B-16", "ViT-L-14")


@dataclass(frozen=True)
class DataOptions:
    """How to read a data set. Each field takes what its command-line option takes (see docs/data.md)."""

    label: str | None = None
    label_names: str | None = None
    path_column: str | None = None
    image_root: str | Path | None = None
    join: str | Path | None = None
    map: Sequence[str] = ()
    where: Sequence[str] = ()
    bins: Sequence[str] = ()
    encoding: str | None = None
