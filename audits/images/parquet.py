"""Pictures inside Parquet files, read a few rows at a time: one row group may hold all of a file's."""

import os
import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from audits.cache import file_state
from descriptor_store.common.errors import WorkbenchError

_BUFFER_BYTES = 2**20
_BATCH = 16
# Threads ask for neighbouring rows out of order, and going back means starting the row group again.
_KEPT_ROWS = 128


@dataclass(frozen=True, slots=True)
class ParquetCell:
    """A picture's place in a Parquet file. `column` is such as `image.bytes`."""

    file: str
    column: str
    row: int


@contextmanager
def parquet_errors() -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (OSError, ValueError, ArrowException) as error:
        raise WorkbenchError(f"not a readable Parquet file: {error}") from error


def open_parquet(path: str | Path) -> Any:
    """A file that is read page by page. By default, Arrow reads a row group's whole column ahead."""
    from pyarrow import parquet

    return parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def cell_batches(file: Any, column: str, group: int) -> Iterator[list[bytes | None]]:
    """The bytes in one row group's column, in batches."""
    from pyarrow import types

    for batch in file.iter_batches(_BATCH, [group], [column], use_threads=False):
        cells = batch.column(0)
        yield (cells.flatten()[0] if types.is_struct(cells.type) else cells).to_pylist()


def read_cell(cell: ParquetCell) -> bytes:
    with parquet_errors():
        return _cursor(cell.file, cell.column, file_state(cell.file), os.getpid()).read(cell.row)


class _Cursor:
    """Moves forward through one column, and keeps the last rows. Threads may share it."""

    def __init__(self, path: str, column: str) -> None:
        self._file, self._column = open_parquet(path), column
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        self._starts = [0, *accumulate(group.num_rows for group in groups)]
        self._lock = threading.Lock()
        self._kept: dict[int, bytes | None] = {}
        self._batches: Iterator[list[bytes | None]] = iter(())
        # The rows that `_batches` has yet to give.
        self._ahead = range(0)

    def read(self, row: int) -> bytes:
        if row >= self._starts[-1]:
            raise WorkbenchError("the file changed while it was being read")
        with self._lock:
            if row not in self._kept and row not in self._ahead:
                group = bisect_right(self._starts, row) - 1
                self._batches = cell_batches(self._file, self._column, group)
                self._ahead = range(self._starts[group], self._starts[group + 1])
            while row not in self._kept:
                self._advance()
            return self._kept[row] or b""

    def _advance(self) -> None:
        rows, self._ahead = self._ahead, range(0)  # After an error, the next read starts afresh.
        cells = next(self._batches, None)
        if cells is None:
            raise WorkbenchError("the Parquet file has fewer rows than it states")
        older = [(row, cell) for row, cell in self._kept.items() if row not in rows[: len(cells)]]
        self._kept = dict([*older[-_KEPT_ROWS:], *zip(rows, cells)])
        self._ahead = rows[len(cells) :]


@lru_cache(maxsize=2)
def _cursor(path: str, column: str, state: str, process: int) -> _Cursor:
    """The column's cursor. A changed file, or a forked process, gets a new one."""
    return _Cursor(path, column)
