"""Matching a data set's labels with the classes of one pack or of two."""

import ast
import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from audits.arrays import Indices, Mask
from audits.data.dataset import Dataset, factorize
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.text import counted, fold, listing, near_matches, printable
from descriptor_store.formats.class_ids import has_code
from descriptor_store.pack import Pack
from descriptor_store.pairing import pair_classes

_LONGEST_LIST_CELL = 100_000
_SHOWN = 10


class Classes:
    """The classes of a pack, then those that only the pack before it has. Renames are followed."""

    def __init__(self, after: Pack, before: Pack | None = None) -> None:
        self.names = after.class_names
        earlier = (before or after).classes
        position = {old: new for new, old in pair_classes(earlier, after.classes).items()}
        paired = set(position.values())
        free = {fold(name): index for index, name in enumerate(self.names) if index not in paired}
        for old, cls in enumerate(earlier):
            if old not in position:
                position[old] = free.pop(fold(cls.name), len(self.names))
                if position[old] == len(self.names):
                    self.names.append(cls.name)
        self.of_before = np.array([position[old] for old in range(len(earlier))], np.int64)
        # Later entries win: a present name over a former one, and the later pack over the earlier.
        known = [*zip(earlier, self.of_before.tolist()), *zip(after.classes, range(len(after.classes)))]
        self._exact = {name: index for cls, index in known for name in cls.former_names}
        self._exact |= {cls.name: index for cls, index in known}
        self._folded: dict[str, set[int]] = defaultdict(set)
        for name, index in self._exact.items():
            self._folded[fold(name)].add(index)
        every = np.arange(len(self.names))
        self.in_after: Mask = every < len(after.classes)
        self.in_both: Mask = self.in_after & np.isin(every, self.of_before)

    def find(self, label: str) -> int | None:
        """The class of that name, whatever its case, spacing or underscores."""
        found = [self._exact[label]] if label in self._exact else sorted(self._folded.get(fold(label), ()))
        if len(found) > 1:
            rivals = listing([repr(self.names[index]) for index in found])
            raise WorkbenchError(f"the label {label!r} is ambiguous: it matches the classes {rivals}")
        return found[0] if found else None


@dataclass(frozen=True)
class Labels:
    """Each image's class. One with a list of labels counts under its first, and any of them is right."""

    column: str
    classes: Indices
    cells: Indices
    accepted: list[list[int]]
    notes: list[str]

    def take(self, rows: Indices) -> "Labels":
        return Labels(self.column, self.classes[rows], self.cells[rows], self.accepted, self.notes)

    def is_right(self, predictions: Indices) -> Mask:
        if all(len(choices) == 1 for choices in self.accepted):
            return np.asarray(predictions == self.classes)
        pairs = [
            cell + len(self.accepted) * cls for cell, choices in enumerate(self.accepted) for cls in choices
        ]
        return np.isin(self.cells + len(self.accepted) * predictions, pairs)


@dataclass(frozen=True)
class UnknownLabel:
    label: str
    n: int
    first_path: str
    near_matches: list[str]

    def __str__(self) -> str:
        hint = f"; did you mean {' or '.join(map(repr, self.near_matches))}?" if self.near_matches else ""
        where = f"{counted(self.n, 'image')}, first {printable(self.first_path)}"
        return f"{repr(self.label) if self.label else 'no label'} ({where}){hint}"


def label_items(cell: str) -> list[str]:
    """The labels in a cell, which may be a list such as `['bed', 'pillow']`."""
    if cell[:1] + cell[-1:] in ("[]", "{}") and len(cell) < _LONGEST_LIST_CELL:
        for parse in (json.loads, _parse_python):
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                return [*dict.fromkeys(_items(parse(cell)))]
    return [cell] if cell else []


def _parse_python(cell: str) -> object:
    """A list as Python or NumPy prints it. NumPy's has no commas, and Python would join its strings."""
    return ast.literal_eval(re.sub(r"""(?<=\w['"]|\)['"])\s+(?=['"])""", ", ", cell))


