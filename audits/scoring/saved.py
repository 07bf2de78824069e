"""The winners of the last few large jobs, kept in the cache so that an edited pack need not start over."""

import hashlib
import io
import os
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from audits.cache import entry_folder, write_entry
from audits.scoring.matrix import ImageMatrix, Winners
from audits.scoring.prototypes import Prototypes
from descriptor_store.common.errors import WorkbenchError

# Fewer take a tenth of a second to compute.
FEWEST_SCORES = 1 << 25
_MOST_FILES = 8


def top1_from_saved(
    matrix: ImageMatrix, identity: str, prototypes: Prototypes, since: tuple[Prototypes, Winners] | None
) -> Winners:
    """`matrix.top1`, from the nearest result that is known. `identity` names the matrix's vectors."""
    folder, wanted = entry_folder("images", "winners", 1), set(prototypes.identities)
    path = folder / f"{identity}-{hashlib.sha256(b''.join(prototypes.identities)).hexdigest()[:32]}.npz"

    def likeness(other: Prototypes) -> int:
        return -len(wanted.symmetric_difference(other.identities))

    files = {file: found for file in sorted(folder.glob(f"{identity}-*.npz")) if (found := _prototypes(file))}
    nearest = max(files, key=lambda file: (file == path, likeness(files[file])), default=None)
    if nearest and not (since and likeness(since[0]) > likeness(files[nearest])):
        since = _result(nearest, files[nearest]) or since
    winners = matrix.top1(prototypes, since)
    with suppress(OSError, WorkbenchError):  # A cache that cannot be written only costs time.
        _save(path, prototypes, winners)
    return winners


def _read(file: Path, *names: str) -> list[np.ndarray] | None:
    """None for a file that is gone, or whose checksum fails."""
    damage = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)
    with suppress(*damage), zipfile.ZipFile(file) as archive:
        return [np.load(io.BytesIO(archive.read(f"{name}.npy"))) for name in names]
    return None


def _prototypes(file: Path) -> Prototypes | None:
    arrays = _read(file, "vectors", "offsets", "classes")
    return Prototypes(*arrays) if arrays else None


def _result(file: Path, prototypes: Prototypes) -> tuple[Prototypes, Winners] | None:
    if (arrays := _read(file, "rows", "scores")) is None:
        return None
    rows, scores = arrays
    return prototypes, Winners(rows.astype(np.int64), prototypes.classes[rows], scores)


def _save(path: Path, prototypes: Prototypes, winners: Winners) -> None:
    content = io.BytesIO()
    np.savez(
        content,
        vectors=prototypes.vectors,
        offsets=prototypes.offsets,
        classes=prototypes.classes,
        rows=winners.rows.astype(np.int32),
        scores=winners.scores,
    )
    write_entry(path, content.getbuffer())
    for old in sorted(path.parent.glob("*.npz"), key=os.path.getmtime)[:-_MOST_FILES]:
        old.unlink()
