"""Choosing a pack's template by how well each can be fitted."""

from contextlib import suppress
from dataclasses import replace

from audits.embedding.prompts import OverlongPrompts
from audits.improve.tuning.fitting import GENTLE, Objective
from audits.improve.tuning.lesson import Lesson
from descriptor_store.pack import Pack
from descriptor_store.prompts import TEMPLATES


def has_choice(pack: Pack) -> bool:
    """Whole sentences take no template, and neither do bare names."""
    return "{name}" in pack.template and pack.descriptor_count > 0


def with_best_template(pack: Pack, lesson: Lesson) -> Pack:
    """The pack under the template whose fit has the least loss. A tie keeps the one that it has."""
    if not has_choice(pack):
        return pack
    # Putting the descriptor first changes a class too much for stand-ins to protect it.
    others = [t for t in TEMPLATES if not (t.startswith("{descriptor}") and lesson.guarded.any())]
    losses = {}
    for template in dict.fromkeys([pack.template, *others]):
        with suppress(OverlongPrompts):  # A template that makes any prompt too long is no candidate.
            losses[template] = Objective(replace(pack, template=template), lesson).fit(GENTLE).loss
    return replace(pack, template=min(losses, key=losses.__getitem__))
