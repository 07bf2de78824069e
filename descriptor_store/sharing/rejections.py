"""Rejections on their way out of one review queue and into another."""

from collections.abc import Iterable

from descriptor_store.authoring.proposal import find_variant
from descriptor_store.authoring.queue import Queue, key_of, offer_key
from descriptor_store.authoring.removals import removed_text
from descriptor_store.common.local_paths import portable_source
from descriptor_store.formats.pack_file import Rejection
from descriptor_store.history import Store, Version, replies
from descriptor_store.history import proposals as rows
from descriptor_store.history.proposals import Offer
from descriptor_store.history.replies import Reply
from descriptor_store.pack import Pack
from descriptor_store.pack_json import content_hash
from descriptor_store.pairing import pair_classes


def rejected_in_review(store: Store, version: Version) -> set[Rejection]:
    return {
        Rejection(p.class_name, p.variant or "", part.text, portable_source(part.origin.source or ""))
        for p in Queue(store, version.pack, version).proposals("rejected")
        for part in p.parts
    }


def rejections_of(store: Store, version: Version) -> frozenset[Rejection]:
    """The rejected proposals, and what `improve` added and a person removed, which is their review of it."""
    found = rejected_in_review(store, version)
    if any(record.tuned for record in store.load(version).guided_by):  # Spares a walk through the history.
        found |= {
            Rejection(
                r.class_name, r.variant or "", r.text, portable_source(r.origin.source or r.origin.kind)
            )
            for r in removed_text(store, version)
            if r.origin and (r.is_unread or r.origin.kind == "vocabulary")
        }
    return frozenset(found)


def followed(rejections: Iterable[Rejection], before: Pack, after: Pack) -> set[Rejection]:
    """The rejections under their classes' names in `after`. Those of a removed class go with it."""
    pairs = pair_classes(before.classes, after.classes).items()
    names = {before.classes[old].name: after.classes[new].name for new, old in pairs}
    return {r._replace(class_name=names[r.class_name]) for r in rejections if r.class_name in names}


def take_in(store: Store, version: Version, rejections: Iterable[Rejection]) -> int:
    """Reject these here too, also where the same text waits for review. Returns how many are new."""
    new = sorted(set(rejections) - rejections_of(store, version))
    queue = Queue(store, version.pack, version)
    new = [r for r in new if not _is_held(queue, r)]
    stand_ins = {source: _stand_in(source) for source in {rejection.source for rejection in new}}
    replies.keep(store, stand_ins.values())

    proposals: dict[object, list[Rejection]] = {}
    for r in new:
        has_variant = find_variant(queue.classes[r.class_name], r.variant or None)
        proposals.setdefault(r if has_variant else (r.class_name, r.variant, r.source), []).append(r)
    offers = [
        Offer(
            proposal=number,
            position=position,
            version=version.number,
            class_name=r.class_name,
            variant=r.variant or None,
            whole_variant=not isinstance(key, Rejection),
            text=r.text,
            status="rejected",
            effect=None,
            dev_record=None,
            origin=stand_ins[r.source].origin,
        )
        for number, (key, parts) in enumerate(proposals.items(), queue.last_id + 1)
        for position, r in enumerate(parts, 1)
    ]
    rows.add(store, version.pack, offers)
    keys = set(map(offer_key, offers))
    twins = [(o.proposal, o.position) for o in queue.offers if o.status == "pending" and offer_key(o) in keys]
    rows.set_status(store, version.pack, twins, "rejected")
    return len(new)


def pass_on(store: Store, source: Version, version: Version) -> None:
    """Give a version of another pack, which was made from `source`, that one's rejections."""
    rejections = followed(rejections_of(store, source), store.load(source), store.load(version))
    take_in(store, version, rejections)


def _is_held(queue: Queue, rejection: Rejection) -> bool:
    name, variant_name, text, _ = rejection
    variant = find_variant(queue.classes[name], variant_name or None)
    held = {key_of(name, variant_name, d.text) for d in variant.descriptors} if variant else set()
    return key_of(name, variant_name, text) in held


def _stand_in(source: str) -> Reply:
    """What `workbench reply` shows for a proposal that came in a file."""
    request = content_hash(["imported", source])
    text = "This proposal came in a pack file, as a rejection. Its reply is in the store that asked for it."
    return Reply(request, source, request, prompt="", text=text, input_tokens=0, output_tokens=0)
