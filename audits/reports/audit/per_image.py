"""An audit as a spreadsheet or a frame, with a row for each row of the data set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from audits.compare.findings import Audit
from descriptor_store.common.tables import write_table
from descriptor_store.common.text import printable

if TYPE_CHECKING:
    from pandas import DataFrame

# Indexed by outcome, which is -1 for an unreadable image.
_OUTCOMES = ["wrong both times", "fixed", "broken", "right both times", ""]


def render(audit: Audit) -> bytes:
    headers, cells = zip(*_columns(audit))
    return write_table([headers, *zip(map(printable, cells[0]), *cells[1:])])


def frame(audit: Audit) -> "DataFrame":
    """The spreadsheet's columns, with each label spelt as its class, and whether each pack was right."""
    import pandas as pd

    images, listed = audit.images, _columns(audit)
    groups = range(2, 2 + len(images.collection.column_groupings) + bool(images.collection.cluster))
    taken = {name for index, (name, _) in enumerate(listed) if index not in groups}
    taken |= {"right_before", "right_after"}
    columns = {
        f"{name}_group" if index in groups and name in taken else name: [cell or None for cell in cells]
        for index, (name, cells) in enumerate(listed)
    }
    columns["label"] = [images.classes.names[index] for index in images.labels.classes.tolist()]
    right = {
        f"right_{side}": pd.arrays.BooleanArray(images.labels.is_right(said), images.outcome < 0)
        for side, said in (("before", images.before), ("after", images.after))
    }
    return pd.DataFrame(columns, dtype="str").assign(**right)


def _columns(audit: Audit) -> list[tuple[str, Sequence[str | None]]]:
    images, collection = audit.images, audit.images.collection
    names, failures = [*images.classes.names, ""], collection.images.failures
    unread = images.outcome < 0
    variants = [*(row.variant.name or "" for row in images.packs[1].rows()), ""]
    status = np.select(
        [unread, images.guided, images.repeated, images.audited],
        ["skipped", "dev", "repeat", "audited"],
        "one-pack label",
    )
    used = [*collection.column_groupings, *filter(None, [collection.cluster])]
    allowed = "; ".join(map(str, audit.allowances))
    return [
        ("path", collection.data.paths),
        ("label", collection.data.table.column(images.labels.column)),
        *((by.title, [by.names[code] for code in by.codes.tolist()]) for by in used),
        *([("allowed_loss", [allowed] * len(unread))] if allowed else []),
        ("before", [names[index] for index in np.where(unread, -1, images.before).tolist()]),
        ("after", [names[index] for index in np.where(unread, -1, images.after).tolist()]),
        ("variant_after", [variants[row] for row in np.where(unread, -1, images.winners.rows).tolist()]),
        ("outcome", [_OUTCOMES[outcome] for outcome in images.outcome.tolist()]),
        ("status", status.tolist()),
        ("reason", [failures.get(row, "") for row in range(len(unread))]),
    ]
