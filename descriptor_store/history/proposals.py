"""The rows behind the review queue. `authoring.queue` makes proposals of them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from descriptor_store.history import Store, Version, damage
from descriptor_store.history.objects import RECORD
from descriptor_store.pack import DevRecord, Origin
from descriptor_store.pack_json import (
    canonical_json,
    content_hash,
    dev_record_from_document,
    dev_record_to_document,
)

Status = Literal["pending", "accepted", "rejected"]


class Offer(NamedTuple):
    """One descriptor from one reply. 0001_authoring.sql describes the fields."""

    proposal: int
    position: int
    version: int
    class_name: str
    variant: str | None
    whole_variant: bool
    text: str
    status: Status
    effect: str | None
    dev_record: str | None
    origin: Origin
    server: str = ""


_COLUMNS = Offer._fields[:-2]  # The origin and the server are the reply's.


def offers(store: Store, pack: str) -> list[Offer]:
    columns = ", ".join(f"offers.{name}" for name in _COLUMNS)
    # In the outer joins a lost reply or version shows as damage, and its offers do not just vanish.
    query = (
        f"SELECT {columns}, provider, prompt_hash, reply, server, number "
        "FROM offers LEFT JOIN replies ON replies.hash = reply "
        "LEFT JOIN versions ON versions.pack = offers.pack AND number = version "
        "WHERE offers.pack = ? ORDER BY offers.rowid"
    )
    with store.read() as connection:
        return [
            Offer._make((*fields, Origin("llm", source=provider, prompt=prompt, reply=reply), server))
            for *fields, provider, prompt, reply, server, _ in connection.execute(query, (pack,))
        ]


def add(store: Store, pack: str, new: Iterable[Offer]) -> None:
    with store.transaction() as connection:
        connection.executemany(
            f"INSERT OR IGNORE INTO offers (pack, reply, {', '.join(_COLUMNS)}) "
            f"VALUES ({', '.join('?' * (len(_COLUMNS) + 2))})",
            ((pack, offer.origin.reply, *offer[: len(_COLUMNS)]) for offer in new),
        )


def set_status(store: Store, pack: str, parts: Iterable[tuple[int, int]], status: Status) -> None:
    """Decide or reopen offers. `parts` are pairs of proposal and position."""
    with store.transaction() as connection:
        connection.executemany(
            "UPDATE offers SET status = ? WHERE pack = ? AND proposal = ? AND position = ?",
            ((status, pack, *part) for part in parts),
        )


def set_place(store: Store, version: Version, proposal: int, class_name: str, variant: str | None) -> None:
    with store.transaction() as connection:
        connection.execute(
            "UPDATE offers SET version = ?, class_name = ?, variant = ? WHERE pack = ? AND proposal = ?",
            (version.number, class_name, variant, version.pack, proposal),
        )


def set_measure(store: Store, pack: str, proposal: int, effect: str | None, dev_record: str | None) -> None:
    with store.transaction() as connection:
        connection.execute(
            "UPDATE offers SET effect = coalesce(?, effect), dev_record = coalesce(?, dev_record) "
            "WHERE pack = ? AND proposal = ?",
            (effect, dev_record, pack, proposal),
        )


def keep_dev_record(store: Store, record: DevRecord) -> str:
    document = dev_record_to_document(record)
    digest = content_hash(document)
    with store.transaction() as connection:
        connection.execute(
            "INSERT OR IGNORE INTO proposal_dev_records VALUES (?, ?)",
            (digest, canonical_json(document).decode()),
        )
    return digest


def dev_record(store: Store, digest: str) -> DevRecord:
    query = "SELECT document FROM proposal_dev_records WHERE hash = ?"
    with store.read() as connection:
        row = connection.execute(query, (digest,)).fetchone()
        if row is None:
            raise damage.Damaged("a proposal's dev record is missing")
        return dev_record_from_document(damage.document(row[0].encode(), digest, RECORD))
