"""A pack's review queue: what waits in it, and what may enter it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache

from descriptor_store.authoring.proposal import Effect, Proposal, ProposedText, find_variant
from descriptor_store.authoring.similarity import gist, wording
from descriptor_store.common.text import counted, fold
from descriptor_store.history import Store, Version
from descriptor_store.history import proposals as rows
from descriptor_store.history.blame import classes_ever_held
from descriptor_store.history.proposals import Offer, Status
from descriptor_store.pack import DevRecord, PackClass
from descriptor_store.pairing import pair_classes, pair_variants

# A class's name today, a variant's folded name ("" for the default one), and a descriptor's wording.
Key = tuple[str, str, str]


@lru_cache(maxsize=2**17)
def key_of(class_name: str, variant: str | None, text: str) -> Key:
    return class_name, fold(variant or ""), wording(text)


class Queue:
    """The queue, under the names that classes and variants have at a version: by default the latest."""

    def __init__(self, store: Store, pack_name: str, at: Version | None = None) -> None:
        self._store = store
        self._moves: dict[int, dict[str, tuple[PackClass, PackClass]]] = {}
        with store.read():
            self.head = at or store.head(pack_name)
            self.pack = store.load(self.head)
            stored = rows.offers(store, pack_name)
        self.classes = {cls.name: cls for cls in self.pack.classes}
        self.last_id = max((offer.proposal for offer in stored), default=0)
        follow = cache(self.follow)
        self.offers = [
            offer
            if place == (offer.class_name, offer.variant)
            else offer._replace(class_name=place[0], variant=place[1])
            for offer in stored
            if (place := follow(offer.version, offer.class_name, offer.variant))
        ]

    def follow(self, number: int, class_name: str, variant: str | None) -> tuple[str, str | None] | None:
        """What a class and a variant of an earlier version are called now. None if the class is gone."""
        if number not in self._moves:
            before = self._store.load(self._store.version(self.head.pack, number)).classes
            pairs = pair_classes(before, self.pack.classes).items()
            self._moves[number] = {
                before[old].name: (before[old], self.pack.classes[new]) for new, old in pairs
            }
        if class_name not in self._moves[number]:
            return None
        then, now = self._moves[number][class_name]
        if present := find_variant(now, variant):
            return now.name, present.name
        for new, old in pair_variants(then.variants, now.variants).items():
            if then.variants[old].name == variant:
                return now.name, now.variants[new].name
        return now.name, variant

    def proposals(self, status: Status = "pending") -> list[Proposal]:
        """Measured ones first, the best at the top; then by class, with the most agreed first."""
        backers: dict[object, dict[str, str]] = defaultdict(dict)
        for offer in self.offers:
            backers[_claim(offer)][offer.server] = offer.origin.source or ""
        grouped: dict[int, dict[int, Offer]] = defaultdict(dict)
        for offer in self._waiting() if status == "pending" else self._absent(status):
            grouped[offer.proposal].setdefault(offer.position, offer)
        proposals = [_proposal([*offers.values()], backers) for offers in grouped.values()]
        order = {name: position for position, name in enumerate(self.classes)}

        def rank(p: Proposal) -> tuple[object, ...]:
            loss = p.effect.harm - p.effect.gain if p.effect else 0
            return p.effect is None, loss, order[p.class_name], fold(p.variant or ""), -p.agreement, p.id

        return sorted(proposals, key=rank)

    def _absent(self, status: Status) -> Iterator[Offer]:
        held = {
            key_of(cls.name, variant.name, descriptor.text)
            for cls in self.pack.classes
            for variant in cls.variants
            for descriptor in variant.descriptors
        }
        return (offer for offer in self.offers if offer.status == status and offer_key(offer) not in held)

    def _waiting(self) -> Iterator[Offer]:
        accepted = {offer_key(offer) for offer in self.offers if offer.status == "accepted"}
        for offer in self._absent("pending"):
            has_home = offer.whole_variant or find_variant(self.classes[offer.class_name], offer.variant)
            if has_home and offer_key(offer) not in accepted:
                yield offer


def offer_key(offer: Offer) -> Key:
    return key_of(offer.class_name, offer.variant, offer.text)


def _claim(offer: Offer) -> object:
    return offer_key(offer)[:2], gist(offer.text)


def _proposal(offers: list[Offer], backers: dict[object, dict[str, str]]) -> Proposal:
    first = offers[0]
    parts = tuple(
        ProposedText(o.position, o.text, o.origin, tuple(backers[_claim(o)].values())) for o in offers
    )
    effect = Effect(**json.loads(first.effect)) if first.effect else None
    whole = bool(first.whole_variant)
    return Proposal(first.class_name, first.variant, parts, whole, effect, first.proposal, first.dev_record)


def pending(store: Store, pack_name: str) -> list[Proposal]:
    return Queue(store, pack_name).proposals()


@dataclass(frozen=True)
class Queued:
    """What became of some drafts: those that now wait, new or not, and counts of their descriptors."""

    proposals: list[Proposal]
    new: int
    settled: int

    @property
    def summary(self) -> str:
        proposed = f"{counted(self.new, 'new descriptor')} proposed"
        left_out = f"{self.settled:,} left out, as the pack has them, had them or they were rejected"
        return f"{proposed}; {left_out}" if self.settled else proposed


def enqueue(
    store: Store,
    base: Version,
    drafts: Iterable[Proposal],
    *,
    guided_by: DevRecord | None = None,
    revive_variants: bool = False,
) -> Queued:
    """Queue proposals that were drafted for `base`, less what the pack has or had, and what was rejected.

    A draft that already waits is not queued twice: it gains the provider's agreement and the draft's effect.
    A variant that a person rejected or removed stays out under any descriptors, unless `revive_variants`.
    """
    with store.transaction():
        queue = Queue(store, base.pack)
        settled = _Settled(store, queue)
        dev_record = rows.keep_dev_record(store, guided_by) if guided_by else None
        waiting = {_content(proposal): proposal for proposal in queue.proposals()}
        touched, new, skipped = set(), 0, 0
        for draft in drafts:
            parts: tuple[ProposedText, ...] = ()
            if not draft.is_echo and (place := queue.follow(base.number, draft.class_name, draft.variant)):
                draft = replace(draft, class_name=place[0], variant=place[1])
                if revive_variants or not settled.has_variant(draft):
                    parts = tuple(part for part in draft.parts if not settled.has(draft, part))
            skipped += len(draft.parts) - len(parts)
            if not parts:
                continue
            draft = replace(draft, parts=parts)
            if _content(draft) not in waiting:
                queue.last_id += 1
                waiting[_content(draft)] = replace(draft, id=queue.last_id)
                new += len(parts)
            twin = waiting[_content(draft)]
            rows.add(store, base.pack, _offers(draft, twin, queue.head))
            if draft.effect or dev_record:
                rows.set_measure(store, base.pack, twin.id, _effect_json(draft.effect), dev_record)
            touched.add(twin.id)
        return Queued([p for p in pending(store, base.pack) if p.id in touched], new, skipped)


def record_effect(
    store: Store, pack_name: str, proposal: Proposal, effect: Effect, guided_by: DevRecord
) -> None:
    """Keep a measurement of a proposal that already waits, and the images that it was made on."""
    with store.transaction():
        digest = rows.keep_dev_record(store, guided_by)
        rows.set_measure(store, pack_name, proposal.id, _effect_json(effect), digest)


def _effect_json(effect: Effect | None) -> str | None:
    return json.dumps(asdict(effect), allow_nan=False, default=float) if effect else None


def _content(proposal: Proposal) -> frozenset[Key]:
    return frozenset(key_of(proposal.class_name, proposal.variant, text) for text in proposal.texts)


def _offers(draft: Proposal, twin: Proposal, head: Version) -> Iterator[Offer]:
    positions = {wording(part.text): part.position for part in twin.parts}
    for part in draft.parts:
        place = head.number, twin.class_name, twin.variant, twin.whole_variant
        yield Offer(
            twin.id, positions[wording(part.text)], *place, part.text, "pending", None, None, part.origin
        )


class _Settled:
    """What a person has had their say on: by deciding a proposal, or by any edit in the pack's history."""

    def __init__(self, store: Store, queue: Queue) -> None:
        self._classes = queue.classes
        decided = [offer for offer in queue.offers if offer.status != "pending"]
        self._keys = set(map(offer_key, decided))
        self._by_reply = {(offer.class_name, offer.origin.reply, wording(offer.text)) for offer in decided}
        # A variant is still open while a proposal for it waits.
        self._variants = {key[:2] for key in self._keys}
        self._variants -= {offer_key(offer)[:2] for offer in queue.offers if offer.status == "pending"}
        self._replies: set[tuple[str, str | None]] = set()
        today = queue.pack.current_names()
        for document in classes_ever_held(store, queue.head.pack):
            name_then: str = document["name"]
            name = today.get(name_then, name_then)
            for variant in document["variants"]:
                self._variants.add((name, fold(variant.get("name", ""))))
                for descriptor in variant["descriptors"]:
                    self._keys.add(key_of(name, variant.get("name"), descriptor["text"]))
                    if not (origin := descriptor.get("origin", {})).get("unread"):
                        self._replies.add((name, origin.get("reply")))
        # What remains came without its proposals, as by an import, so the whole reply counts as reviewed.
        self._replies -= {(offer.class_name, offer.origin.reply) for offer in queue.offers}

    def has(self, draft: Proposal, part: ProposedText) -> bool:
        return (
            key_of(draft.class_name, draft.variant, part.text) in self._keys
            or (draft.class_name, part.origin.reply, wording(part.text)) in self._by_reply
            or (draft.class_name, part.origin.reply) in self._replies
        )

    def has_variant(self, draft: Proposal) -> bool:
        is_missing = find_variant(self._classes[draft.class_name], draft.variant) is None
        return is_missing and (draft.class_name, fold(draft.variant or "")) in self._variants
