"""An audit as a spreadsheet, with a row for each row of the data set."""

import numpy as np

from audits.compare.findings import Audit
from descriptor_store.common.tables import write_table
from descriptor_store.common.text import printable

# Indexed by outcome, which is -1 for an unreadable image.
_OUTCOMES = ["wrong both times", "fixed", "broken", "right both times", ""]


def render(audit: Audit) -> bytes:
    images, collection = audit.images, audit.images.collection
    names, failures = [*images.classes.names, ""], collection.images.failures
    unread = images.outcome < 0
    variants = [*(row.variant.name or "" for row in images.packs[1].rows()), ""]
    status = np.select(
        [unread, images.guided, images.audited], ["skipped", "dev", "audited"], "one-pack label"
    )
    used = [*collection.column_groupings, *filter(None, [collection.cluster])]
    allowed = "; ".join(map(str, audit.allowances))
    columns = [
        ("path", [*map(printable, collection.data.paths)]),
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
    return write_table([[header for header, _ in columns], *zip(*(cells for _, cells in columns))])
