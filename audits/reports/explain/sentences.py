"""The sentences of explanations and searches, which the terminal and the pictures share."""

from audits.predict.explain import Evidence, Explanation, PromptScore
from audits.predict.search import Hit, Search
from audits.scoring.matrix import NEAR_TIE
from descriptor_store.common.text import counted

ROLES = {
    None: "",
    "chosen": "the rival that was asked for",
    "bare names": "which bare class names would pick",
    "runner-up": "the runner-up",
}
MATCH_MARKS = {True: "✓", False: "✗", None: ""}


def outcome(explanation: Explanation) -> str:
    winner, rival, margin = explanation.winner, explanation.rival, explanation.margin
    if rival is None or margin is None:
        return f"{winner.title} is the pack's only class."
    tie = " That is a near tie: rounding can decide it." if margin < NEAR_TIE else ""
    return f"{winner.title} wins by {margin:.4f} over {rival.title}, {ROLES[explanation.rival_kind]}.{tie}"


def part_name(evidence: Evidence, part: PromptScore) -> str:
    name = part.descriptor or f"{part.prompt} (the bare name)"
    return f"{name} (weight {part.weight:.3g})" if evidence.is_weighted else name


def arithmetic(evidence: Evidence) -> str:
    """How the similarities become the score."""
    mean = "weighted mean" if evidence.is_weighted else "mean"
    stretch = f" × {evidence.stretch:.4f} (normalised)" if evidence.stretch != 1 else ""
    sign = "+" if evidence.offset > 0 else "−"
    offset = f" {sign} offset {abs(evidence.offset):.4f}" if evidence.offset else ""
    steps = f"{mean} {evidence.mean:.4f}{stretch}{offset}" if stretch or offset else f"the {mean}"
    return f"score {evidence.score:.4f} = {steps}"


def scale_line(explanation: Explanation) -> str:
    low, high = explanation.scale
    return f"Bars show cosine similarity to the image, from {low:.2f} (empty) to {high:.2f} (full)."


def search_heading(search: Search) -> str:
    return f"{search.name}: the best {len(search.hits):,} of {counted(search.searched, 'image')}"


def hit_details(hit: Hit) -> str:
    details = [hit.label and f"labelled {hit.label}", hit.variant and f"found as {hit.variant}"]
    return "; ".join(filter(None, details))


def precision_lines(search: Search) -> list[str]:
    if (precision := search.precision) is None:
        return []
    return [
        f"Average precision: {precision.average:.1%}, beside {precision.by_name:.1%} for the bare name. "
        f"{precision.matches:,} of {counted(precision.n, 'image')} ({precision.matches / precision.n:.1%}) "
        f"{'has' if precision.matches == 1 else 'have'} this label."
    ]
