"""Requests for a class's descriptors or variants, and their answers as proposals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from descriptor_store.authoring.proposal import Proposal, ProposedText, find_variant
from descriptor_store.authoring.similarity import gist, wording
from descriptor_store.common.text import fold
from descriptor_store.pack import Pack, PackClass
from descriptor_store.prompts import spoken
from descriptor_store.providers import Answer, Request
from descriptor_store.providers.reading import (
    DESCRIPTORS_SCHEMA,
    VARIANTS_SCHEMA,
    read_descriptors,
    read_variants,
)


@dataclass(frozen=True)
class Described:
    """The descriptors that a reply gives a class, by the name of their variant (None for the default one)."""

    cls: PackClass
    variants: list[tuple[str | None, tuple[str, ...]]]


def descriptors_request(subject: str, prompt: str, cls: PackClass, variant: str | None) -> Request[Described]:
    """A request for descriptors of one variant, which the class need not have yet."""
    return Request(
        subject,
        prompt,
        DESCRIPTORS_SCHEMA,
        lambda reply: Described(cls, [(variant, read_descriptors(reply))]),
    )


def variants_request(subject: str, prompt: str, cls: PackClass) -> Request[Described]:
    """A request for new variants, which the LLM names."""

    def read(reply: str) -> Described:
        named = [(_full_name(name, cls), texts) for name, texts in read_variants(reply)]
        # The class's bare name is its default variant, which is not new.
        return Described(cls, [(name, texts) for name, texts in named if fold(name) != fold(cls.name)])

    return Request(subject, prompt, VARIANTS_SCHEMA, read)


def _full_name(name: str, cls: PackClass) -> str:
    """The name as the subject of prompts: a bare "Japanese" becomes "Japanese wedding"."""
    names_class = fold(cls.name) in fold(name) or gist(name) & gist(cls.name)
    return name if names_class else f"{name} {spoken(cls.name)}"


def drafts(pack: Pack, answers: Iterable[Answer[Described]]) -> Iterator[Proposal]:
    """Answers as proposals: one for each descriptor if the class has the variant, else one for them all."""
    for answer in answers:
        cls, origin = answer.value.cls, answer.origin
        for variant, texts in answer.value.variants:
            distinct: dict[str, str] = {}
            for text in texts:
                # A fragment goes inside a sentence, and so has no full stop.
                fitted = text.removesuffix(".").rstrip() if "{name}" in pack.template else text
                distinct.setdefault(wording(fitted), fitted)
            providers = (origin.source or "",)
            if present := find_variant(cls, variant):
                for text in distinct.values():
                    yield Proposal(cls.name, present.name, (ProposedText(1, text, origin, providers),))
            else:
                numbered = enumerate(distinct.values(), start=1)
                parts = tuple(ProposedText(position, text, origin, providers) for position, text in numbered)
                yield Proposal(cls.name, variant, parts, whole_variant=True)
