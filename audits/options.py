"""How to read a data set. Apart from the reader, so that the command line starts without NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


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
