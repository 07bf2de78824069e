"""A column of proposals, each with its lint remarks and its effect on dev."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from textual.content import Content

from descriptor_store.authoring.lint.linter import LintFinding
from descriptor_store.authoring.proposal import Proposal, ProposedText
from workbench.tui.kit import paint
from workbench.tui.kit.rows import Rows
from workbench.tui.panes import numbers
from workbench.tui.state.session import Session

if TYPE_CHECKING:
    from audits.improve.effects import Flips

_AGREED = "Agreed"
_NOTHING = """Nothing waits for review.

g  generates descriptors for a class
x  expands a class with variants for the groups that it misses
S  suggests fixes for the worst cells on dev"""


@dataclass(frozen=True)
class ProposalLine:
    """A whole proposal, or one descriptor of a proposed variant."""

    whole: Proposal
    part: ProposedText | None = None

    @property
    def proposal(self) -> Proposal:
        return self.whole.only([self.part.position]) if self.part else self.whole

    @property
    def key(self) -> tuple[int, int | None]:
        return self.whole.id, self.part.position if self.part else None


@dataclass
class ProposalFindings:
    """What is known of the proposals so far, by their ids. Flips are None where they cannot be measured."""

    findings: dict[int, dict[int, list[LintFinding]]] = field(default_factory=dict)
    flips: dict[int, "Flips | None"] = field(default_factory=dict)
    is_partial: bool = False
    # The net effects of the last whole measuring, which keep the order still during the next.
    nets: dict[int, int] = field(default_factory=dict)

    def best_first(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        return sorted(proposals, key=lambda p: (p.id not in self.nets, -self.nets.get(p.id, 0)))


class ProposalColumn(Rows[ProposalLine]):
    def __init__(self, session: Session, evidence: ProposalFindings) -> None:
        super().__init__(self._draw_entry, key=lambda entry: entry.key, wraps=True)
        self.add_class("pane")
        self._session, self._evidence = session, evidence
        self._names_classes = False

    @property
    def proposals(self) -> list[Proposal]:
        return [entry.whole for entry in self.items if entry.part is None]

    def offer(self, title: str, proposals: Sequence[Proposal], *, from_top: bool, every_class: bool) -> None:
        self._names_classes = every_class
        self.border_title = paint.plain(title)
        entries = [
            ProposalLine(p, part) for p in proposals for part in (None, *(p.parts if p.whole_variant else ()))
        ]
        self.show(entries, _NOTHING, from_top=from_top)

    def _draw_entry(self, entry: ProposalLine, width: int) -> list[Content]:
        proposal = entry.whole
        if entry.part:
            return self._draw_part(proposal, entry.part, width, [], "  - ")
        flips = self._evidence.flips.get(proposal.id)
        net = []
        if flips:
            net = [paint.cell(numbers.signed(net_of(flips)).stylize("bold"), 4)]
        if proposal.whole_variant:
            drawn = paint.lines(width, paint.plain(proposal.variant or "", paint.HEADING), *net)
        else:
            drawn = self._draw_part(proposal, proposal.parts[0], width, net, "")
        if self._names_classes:
            drawn += paint.lines(width, paint.plain(f"in {proposal.class_name}", paint.ACCENT), lead="  ")
        if flips:
            effect = numbers.effect(flips) + numbers.partial_mark(self._evidence.is_partial)
            return drawn + paint.lines(width, effect, lead="  ")
        if self._session.live and not self._session.problem:
            reason = "cannot be measured" if proposal.id in self._evidence.flips else "measuring…"
            drawn += paint.lines(width, paint.plain(reason, paint.MUTED), lead="  ")
        return drawn

    def _draw_part(
        self, proposal: Proposal, part: ProposedText, width: int, cells: list[Content], lead: str
    ) -> list[Content]:
        remarks = [f"for {proposal.variant}"] if proposal.variant and not proposal.whole_variant else []
        remarks += [f"{len(part.providers)} agree"] if len(part.providers) > 1 else []
        text = paint.plain(part.text) + paint.plain(
            f" ({', '.join(remarks)})" if remarks else "", paint.ACCENT
        )
        drawn = paint.lines(width, text, *cells, lead=lead)
        for finding in self._evidence.findings.get(proposal.id, {}).get(part.position, ()):
            warning = paint.plain(f"! {finding.rule}: {finding.message}", paint.WARN)
            drawn += paint.lines(width, warning, lead=" " * max(2, len(lead)))
        return drawn


def net_of(flips: "Flips") -> int:
    return flips.fixed.total() - flips.broken.total()


def by_provider(proposals: Sequence[Proposal]) -> dict[str, list[Proposal]]:
    """The columns: first what several providers said alike, then what each said alone."""
    columns: dict[str, list[Proposal]] = {}
    for proposal in proposals:
        backers = set.intersection(*(set(part.providers) for part in proposal.parts))
        columns.setdefault(_AGREED if len(backers) > 1 else proposal.source, []).append(proposal)
    return {title: columns[title] for title in sorted(columns, key=lambda title: (title != _AGREED, title))}
