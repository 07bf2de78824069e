"""The data sets that the store has seen: their images' hashes, and the packs that were tried on them."""

from typing import NamedTuple

from descriptor_store.history.store import Store
from descriptor_store.pack_json import Document


class AuditedPair(NamedTuple):
    """One trial of two packs on a data set. A side is a pack's hash, a space and its model's hash."""

    before: str
    after: str
    data: str


def trial_of(audit: Document) -> AuditedPair | None:
    """The trial behind an audit's summary, if that names its packs, model and data."""
    if not {"before", "after", "model", "data"} <= audit.keys():
        return None
    model_before = audit.get("model_before") or audit["model"]
    before = f"{audit['before']['hash']} {model_before['hash']}"
    return AuditedPair(before, f"{audit['after']['hash']} {audit['model']['hash']}", audit["data"]["hash"])


def keep_images(store: Store, data: str, images: bytes) -> None:
    with store.transaction() as db:
        db.execute("INSERT OR IGNORE INTO data_sets VALUES (?, ?)", (data, images))


def images_of(store: Store, data: str) -> bytes:
    """The data set's images as a dev record lists them. Empty if it was split in another store."""
    with store.read() as db:
        row = db.execute("SELECT images FROM data_sets WHERE hash = ?", (data,)).fetchone()
    return bytes(row[0]) if row else b""


def keep_trial(store: Store, trial: AuditedPair) -> None:
    with store.transaction() as db:
        db.execute("INSERT OR IGNORE INTO trials (before, after, data) VALUES (?, ?, ?)", trial)


def trials(store: Store) -> list[AuditedPair]:
    """Every trial that the store has seen, the earliest first."""
    with store.read() as db:
        return [AuditedPair(*row) for row in db.execute("SELECT before, after, data FROM trials ORDER BY id")]
