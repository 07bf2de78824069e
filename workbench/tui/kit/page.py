"""A dialog of text to read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen

from workbench.tui.kit import paint
from workbench.tui.kit.rows import Rows


@dataclass(frozen=True)
class Passage:
    """Text that wraps and hangs from its `lead`, with a quieter `remark` after it."""

    text: str
    style: str = ""
    lead: str | Content = ""
    remark: str = ""


def draw_passage(passage: Passage, width: int) -> list[Content]:
    remark = paint.plain(f"  {passage.remark}", paint.MUTED) if passage.remark else paint.BLANK
    lead = paint.plain(passage.lead, passage.style) if isinstance(passage.lead, str) else passage.lead
    return paint.lines(width, paint.plain(passage.text, passage.style) + remark, lead=lead)


class Page(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,f1", "dismiss", "Close")]

    def __init__(self, title: str, passages: Sequence[Passage]) -> None:
        super().__init__()
        self.rows: Rows[Passage] = Rows(draw_passage, selectable=lambda _: False, wraps=True)
        self.rows.border_title, self.rows.border_subtitle = paint.plain(title), "↑↓ scroll · esc close"
        self._passages = passages

    @classmethod
    def of_lines(cls, title: str, lines: Sequence[str]) -> "Page":
        """A page in which indented lines hang from their indent, and the others are headings."""
        passages = []
        for text in lines:
            indent = " " * (len(text) - len(text.lstrip()))
            passages.append(Passage(text.lstrip(), "" if indent else paint.HEADING, indent))
        return cls(title, passages)

    def compose(self) -> ComposeResult:
        yield self.rows.add_class("dialog")

    def on_mount(self) -> None:
        self.rows.show(self._passages)
