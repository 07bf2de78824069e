"""Images that come without a manifest: class folders, and WebDataset tar shards."""

import os
import re
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from audits.images.sources import Member, Source, read_source
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.tables import Table

SPLIT_FOLDERS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "holdout"}
# Anything else is tried as an image, whatever its extension, and named if it is none.
_NOT_IMAGES = re.compile(
    r"\.(txt|md|jsonl?|[ct]sv|xlsx|parquet|xml|ya?ml|html|xmp|aae|cls|npy|pdf|docx|zip|py|ipynb|log)$"
    r"|^(license|readme)$",
    re.IGNORECASE,
)
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


def may_be_image(name: str) -> bool:
    return not _NOT_IMAGES.search(name)


def files_under(folder: str, ancestors: frozenset[str] = frozenset()) -> Iterator[str]:
    """Paths relative to the folder, sorted. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if real in ancestors:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise WorkbenchError(f"cannot list {folder}: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
            continue
        if entry.is_dir():
            yield from (f"{entry.name}/{below}" for below in files_under(entry.path, ancestors | {real}))
        else:
            yield entry.name


def class_folders(paths: list[str]) -> Table:
    """`[split/]label/[subfolder/]file` as columns."""
    folders = [path.split("/")[:-1] for path in paths]
    has_splits = all(len(parts) > 1 and parts[0].lower() in SPLIT_FOLDERS for parts in folders)
    header = ["split", "label", "subfolder"] if has_splits else ["label", "subfolder"]
    columns = [
        [parts[depth] if depth < len(parts) else "" for parts in folders] for depth in range(len(header))
    ]
    return Table(["path", *header], [paths, *columns], range(1, len(paths) + 1))


def tar_shards(root: Path, shards: Sequence[str]) -> tuple[Table, list[Source]]:
    """Each image with the label in its key's `.cls` file."""
    rows: list[tuple[str, str, str, str]] = []
    sources: list[Source] = []
    for shard in shards:
        with located(shard):
            members = _members(str((root / shard).absolute()))
            labels = {_key(name): member for name, member in members if name.endswith(".cls")}
            for name, member in members:
                if may_be_image(name):
                    key = _key(name)
                    label = read_source(labels[key]).decode(errors="replace").strip() if key in labels else ""
                    rows.append((f"{shard}/{name}", key, label, shard.rpartition("/")[0]))
                    sources.append(member)
    columns = [[row[index] for row in rows] for index in range(4)]
    return Table(["path", "key", "label", "split"], columns, range(1, len(rows) + 1)), sources


def _members(archive: str) -> list[tuple[str, Member]]:
    try:
        with tarfile.open(archive, "r:") as tar:
            files = [
                item for item in tar if item.isfile() and not item.name.rpartition("/")[2].startswith(".")
            ]
            # tarfile takes a cut or damaged header for the end, which would drop the images after it.
            if (
                any(read_source(Member(archive, tar.offset, 512)))
                or Path(archive).stat().st_size <= tar.offset
            ):
                raise tarfile.ReadError("it is cut short or damaged")
    except (OSError, tarfile.TarError) as error:
        raise WorkbenchError(f"not a whole, uncompressed tar file: {error}") from error
    return [(item.name.removeprefix("./"), Member(archive, item.offset_data, item.size)) for item in files]


def _key(name: str) -> str:
    folder, slash, file = name.rpartition("/")
    return folder + slash + file.partition(".")[0]
