"""An explanation: each descriptor's similarity to the image, for the winner and for its rival."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.content import Content

from descriptor_store.changes import Place
from workbench.tui.kit import paint
from workbench.tui.kit.page import Passage, draw_passage
from workbench.tui.kit.rows import Rows

if TYPE_CHECKING:
    from audits.predict.explain import Explanation


@dataclass(frozen=True)
class Reason:
    place: Place
    text: str
    similarity: float
    fill: float
    tone: str


class Reasons(Rows[Passage | Reason]):
    def __init__(self) -> None:
        super().__init__(_draw, id="reasons", selectable=lambda item: isinstance(item, Reason), wraps=True)
        self.border_title = "Why"

    def explain(self, title: str, facts: list[Passage], explanation: "Explanation") -> None:
        from audits.reports.explain import sentences

        items: list[Passage | Reason] = [*facts]
        for side, role, tone in zip(explanation.sides, ("Why", "Why not"), (paint.ACCENT, paint.WARN)):
            items.append(Passage(f"{role} {side.title}", f"bold {tone}", remark=sentences.arithmetic(side)))
            items += [
                Reason(
                    Place(side.label, side.variant, part.descriptor),
                    sentences.part_name(side, part),
                    part.similarity,
                    explanation.fill(part.similarity),
                    tone,
                )
                for part in side.ranked
            ]
        outcome = sentences.outcome(explanation)
        if explanation.rival_kind == "chosen":  # By the gallery, not by the user.
            outcome = outcome.replace(f", {sentences.ROLES['chosen']}", "")
        closing = (outcome, sentences.scale_line(explanation))
        self.border_title = paint.plain(title)
        self.show([*items, Passage(""), *(Passage(text, paint.MUTED) for text in closing)], from_top=True)


def _draw(item: Passage | Reason, width: int) -> list[Content]:
    if isinstance(item, Passage):
        return draw_passage(item, width)
    cells = paint.bar(item.fill, width // 4, item.tone), paint.cell(f"{item.similarity:.3f}", 6)
    return paint.lines(width, paint.plain(item.text), *cells, lead="  ")
