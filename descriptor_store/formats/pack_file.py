"""What a descriptor file holds. Only the `pack` format has more than the pack."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from descriptor_store.audit_summaries import standing
from descriptor_store.common.text import counted
from descriptor_store.pack import Pack
from descriptor_store.pack_json import Document, pack_hash


class Mark(NamedTuple):
    """A version that a file descends from, noted at a class that it changed or, for "", at the top."""

    class_name: str
    id: str


class Rejection(NamedTuple):
    """A descriptor that an LLM proposed and a person turned down. The default variant is ""."""

    class_name: str
    variant: str
    text: str
    source: str


@dataclass(frozen=True)
class PackFile:
    """A pack with the summaries of its audits, its rejections and the marks of its descent."""

    pack: Pack
    audits: Sequence[Document] = ()
    rejections: frozenset[Rejection] = frozenset()
    lineage: frozenset[Mark] = frozenset()
    format: str = "pack"

    def audits_of(self, pack: Pack) -> list[Document]:
        """The audits that were made on exactly this content."""
        content = pack_hash(pack) if self.audits else None
        return [audit for audit in self.audits if audit.get("after", {}).get("hash") == content]

    def notes_on_void_audits(self, holding: Sequence[Document], label: str) -> list[str]:
        void = [audit for audit in self.audits if audit not in holding]
        if not void:
            return []
        audits = f"{counted(len(void), 'audit')} ({standing(void)['verdict']})"
        return [f"{audits} left out, as {label} is not what was audited; audit it again"]
