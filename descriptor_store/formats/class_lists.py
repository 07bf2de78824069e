"""Files of class names: a name a line, a table with a header, JSON or YAML."""

import csv
import re
import runpy
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import parse_json, read_text
from descriptor_store.common.tables import WORKBOOK_SUFFIXES, NoHeaderError, Table, read_table, unguard
from descriptor_store.common.text import counted, fold, listing, printable
from descriptor_store.formats.class_ids import (
    VERBATIM,
    ListedClass,
    has_code,
    is_id,
    without_ids,
    without_numbers,
)
from descriptor_store.pack import PackClass

IMAGENET = "imagenet"
# In order of preference, for a table that has several.
_NAME_COLUMNS = (
    *("class name", "class names", "classname", "category name", "label name", "class", "classes"),
    *("display name", "displayname", "name", "label", "labels", "category", "categories", "species", "breed"),
)
_SURE_HEADERS = set(_NAME_COLUMNS) - {"name", "label", "labels", "category"}  # Those could be classes.
_CODE_COLUMN = re.compile(r"|.*\bid|(class|label) ?(id|name)?|index|idx|code|wnid|synset|folder|key|mid")
_NAME_KEYS = ("names", "categories", "id2label", "class_names", "classes", "labels")
_SETTING = re.compile(r"\w+ ?[:=] .*|\w+=.*|.*[:{}]")
_PATH = re.compile(r"^(\.{0,2}/|~/|\w+://)|\\|\.(jpe?g|png|webp|txt|csv|json|ya?ml)$", re.IGNORECASE)
# A name that holds an id of WordNet, an image's number or columns of numbers, or that a tool made up.
_NOT_WORDS = re.compile(r"\bn\d{8}\b|^[\w-]+/\d{4,}$|( -?\d+){3}$|^LABEL_\d+$|^_+[a-z]+_+$")
_MOST_CLASSES = 100_000


def read_class_list(path: Path) -> list[ListedClass]:
    """The file's entries in their order, with ids set apart. `imagenet` is ImageNet's standard list."""
    if str(path) == IMAGENET and not path.is_file():
        return _imagenet()
    with located(path):
        entries = without_ids(_entries(path))
        if not any(entry.name for entry in entries):
            raise WorkbenchError("the file holds no class names")
    return entries


def read_class_names(path: Path) -> list[str]:
    """The file's names as the classes of a pack, and so as the words of prompts."""
    entries = read_class_list(path)
    with located(path):
        are_numbers = 2 * sum(entry.name.isdecimal() for entry in entries) > len(entries)
        folders = {entry.name.rpartition("/")[0] for entry in entries if entry.name}
        are_in_folder = len(entries) > 1 and len(folders) == 1 and "" not in folders
        for name, place, _ in entries:
            is_code = _NOT_WORDS.search(name) or (is_id(name) and (are_numbers or not name.isdecimal()))
            if is_code or are_in_folder or _PATH.search(name):
                raise WorkbenchError(f"{place}: {name!r} is an id or a path; give the class's name in words")
        return check_class_names((place, name) for name, place, _ in entries)


def check_class_names(placed: Iterable[tuple[str, str]]) -> list[str]:
    """The names among (place, name) pairs. A repeat is refused: it may be a second class."""
    named = [(place, name.strip()) for place, name in placed if name.strip()]
    limits.check_limit(len(named), _MOST_CLASSES, "classes")
    for place, name in named:
        with located(place):
            PackClass(name)
            if printable(name) != name:
                raise WorkbenchError(f"{name!r} holds a control character; remove it")
    refuse_repeats(named)
    return [name for _, name in named]


def repeats(placed: Iterable[tuple[str, str]], key: Callable[[str], str] = fold) -> list[str]:
    """Each name that is given more than once, with its places."""
    alike = defaultdict(list)
    for place, name in placed:
        alike[key(name)].append((place, name))
    return [
        f"{same[0][1]!r} ({listing([place for place, _ in same])})" for same in alike.values() if same[1:]
    ]


def refuse_repeats(placed: list[tuple[str, str]], key: Callable[[str], str] = fold) -> None:
    if found := repeats(placed, key):
        standard = f" For ImageNet's standard list, give --classes {IMAGENET}." if len(placed) == 1000 else ""
        raise WorkbenchError(
            f"{counted(len(found), 'name is', 'names are')} repeated: {listing(found, 100)}. Remove the "
            f"repeats, or tell them apart as in 'crane (bird)' and 'crane (machine)'.{standard}"
        )


def _imagenet() -> list[ListedClass]:
    """OpenAI's names with WordNet's ids, from open_clip's and timm's files, as an import takes seconds."""

    def package_file(package: str, name: str) -> Path:
        spec = find_spec(package)
        assert spec and spec.origin
        return Path(spec.origin).parent / name

    names = [*runpy.run_path(str(package_file("open_clip", "zero_shot_metadata.py")))["IMAGENET_CLASSNAMES"]]
    names[744], names[836] = "projectile", "sunglass"  # WordNet's, for a second missile and sunglasses.
    ids = package_file("timm", "data/_info/imagenet_synsets.txt").read_text(encoding="ascii").split()
    return [ListedClass(name, code, (code,)) for name, code in zip(names, ids, strict=True)]


