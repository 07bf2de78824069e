"""What an LLM proposes, and what a pack would be with it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from descriptor_store.authoring.similarity import wording
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import fold
from descriptor_store.pack import Descriptor, Origin, Pack, PackClass, Variant


@dataclass(frozen=True)
class Effect:
    """What a proposal did on dev images at one version, in points of accuracy. Neither figure is signed."""

    gain: float
    harm: float
    reason: str = ""
    version: int | None = None


@dataclass(frozen=True)
class ProposedText:
    """One proposed descriptor, and the providers that offered the same words in any order."""

    position: int
    text: str
    origin: Origin
    providers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Proposal:
    """A descriptor for a variant that exists, or a whole variant. `id` is 0 until it is queued."""

    class_name: str
    variant: str | None
    parts: tuple[ProposedText, ...]
    whole_variant: bool = False
    effect: Effect | None = None
    id: int = 0
    dev_record: str | None = None
    is_echo: bool = False  # It only repeats a rival's descriptors from its prompt, and is never queued.

    @property
    def texts(self) -> list[str]:
        return [part.text for part in self.parts]

    @property
    def source(self) -> str:
        """The provider whose words these are."""
        return self.parts[0].origin.source or ""

    @property
    def agreement(self) -> int:
        """The most providers behind any one of its descriptors."""
        return max(len(part.providers) for part in self.parts)

    def part_id(self, part: ProposedText) -> str:
        return f"{self.id}.{part.position}" if self.whole_variant else str(self.id)

    def only(self, positions: Iterable[int]) -> "Proposal":
        """The proposal with just these of its descriptors. Deciding on it leaves the others waiting."""
        wanted = set(positions)
        return replace(self, parts=tuple(part for part in self.parts if part.position in wanted))

    def reworded(self, position: int, text: str) -> "Proposal":
        """The proposal with a person's words for one descriptor, which keeps its link to the reply."""
        text = Descriptor(text.strip()).text
        parts = (
            replace(part, text=text, origin=replace(part.origin, kind="person"))
            if part.position == position and part.text != text
            else part
            for part in self.parts
        )
        return replace(self, parts=tuple(parts))


def find_variant(cls: PackClass, name: str | None) -> Variant | None:
    if name is None or fold(name) == fold(cls.name):
        return cls.variants[0]
    alike = [variant for variant in cls.variants[1:] if fold(variant.name or "") == fold(name)]
    return next((variant for variant in alike if variant.name == name), alike[0] if alike else None)


def apply(pack: Pack, *proposals: Proposal, by: str | None = None) -> Pack:
    """The pack with the proposals added. Nothing in it is changed, and nothing that it has is added again."""
    classes = list(pack.classes)
    positions = {cls.name: position for position, cls in enumerate(classes)}
    for proposal in proposals:
        position = positions.get(proposal.class_name)
        position = pack.class_index(proposal.class_name) if position is None else position
        classes[position] = _with_proposal(classes[position], proposal, by)
    return replace(pack, classes=tuple(classes))


def _with_proposal(cls: PackClass, proposal: Proposal, by: str | None) -> PackClass:
    old = find_variant(cls, proposal.variant)
    if old is None and not proposal.whole_variant:
        raise WorkbenchError(f"{cls.name!r} no longer has the variant {proposal.variant!r}")
    new = old or Variant(proposal.variant)
    for part in proposal.parts:
        if all(wording(d.text) != wording(part.text) for d in new.descriptors):
            added = Descriptor(part.text, origin=replace(part.origin, by=by))
            new = replace(new, descriptors=(*new.descriptors, added))
    if old is None:
        return replace(cls, variants=(*cls.variants, new)) if new.descriptors else cls
    return replace(cls, variants=tuple(new if variant is old else variant for variant in cls.variants))
