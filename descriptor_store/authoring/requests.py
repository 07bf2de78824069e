"""Requests for a class's descriptors or variants, and their answers as proposals."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from descriptor_store.authoring.proposal import Proposal, ProposedText, find_variant
from descriptor_store.authoring.similarity import gist, wording
from descriptor_store.common.sentences import is_sentence
from descriptor_store.common.text import fold
from descriptor_store.pack import Pack, PackClass, Variant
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
    rivals: Sequence[Variant]  # Variants of other classes, whose descriptors stand in the prompt.


def descriptors_request(
    subject: str, prompt: str, cls: PackClass, variant: str | None, rivals: Sequence[Variant] = ()
) -> Request[Described]:
    """A request for descriptors of one variant, which the class need not have yet."""

    def read(reply: str) -> Described:
        return Described(cls, [(variant, read_descriptors(reply))], rivals)

    return Request(subject, prompt, DESCRIPTORS_SCHEMA, read)


def variants_request(
    subject: str, prompt: str, cls: PackClass, rivals: Sequence[Variant] = ()
) -> Request[Described]:
    """A request for new variants, which the LLM names."""

    def read(reply: str) -> Described:
        named = [(_full_name(name, cls), texts) for name, texts in read_variants(reply)]
        # The class's bare name is its default variant, which is not new.
        return Described(
            cls, [(name, texts) for name, texts in named if fold(name) != fold(cls.name)], rivals
        )

    return Request(subject, prompt, VARIANTS_SCHEMA, read)


def _full_name(name: str, cls: PackClass) -> str:
    """The name as the subject of prompts: a bare "Japanese" becomes "Japanese wedding"."""
    names_class = fold(cls.name) in fold(name) or gist(name) & gist(cls.name)
    return spoken(name if names_class else f"{name} {cls.name}")


def _wordings(variants: Iterable[Variant]) -> set[str]:
    return {wording(descriptor.text) for variant in variants for descriptor in variant.descriptors}


def drafts(pack: Pack, answers: Iterable[Answer[Described]]) -> Iterator[Proposal]:
    """Answers as proposals: one for each descriptor if the class has the variant, else one for them all."""
    for answer in answers:
        cls, origin = answer.value.cls, answer.origin
        of_rivals = _wordings(answer.value.rivals) - _wordings(cls.variants)
        for variant, texts in answer.value.variants:
            distinct: dict[str, str] = {}
            for text in texts:
                # A fragment goes inside a sentence, and so has no full stop. Lint needs a sentence's.
                is_fragment = "{name}" in pack.template and not is_sentence(text, variant or cls.name)
                fitted = text.removesuffix(".").rstrip() if is_fragment else text
                distinct.setdefault(wording(fitted), fitted)
            providers = (origin.source or "",)
            if present := find_variant(cls, variant):
                for key, text in distinct.items():
                    part = ProposedText(1, text, origin, providers)
                    yield Proposal(cls.name, present.name, (part,), is_echo=key in of_rivals)
            else:
                numbered = enumerate(distinct.values(), start=1)
                parts = tuple(ProposedText(position, text, origin, providers) for position, text in numbered)
                yield Proposal(
                    cls.name, variant, parts, whole_variant=True, is_echo=distinct.keys() <= of_rivals
                )
