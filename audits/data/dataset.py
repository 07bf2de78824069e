"""What the reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audits.arrays import Float16Array, Indices
from audits.images.sources import Source
from descriptor_store.common.tables import Table


@dataclass
class Layout:
    """A data set while it is read. `files` are its tables and archives. See `Dataset` for the rest."""

    table: Table
    path_column: str
    sources: list[Source]
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    orders: dict[str, list[str]] = field(default_factory=dict)
    meant: frozenset[str] = frozenset()
    # These two keep an entry for every row that was read, whatever the filters drop.
    vectors: NDArray[Any] | None = None
    index: Any = None


@dataclass(frozen=True)
class Dataset:
    """A row for each image. `paths` are as the user wrote them. `origin` is text for data in memory."""

    origin: Path | str
    paths: list[str]
    sources: list[Source]
    table: Table
    # The columns that may hold the labels; the packs' classes decide between several.
    label_columns: list[str]
    # For binned columns, the bins from low to high.
    orders: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # The tables and archives that were read.
    files: list[Path] = field(default_factory=list)
    # The values that `--map` wrote, which are never taken as unknown (see `values.meant_key`).
    meant: frozenset[str] = frozenset()
    # Unit vectors that the user brought.
    vectors: Float16Array | None = None
    # A DataFrame's index, for the rows that are left.
    index: Any = None

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def name(self) -> str:
        """A short name without the folders above, which are nobody else's business."""
        if isinstance(self.origin, str):
            return self.origin
        origin = self.origin.absolute()
        return origin.name if origin.is_dir() else f"{origin.parent.name}/{origin.name}"


def factorize(cells: Sequence[str]) -> tuple[list[str], Indices]:
    """The distinct values in sorted order, and each cell's position among them."""
    values = sorted(set(cells))
    position = {value: index for index, value in enumerate(values)}
    return values, np.fromiter(map(position.__getitem__, cells), np.int64, len(cells))
