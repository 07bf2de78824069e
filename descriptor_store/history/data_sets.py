"""The data sets that the store has seen: their images' hashes, and no pixel or path."""

from descriptor_store.history.store import Store


def keep_images(store: Store, data: str, images: bytes) -> None:
    with store.transaction() as db:
        db.execute("INSERT OR IGNORE INTO data_sets VALUES (?, ?)", (data, images))


def images_of(store: Store, data: str) -> bytes:
    """Empty for a data set that was split in another store."""
    with store.read() as db:
        row = db.execute("SELECT images FROM data_sets WHERE hash = ?", (data,)).fetchone()
    return bytes(row[0]) if row else b""
