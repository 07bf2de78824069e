"""Class folders, and what a file's or a folder's name says."""

import os
import re
from collections.abc import Iterator

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.tables import Table

_SPLIT = re.compile(
    r"(seg_)?(train(ing)?|test(ing)?|val(id|idation)?|eval(uation)?|dev|holdout)"
    r"([-_ ]?(\d+|set|data|images))?",
    re.IGNORECASE,
)
_CONTAINER = re.compile(r"data(set)?|images|imgs", re.IGNORECASE)
_IMAGE_SUFFIXES = {
    *("jpg", "jpeg", "jfif", "png", "webp", "avif", "heic", "heif", "gif", "bmp", "tif", "tiff", "jp2"),
    *("ppm", "pgm", "pbm", "ico", "psd", "tga"),
}
# Anything else is tried as an image, whatever its extension, and named if it is none.
_NOT_IMAGES = re.compile(
    r"\.(txt|md|jsonl?|[ct]sv|xlsx|parquet|xml|ya?ml|html|xmp|aae|cls|npy|pdf|docx|zip|py|ipynb|log)$"
    r"|^(license|readme)$",
    re.IGNORECASE,
)
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


def may_be_image(name: str) -> bool:
    return not _NOT_IMAGES.search(name)


def has_image_suffix(name: str) -> bool:
    return name.rpartition(".")[2].lower() in _IMAGE_SUFFIXES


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


def is_above_classes(folder: str) -> bool:
    """Whether each part of a path such as `data/train` is a split or a mere container."""
    return all(_SPLIT.fullmatch(part) or _CONTAINER.fullmatch(part) for part in folder.split("/"))


def split_of(folder: str) -> str:
    return next(filter(_SPLIT.fullmatch, folder.split("/")), "")


def class_folders(paths: list[str]) -> Table:
    """`[split/]label/[subfolder/]file` as columns. A folder such as `data/` around everything is no label."""
    parents = [path.rpartition("/")[0] for path in paths]
    parts = {parent: parent.split("/") for parent in set(parents) if parent}
    depth, depths = 0, {}
    while names := {folders[depth] for folders in parts.values() if depth < len(folders)}:
        if "split" not in depths and all(map(_SPLIT.fullmatch, names)):
            depths["split"] = depth
        elif len(names) > 1 or not _CONTAINER.fullmatch(min(names)):
            break
        depth += 1
    depths |= {"label": depth, "subfolder": depth + 1}
    columns = [["".join(parts.get(parent, [])[at : at + 1]) for parent in parents] for at in depths.values()]
    return Table(["path", *depths], [paths, *columns], range(1, len(paths) + 1))
