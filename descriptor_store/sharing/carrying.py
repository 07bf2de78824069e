"""What travels with a pack that is exported."""

from dataclasses import replace

from descriptor_store.formats import read_file
from descriptor_store.formats.pack_file import PackFile
from descriptor_store.history import Store
from descriptor_store.history.lineage import Lineage
from descriptor_store.pack_json import pack_hash
from descriptor_store.refs import Resolved
from descriptor_store.sharing.rejections import rejections_of


def as_file(store: Store, source: Resolved) -> PackFile:
    """The pack with its audits, rejections and lineage."""
    if version := source.version:
        with store.read():
            audits = store.audits_of(pack_hash(source.pack), version)
            marks = Lineage(store, version).marks()
            return PackFile(source.pack, audits, rejections_of(store, version), marks)
    if source.file:
        file = read_file(source.ref)
        return replace(file, pack=source.pack, audits=file.audits_of(source.pack))
    return PackFile(source.pack)