def _items(value: object) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _items(item)]
    if isinstance(value, dict):  # Label Studio: {"choices": [...]}, or a box with "rectanglelabels".
        found = [item for key, item in value.items() if str(key).endswith(("choices", "labels"))]
        return _items(found) if found else [str(value)]
    return [text] if (text := str(value).strip()) else []


def label_cell(items: list[str]) -> str:
    return json.dumps(items, ensure_ascii=False) if len(items) > 1 else "".join(items)


def label_column(data: Dataset, classes: Classes | None) -> str | None:
    """Of the columns that may hold labels, the one that the classes match best."""

    def matches(column: str) -> int:
        values, cells = factorize(data.table.column(column))
        known = [bool(classes and classes_in(value, classes)) for value in values]
        return int(np.array(known)[cells].sum())

    if len(data.label_columns) > 1:
        return max(data.label_columns, key=matches)
    return next(iter(data.label_columns), None)


def match_labels(data: Dataset, classes: Classes) -> Labels:
    with located(data.origin):
        column = label_column(data, classes)
        if column is None:
            present = listing([*map(repr, data.table.header)], 20)
            raise WorkbenchError(f"no label column among {present}; name it with --label")
        values, cells = factorize(data.table.column(column))
        accepted = [classes_in(value, classes) for value in values]
        if not all(accepted):
            raise WorkbenchError(_no_match_message(unknown_labels(data, column, classes)[0], column))
        check_can_be_wrong(accepted, classes)
    notes = [f"The labels come from the column {column!r}."] if len(data.label_columns) > 1 else []
    listed = {item for value in values if classes.find(value) is None for item in label_items(value)}
    if spare := sorted(item for item in listed if classes.find(item) is None):
        notes.append(f"Label lists also name {listing([*map(repr, spare)])}, which no class stands for.")
    return Labels(column, np.array([choices[0] for choices in accepted])[cells], cells, accepted, notes)


def check_can_be_wrong(accepted: list[list[int]], classes: Classes) -> None:
    if len(classes.names) > 1 and all(len(choices) == len(classes.names) for choices in accepted):
        raise WorkbenchError("every image has every class among its labels, so no answer could be wrong")


def classes_in(cell: str, classes: Classes) -> list[int]:
    items = [cell] if classes.find(cell) is not None else label_items(cell)
    found = [index for item in items if (index := classes.find(item)) is not None]
    return sorted(dict.fromkeys(found), key=lambda index: not classes.in_both[index])


def unknown_labels(
    data: Dataset, column: str, classes: Classes | None
) -> tuple[list[UnknownLabel], set[int]]:
    """The labels that match no class (without classes: the blank ones), and the classes that have images."""
    values, cells = factorize(data.table.column(column))
    _, first, counts = np.unique(cells, return_index=True, return_counts=True)
    unknown: list[UnknownLabel] = []
    seen = set()
    for value, row, count in zip(values, first.tolist(), counts.tolist()):
        matched, items = classes_in(value, classes) if classes else [], label_items(value)
        seen.update(matched)
        if not matched and (classes or not items):
            # Comparing names is slow, and a wrong column can hold a million.
            near = (
                near_matches(items[0], classes.names) if classes and items and len(unknown) < _SHOWN else []
            )
            unknown.append(UnknownLabel(value if items else "", count, data.paths[row], near))
    return unknown, seen


def _no_match_message(unknown: list[UnknownLabel], column: str) -> str:
    lines = [f"  {label}" for label in unknown[:_SHOWN]]
    if len(unknown) > _SHOWN:
        lines.append(f"  and {len(unknown) - _SHOWN:,} more")
    if not any(entry.label for entry in unknown):
        advice = f"Label those images, or leave them out with --where '{column}!='."
    elif all(has_code(item) for entry in unknown for item in label_items(entry.label)):
        advice = "Give the names of these numbers or codes with --label-names."
    else:
        advice = (
            f"Add the classes, rename labels with --map '{column}:OLD=NEW', "
            f"or drop rows with --where '{column}!=OLD'."
        )
    return "\n".join([f"no class matches {counted(len(unknown), 'label')}:", *lines, advice])
