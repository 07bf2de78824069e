"""CLIP_benchmark's two files. Each holds one entry for each data set, under the data set's name."""

from pathlib import Path
from typing import Any

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.text import did_you_mean, fold, listing
from descriptor_store.formats import flat
from descriptor_store.formats.class_lists import refuse_repeats
from descriptor_store.pack import Pack

_CLASS_FIELD = "{c}"


def is_clip_benchmark(document: Any, path: Path) -> bool:
    """Whether the file has this format. Only its name tells a file of class names from a `menon` file."""
    if not isinstance(document, dict) or not document:
        return False
    values = document.values()
    return "classnames" in fold(path.name).replace(" ", "") or all(
        isinstance(value, dict) or _are_templates(value) for value in values
    )


def read(document: Any, class_document: Any, dataset: str | None) -> Pack:
    """A file of templates or of sentences, with or without class names; or of class names alone."""
    dataset = dataset or _only_dataset(document, class_document)
    entry = _entry(document, dataset)
    with located("the class names"):
        listed = _entry(class_document, dataset) if isinstance(class_document, dict) else class_document
        names = None if listed is None else _names(listed)
    if isinstance(entry, dict):
        lists = {name.strip(): texts for name, texts in flat.lists_of(entry).items()}
        _names(list(entry))
        if missing := [repr(name) for name in names or () if name not in lists]:
            raise WorkbenchError(f"there are no sentences for {listing(missing)}")
        return flat.read({name: lists[name] for name in names} if names else lists, "cupl")
    texts = flat.lists_of({dataset: entry})[dataset]
    if names is None:
        if any(_CLASS_FIELD in text for text in texts):
            raise WorkbenchError("these templates need class names; import them with --classes FILE")
        return flat.read({name: [] for name in _names(entry)}, "cupl")
    for template in texts:
        if _CLASS_FIELD not in template:
            raise WorkbenchError(f"the template {template!r} has no {_CLASS_FIELD} for the class's name")
    limits.check_limit(len(names) * len(texts), limits.DESCRIPTORS, "descriptors")
    return flat.read({name: [text.replace(_CLASS_FIELD, name) for text in texts] for name in names}, "cupl")


def write(pack: Pack, path: Path, dataset: str) -> dict[Path, bytes]:
    """The sentences at `path`, and the class names beside it."""
    files = {path: flat.write({dataset: flat.sentences(pack)})}
    if not (path.is_char_device() or path.is_fifo()):
        files[path.with_name(f"{path.stem}.classnames.json")] = flat.write({dataset: pack.class_names})
    return files


def _are_templates(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(_CLASS_FIELD in str(text) for text in value)


def _datasets(document: Any) -> list[str]:
    if not isinstance(document, dict) or not document:
        raise WorkbenchError('expected a JSON object such as {"dataset": [...]}')
    return list(document)


def _only_dataset(document: Any, class_document: Any) -> str:
    datasets = _datasets(document)
    if isinstance(class_document, dict):
        datasets = [name for name in datasets if name in class_document] or datasets
    if len(datasets) > 1:
        raise WorkbenchError(
            f"it holds the data sets {listing([*map(repr, datasets)])}; import one with --dataset"
        )
    return datasets[0]


def _entry(document: Any, dataset: str) -> Any:
    datasets = _datasets(document)
    if dataset not in datasets:
        known = did_you_mean(dataset, datasets) or f"; it has {listing([*map(repr, datasets)])}"
        raise WorkbenchError(f"no data set {dataset!r}{known}")
    return document[dataset]


def _names(entry: Any) -> list[str]:
    """The class names. Labels are positions in this list, so a repeat cannot just be dropped."""
    if not isinstance(entry, list) or not entry or not all(isinstance(name, str) for name in entry):
        raise WorkbenchError("expected a list of class names")
    names = [name.strip() for name in entry]
    refuse_repeats([(f"item {number}", name) for number, name in enumerate(names, start=1)], key=str)
    return names
