"""Naming labels that are numbers or codes, from a class list."""

import os
import re
from pathlib import Path

from audits.data.labels import label_cell, label_items
from audits.data.values import value_key
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.tables import Table
from descriptor_store.common.text import fold, listing, natural_key
from descriptor_store.formats.class_ids import LEADING_CODE, ListedClass
from descriptor_store.formats.class_lists import read_class_list, repeats


def read_label_names(given: str | Path) -> list[ListedClass]:
    """The names in `A,B,C`, or in a class list."""
    if "," in str(given) and not os.path.isfile(given):
        return [ListedClass(name.strip(), f"label {n}") for n, name in enumerate(str(given).split(","))]
    return read_class_list(expanded(given))


def class_numbers(classes: list[ListedClass]) -> list[str]:
    """The classes' numbers from low to high: the list's, as CUB's start at 1, or else their positions."""
    numbers = [
        next((code for code in entry.codes if _key(code).isdecimal()), str(position))
        for position, entry in enumerate(classes)
    ]
    return sorted(map(_key, numbers), key=natural_key)


def with_names(table: Table, column: str, classes: list[ListedClass]) -> tuple[Table, list[str]]:
    """The table with each label replaced by the name that has its code, its position or its words."""
    labels = sorted(
        {item for cell in set(table.column(column)) for item in label_items(cell)}, key=natural_key
    )
    named = [entry for entry in classes if entry.name]
    is_numbered = any(_key(code).isdecimal() for entry in named for code in entry.codes)
    by_key: dict[str, set[str]] = {}
    for position, entry in enumerate(classes):
        for code in entry.codes if is_numbered else (*entry.codes, str(position)):
            by_key.setdefault(_key(code), set()).add(entry.name)
    if len(named) < len(classes) and any(_key(label).isdecimal() for label in labels):
        blank = next(entry.place for entry in classes if not entry.name)
        raise WorkbenchError(f"{blank} of the label names is blank, which would shift the names after it")
    by_words: dict[str, set[str]] = {}
    for entry in named:
        by_words.setdefault(_letters(entry.name), set()).add(entry.name)

    def candidates(label: str) -> set[str]:
        if _key(label) in by_key or _key(label).isdecimal():
            return by_key.get(_key(label), set())
        uncoded = LEADING_CODE.sub("", label)
        return by_words.get(_letters(label)) or by_words.get(_letters(uncoded), set())

    names = {label: min(found) for label in labels if len(found := candidates(label)) == 1}
    notes = []
    if shared := repeats((entry.place, entry.name) for entry in named):
        notes.append(f"Labels that share a name count as one class: {listing(shared, 20)}.")
    # Loaders number coded folders in their sorted order, and a bare list of names follows that.
    in_order = dict(zip(labels, (entry.name for entry in named)))
    are_coded = all(LEADING_CODE.match(label) and any(map(str.isalpha, label)) for label in labels)
    is_bare = not any(entry.codes for entry in named)
    has_one_order = labels == sorted(labels)  # Loaders put c10 before c2, and people after it.
    is_whole = is_bare and len(labels) == len(named)
    if are_coded and has_one_order and is_whole and names.items() < in_order.items():
        names = in_order
        notes.append(
            f"The labels take the names in their sorted order: {labels[-1]!r} is {names[labels[-1]]!r}."
        )

    def name(label: str) -> str:
        if label not in names:
            found = sorted(candidates(label))
            problem = f"could be {' or '.join(map(repr, found))}" if found else "has no name"
            scope = "" if is_numbered else f"the names are for 0 to {len(named) - 1}; "
            raise WorkbenchError(
                f"the label {label!r} {problem}: {scope}a table with the columns label and name can name any"
            )
        return names[label]

    return table.converted(column, lambda cell: label_cell([*map(name, label_items(cell))])), notes


def _key(code: str) -> str:
    """The code as it is compared: 7, 7.0 and 007 are one."""
    return re.sub(r"^0+(?=\d+$)", "", value_key(code))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text))) or text
