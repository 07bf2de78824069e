"""Files of class names: a name a line, a table with a header, or a JSON list."""

import csv
from collections.abc import Iterable
from pathlib import Path

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import parse_json, read_text
from descriptor_store.common.tables import WORKBOOK_SUFFIXES, NoHeaderError, read_table, unguard
from descriptor_store.common.text import fold, printable
from descriptor_store.pack import PackClass

# In order of preference, for a table that has several.
_COLUMNS = (
    "class name",
    "class names",
    "classname",
    "class",
    "classes",
    "label",
    "labels",
    "category",
    "name",
)
_TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
_MOST_CLASSES = 100_000

Numbered = list[tuple[str, str]]


def read_class_names(path: Path) -> list[str]:
    with located(path):
        # A list that was pasted from a chat keeps its code fence.
        names = check_class_names(entry for entry in _numbered_names(path) if not entry[1].startswith("```"))
        if not names:
            raise WorkbenchError("the file holds no class names")
    return names


def check_class_names(numbered: Iterable[tuple[str, str]]) -> list[str]:
    """The names among (place, name) pairs. A repeat is refused: it may be a second class."""
    seen: dict[str, tuple[str, str]] = {}
    for place, raw in numbered:
        if name := raw.strip():
            with located(place):
                PackClass(name)
                if printable(name) != name:
                    raise WorkbenchError(f"{name!r} holds a control character; remove it")
                if fold(name) in seen:
                    raise WorkbenchError(
                        f"{name!r} is already on {seen[fold(name)][0]}; remove one, or tell them apart "
                        "as in 'crane (bird)' and 'crane (machine)'"
                    )
            seen[fold(name)] = place, name
            limits.check_limit(len(seen), _MOST_CLASSES, "classes")
    return [name for _, name in seen.values()]


def _numbered_names(path: Path) -> Numbered:
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return _from_table(path)
    text = read_text(path, limits.DESCRIPTOR_FILE_BYTES)
    if suffix == ".json" or text.lstrip().startswith(('["', "[\n", "[\r", "{")):
        return _from_json(text)
    lines = [(f"line {number}", line) for number, line in enumerate(text.splitlines(), start=1)]
    if suffix in _TABLE_SUFFIXES:
        try:
            return _from_table(path)
        except NoHeaderError:
            return _from_bare_column(lines)
    if any("\t" in line.strip() for _, line in lines):
        return _from_table(path)
    first = next((line for _, line in lines if line.strip()), "")
    if fold(first) in _COLUMNS[:5]:  # "label" and "name" could be classes; these could not.
        lines.remove(next(entry for entry in lines if entry[1] == first))
    return lines


def _from_table(path: Path) -> Numbered:
    table = read_table(path, [_COLUMNS], limits.DESCRIPTOR_FILE_BYTES)
    columns = [table.column(name) for name in _COLUMNS if table.find(name)]
    # With `label,name`, the first holds the classes' numbers.
    column = next((cells for cells in columns if not "".join(cells).isdigit()), columns[0])
    numbered = [(f"line {line}", unguard(cell)) for line, cell in zip(table.lines, column)]
    for place, name in numbered:
        if not name:
            raise WorkbenchError(f"{place} has no class name; give it one or remove the row")
    return numbered


def _from_bare_column(lines: Numbered) -> Numbered:
    names = []
    for place, line in lines:
        cells = [cell for cell in next(csv.reader([line.strip().rstrip(";")[:100_000]]), []) if cell.strip()]
        if len(cells) > 1 or any(mark in line.strip().rstrip(";") for mark in ";\t"):
            raise WorkbenchError(f"{place} has several cells; add a header row that calls one column 'class'")
        names += [(place, cell) for cell in cells]
    return names


def _from_json(text: str) -> Numbered:
    document = parse_json(text)
    if isinstance(document, dict) and len(document) == 1:  # CLIP_benchmark: {"dataset": [names]}
        [document] = document.values()
    if not isinstance(document, list) or not all(isinstance(name, str) for name in document):
        raise WorkbenchError('expected a JSON list of class names, such as ["hen", "crane"]')
    return [(f"item {number}", name) for number, name in enumerate(document, start=1)]
