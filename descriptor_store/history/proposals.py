"""The rows behind the review queue. `authoring.queue` makes proposals of them."""

import json
from collections.abc import Iterable
from typing import Literal, NamedTuple

from descriptor_store.history import Store, Version
from descriptor_store.history.objects import fetch
from descriptor_store.pack import DevRecord, Origin
from descriptor_store.pack_json import (
    Document,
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


_OWN_FIELDS = Offer._fields[:-2]


def offers(store: Store, pack: str) -> list[Offer]:
    columns = ", ".join(f"offers.{name}" for name in _OWN_FIELDS)
    with store.read() as connection:
        rows = connection.execute(
            f"SELECT {columns}, provider, prompt_hash, hash, server FROM offers JOIN replies ON hash = reply "
            "WHERE pack = ? ORDER BY offers.rowid",
            (pack,),
        )
        return [
            Offer._make((*own, Origin("llm", None, provider, prompt, reply), server))
            for *own, provider, prompt, reply, server in rows
        ]


def add(store: Store, pack: str, new: Iterable[Offer]) -> None:
    with store.transaction() as connection:
        connection.executemany(
            f"INSERT OR IGNORE INTO offers (pack, reply, {', '.join(_OWN_FIELDS)}) "
            f"VALUES ({', '.join('?' * (len(_OWN_FIELDS) + 2))})",
            ((pack, offer.origin.reply, *offer[: len(_OWN_FIELDS)]) for offer in new),
        )


def set_status(store: Store, pack: str, parts: Iterable[tuple[int, int]], status: Status) -> None:
    """`parts` are pairs of proposal and position."""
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


def classes_ever_held(store: Store, pack: str, up_to: int | None = None) -> list[Document]:
    """Every state that any class of the pack has been in, each read once however long the history."""
    query = "SELECT DISTINCT hash FROM versions WHERE pack = ? AND number <= coalesce(?, number)"
    with store.read() as connection:
        roots = connection.execute(query, (pack, up_to)).fetchall()
        runs = {run for (root,) in roots for run in fetch(connection, root)["runs"]}
        return [fetch(connection, key) for key in {key for run in runs for key in fetch(connection, run)}]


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
    with store.read() as connection:
        row = connection.execute(
            "SELECT document FROM proposal_dev_records WHERE hash = ?", (digest,)
        ).fetchone()
    return dev_record_from_document(json.loads(row[0]))
