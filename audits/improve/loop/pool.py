"""A wide pool of LLM text: sorting it by lint, and adding what is true of the images."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from audits.engine import Engine
from audits.improve.loop.additions import levelled, name_after
from audits.improve.loop.screening import Wording
from audits.improve.tuning.lesson import Lesson
from audits.improve.vocabulary import embed_words
from descriptor_store.authoring.lint.demographic import names_people
from descriptor_store.authoring.proposal import Proposal, apply, find_variant
from descriptor_store.authoring.requests import Described, drafts
from descriptor_store.authoring.review import ProposalLinter
from descriptor_store.authoring.similarity import wording
from descriptor_store.pack import Pack, Variant
from descriptor_store.providers import Answer

# A variant's text is checked on this many of its class's images, those nearest to all of it.
_VARIANT_IMAGES = 8


@dataclass(frozen=True)
class Pool:
    """Proposals that `improve` may use, and those that lint has `flagged`, which wait for a person."""

    clear: Sequence[Proposal] = ()
    flagged: Sequence[Proposal] = ()


def sorted_pool(
    pack: Pack, answers: Iterable[Answer[Described]], engine: Engine, turned_down: Collection[Wording]
) -> Pool:
    proposals = []
    for draft in drafts(pack, answers):
        present = _present_variant(pack, draft)
        # A person's variant that is scored by its name alone would stop being that.
        if not (present and present.name and not present.descriptors):
            parts = (p for p in draft.parts if (draft.class_name, wording(p.text)) not in turned_down)
            proposals.append(replace(draft, parts=tuple(parts)))
    linter = ProposalLinter(pack, proposals, lambda _: engine.model)
    clear, flagged = [], []
    for proposal in proposals:
        waits = _waiting_parts(pack, proposal, linter)
        clear.append(proposal.only(position for position, must_wait in waits.items() if not must_wait))
        flagged.append(proposal.only(position for position, must_wait in waits.items() if must_wait))
    return Pool([p for p in clear if p.parts], [p for p in flagged if p.parts])


def _present_variant(pack: Pack, proposal: Proposal) -> Variant | None:
    return find_variant(pack.classes[pack.class_index(proposal.class_name)], proposal.variant)


def _waiting_parts(pack: Pack, proposal: Proposal, linter: ProposalLinter) -> dict[int, bool]:
    """Whether each part needs a person. Lint trusts a variant's name, but here an LLM may have written it."""
    name, variant = proposal.class_name, proposal.variant
    is_misnamed = _present_variant(pack, proposal) is None and names_people(name, variant or "")
    findings = linter.findings(proposal)
    return {
        part.position: bool(findings[part.position])
        or is_misnamed
        or names_people(f"{name} {variant or ''}", part.text)
        for part in proposal.parts
    }


def with_pool(pack: Pack, lesson: Lesson, proposals: Sequence[Proposal]) -> Pack:
    """The pack with every proposed text that, on its own, is nearer to its images than to other classes'."""
    vectors, texts = lesson.vectors.astype(np.float32), [text for p in proposals for text in p.texts]
    embedded = embed_words(lesson.engine, [*texts, *pack.class_names])
    # Unusual images are further from every text, so each text is measured against the average one.
    vector_of, total = dict(zip(texts, embedded - embedded.mean(axis=0))), vectors.sum(axis=0)
    true = []
    for proposal in proposals:
        images = vectors[lesson.labels.classes == pack.class_index(proposal.class_name)]
        if not 0 < len(images) < len(vectors):
            continue
        others = (total - images.sum(axis=0)) / (len(vectors) - len(images))
        if proposal.variant:
            look = np.sum([vector_of[text] for text in proposal.texts], axis=0)
            images = images[np.argsort(-images @ look, kind="stable")[:_VARIANT_IMAGES]]
        difference = images.mean(axis=0) - others
        parts = (part for part in proposal.parts if vector_of[part.text] @ difference > 0)
        unread = tuple(replace(part, origin=replace(part.origin, unread=True)) for part in parts)
        true.append(_renamed(replace(proposal, parts=unread), pack))
    return levelled(apply(pack, *true), pack, lesson)


def _renamed(proposal: Proposal, pack: Pack) -> Proposal:
    """A new variant that is named "class (descriptor)" takes the name of a descriptor that it still has."""
    is_new = _present_variant(pack, proposal) is None
    names = [name_after(proposal.class_name, text) for text in proposal.texts]
    if is_new and names and (name := proposal.variant) and name.startswith(f"{proposal.class_name} ("):
        return proposal if name in names else replace(proposal, variant=names[0])
    return proposal
