"""Starting a pack from another, with what people have decided and seen there."""

from descriptor_store.authoring.queue import Queue
from descriptor_store.authoring.similarity import wording
from descriptor_store.formats.pack_file import PackFile
from descriptor_store.history import Store, Version
from descriptor_store.history import proposals as rows
from descriptor_store.history.blame import classes_ever_held
from descriptor_store.history.lineage import Lineage, record_import
from descriptor_store.history.proposals import Offer
from descriptor_store.import_origins import as_imported
from descriptor_store.refs import Resolved, with_seen
from descriptor_store.sharing.rejections import pass_on


def fork_pack(store: Store, source: Resolved, name: str, message: str | None = None) -> Version:
    """A new pack that is not offered what was turned down in its source. Waiting proposals stay behind."""
    message = message or f"Fork {source.label}"
    if source.version is None:
        return store.fork(as_imported(source.pack, source.label), name, message)
    with store.transaction():
        first = store.fork(with_seen(store, source).pack, name, message)
        rows.add(store, name, [o._replace(version=first.number) for o in _decided(store, source.version)])
        pass_on(store, source.version, first)
        marks = Lineage(store, source.version).marks()  # So that the fork's exports merge into its source.
        record_import(store, PackFile(source.pack, lineage=marks), None, first)
    return first


def _decided(store: Store, version: Version) -> list[Offer]:
    """What was accepted only after `version` is left out: the fork never had it, and may want it."""
    offers = [offer for offer in Queue(store, version.pack, version).offers if offer.status != "pending"]
    later = _held(store, version.pack) - _held(store, version.pack, version.number) if offers else set()
    # Providers that agree share a proposal, and the pack names the reply of only one.
    too_late = {(o.proposal, o.position) for o in offers if (o.origin.reply, wording(o.text)) in later}
    return [o for o in offers if o.status == "rejected" or (o.proposal, o.position) not in too_late]


def _held(store: Store, pack_name: str, up_to: int | None = None) -> set[tuple[str | None, str]]:
    return {
        (descriptor.get("origin", {}).get("reply"), wording(descriptor["text"]))
        for cls in classes_ever_held(store, pack_name, up_to)
        for variant in cls["variants"]
        for descriptor in variant["descriptors"]
    }