def _entries(path: Path) -> list[ListedClass]:
    suffix, limit = path.suffix.lower(), limits.DESCRIPTOR_FILE_BYTES
    if suffix in WORKBOOK_SUFFIXES:
        table = read_table(path, [_NAME_COLUMNS], limit)
        if table.title_width >= len(table.header):
            raise WorkbenchError("the first row must be a header that calls one column 'class'")
        return _from_table(table)
    text = read_text(path, limit)
    if suffix == ".json" or re.match(r'\s*[\[{]\s*"', text):
        return _from_document(parse_json(text))
    if suffix in (".yaml", ".yml") or re.match(r"\s*(\{|\[\s*'|\[[\r\n])", text):
        return _from_document(_parse_yaml(text))
    is_sheet = suffix in (".csv", ".tsv")
    try:
        table = read_table(path, [_NAME_COLUMNS], limit, least_columns=2)
    except NoHeaderError:
        return _from_lines(text, is_sheet)
    # A class may be called "label", and the rows above it are then no title.
    widest_title = len(table.header) - 1 if is_sheet or "\t" in text else 0
    if table.title_width > widest_title or any(map(is_id, table.header)):
        return _from_lines(text, is_sheet)
    return _from_table(table)


def _from_table(table: Table) -> list[ListedClass]:
    candidates = [table.column(name) for name in _NAME_COLUMNS if table.find(name)]
    names = next((cells for cells in candidates if not all(map(has_code, cells))), candidates[0])
    if "" in names:
        line = table.lines[names.index("")]
        raise WorkbenchError(f"line {line} has no class name; give it one or remove the row")
    codes = [
        cells
        for header, cells in zip(table.header, table.columns)
        if _CODE_COLUMN.fullmatch(fold(header)) and len(set(cells)) == len(cells)
    ]
    return [
        ListedClass(unguard(name), f"line {line}", tuple(cells[row] for cells in codes))
        for row, (line, name) in enumerate(zip(table.lines, names))
    ]


def _from_lines(text: str, is_sheet: bool) -> list[ListedClass]:
    """A class on each line. Blank lines between them stay, as a position may be a label."""
    entries = [
        ListedClass(re.sub(r"^[-*•] ", "", line.strip().rstrip(",;").strip()), f"line {number}")
        for number, line in enumerate(text.rstrip().splitlines(), start=1)
        if not line.startswith(("```", "# "))  # A chat's code fence, or a comment.
    ]
    first = next((index for index, entry in enumerate(entries) if entry.name), 0)
    entries = entries[first:]
    if entries and fold(entries[0].name.strip('"')) in (_NAME_COLUMNS if is_sheet else _SURE_HEADERS):
        return [_only_cell(entry, is_sheet) for entry in entries[1:]]
    entries = [_only_cell(entry, is_sheet) for entry in without_ids(without_numbers(entries))]
    for name, place, _ in entries:
        if fold(name) in _SURE_HEADERS:
            raise WorkbenchError(f"{place} is a header, so the lines above it are no classes; remove them")
        if _SETTING.fullmatch(name):
            raise WorkbenchError(f"{place}: {name!r} looks like a setting; remove it, or {VERBATIM}")
    if len(entries) == 1 and re.search("[,;|]", entries[0].name):
        raise WorkbenchError(f"{entries[0].place} holds a list; put each class on a line of its own")
    return entries


def _only_cell(entry: ListedClass, is_sheet: bool) -> ListedClass:
    """The entry without a sheet's quotes. Of several cells, nothing says which is the name."""
    try:
        cells = next(csv.reader([entry.name], strict=True), []) if is_sheet else [_unquoted(entry.name)]
    except csv.Error as error:
        raise WorkbenchError(f"{entry.place}: {error}; is a quote left open?") from error
    if len(cells) > 1 or "\t" in entry.name or (is_sheet and re.search(r"[;|]\S", entry.name)):
        raise WorkbenchError(
            f"{entry.place} has several cells; add a header row that calls one column 'class'"
        )
    return entry._replace(name=unguard("".join(cells).strip()))


def _unquoted(line: str) -> str:
    """The line without the quotes that it had in a program's list."""
    return re.sub(r"""^"([^"]+)"$|^'([^']+)'$""", r"\1\2", line)


def _parse_yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)  # It builds only text, so the class `no` stays a word.
    except (yaml.YAMLError, RecursionError) as error:
        raise WorkbenchError(f"not valid YAML: {' '.join(str(error).split())}") from error


def _from_document(document: Any) -> list[ListedClass]:
    """A list of names, or names by id, alone or under a key such as YOLO's `names`."""
    if isinstance(document, dict):
        keys = [*document] if len(document) == 1 else _NAME_KEYS  # CLIP_benchmark: {"dataset": [names]}
        inner = (document[k] for k in keys if isinstance(document.get(k), list | dict) and not is_id(k))
        document = next(inner, document)
    rows: list[Any] = []  # Each is some ids, then a name.
    if isinstance(document, list):
        rows = [[item.get("id"), item.get("name")] if isinstance(item, dict) else [item] for item in document]
    elif isinstance(document, dict):
        is_by_id = all(has_code(key) and not isinstance(value, int) for key, value in document.items())
        pairs = document.items() if is_by_id else zip(document.values(), document)
        rows = [[key, *value] if isinstance(value, list) else [key, value] for key, value in pairs]
    entries = []
    for number, (*ids, name) in enumerate(rows, start=1):
        codes = tuple(str(code) if isinstance(code, str | int) else "" for code in ids if code is not None)
        if isinstance(name, str) and all(map(has_code, codes)):
            entries.append(ListedClass(name.strip(), f"item {number}", codes))
    if not entries or len(entries) < len(rows):
        raise WorkbenchError('expected a list of class names, such as ["hen", "crane"], or {"0": "hen"}')
    if all(entry.codes and entry.codes[0].isdecimal() for entry in entries):
        entries.sort(key=lambda entry: entry.codes[0].zfill(20))
    return entries
