"""Proposals for one class at a time, a column for each provider, each with its effect on dev."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalScroll
from textual.content import Content
from textual.widgets import Static

from descriptor_store.authoring.lint.linter import LintFinding
from descriptor_store.authoring.proposal import Proposal, ProposedText, apply
from descriptor_store.authoring.review import ProposalLinter
from descriptor_store.authoring.similarity import gist
from descriptor_store.common.text import counted
from descriptor_store.history import replies
from workbench.tui.kit import paint
from workbench.tui.kit.form import Form, Text, Values
from workbench.tui.kit.page import Page
from workbench.tui.kit.rows import Rows
from workbench.tui.panes.figures import FiguresLine
from workbench.tui.state import inspecting
from workbench.tui.state.session import Session
from workbench.tui.tabs.tab import View

if TYPE_CHECKING:
    from audits.improve.effects import Flips

_NOTHING = """Nothing waits for review.

g  generates descriptors for a class
x  expands a class with variants for the groups that it misses
S  suggests fixes for the worst cells on dev"""


@dataclass(frozen=True)
class Entry:
    """A whole proposal, or one descriptor of a proposed variant."""

    whole: Proposal
    part: ProposedText | None = None

    @property
    def proposal(self) -> Proposal:
        return self.whole.only([self.part.position]) if self.part else self.whole

    @property
    def key(self) -> tuple[int, int | None]:
        return self.whole.id, self.part.position if self.part else None


class Review(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "accept", "Accept", tooltip="Accept the proposal, or this one descriptor of it"),
        Binding("e", "edit", "Edit", tooltip="Accept it in your own words, or under another name"),
        Binding("r,delete", "reject", "Reject", tooltip="Reject the proposal, or this one descriptor of it"),
        Binding(
            "right_square_bracket",
            "turn(1)",
            "Next class",
            key_display="]",
            tooltip="Next class with proposals",
        ),
        Binding(
            "left_square_bracket",
            "turn(-1)",
            "Previous class",
            show=False,
            key_display="[",
            tooltip="Previous class",
        ),
        Binding(
            "A", "accept_column", "Accept column", tooltip="Accept this column, but for what lint holds back"
        ),
        Binding(
            "R", "reject_column", "Reject column", show=False, tooltip="Reject all that is in this column"
        ),
        Binding("p", "exchange", "Prompt", tooltip="Read the prompt that was sent, and the reply"),
        Binding("left,h", "side(-1)", show=False),
        Binding("right,l", "side(1)", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.class_name: str | None = None
        self.trials: dict[int, Flips | None] = {}
        self._findings: dict[int, dict[int, list[LintFinding]]] = {}
        self._class_names: list[str] = []
        self._heading = Static(id="subject", markup=False)
        self._row = HorizontalScroll(id="columns", can_focus=False)
        self._all_columns = [self._new_column()]
        self._last_column = self._all_columns[0]

    def compose(self) -> ComposeResult:
        yield self._heading
        with self._row:
            yield self._last_column
        yield FiguresLine(self.session)

    def on_mount(self) -> None:
        self.session.watch("proposals", self._show)
        self.session.watch("figures", self._measure)

    def enter(self) -> None:
        self._show()
        self.screen.set_focus(self._column)

    @property
    def columns(self) -> list[Rows[Entry]]:
        return [column for column in self._all_columns if column.display]

    @property
    def _column(self) -> Rows[Entry]:
        """The one that has the focus, or had it last."""
        columns = self.columns
        for wanted in (self.screen.focused, self._last_column, columns[0]):
            if found := [column for column in columns if column is wanted]:
                self._last_column = found[0]
                break
        return self._last_column

    def action_accept(self) -> None:
        if entry := self._column.item:
            self._decide(partial(self.session.editor.accept, [entry.proposal]))

    def action_reject(self) -> None:
        if entry := self._column.item:
            self._decide(partial(self.session.editor.reject, [entry.proposal]))

    def action_accept_column(self) -> None:
        if proposals := self._in_column():
            self._decide(partial(self.session.editor.accept_unread, proposals, self.session.overlong))

    def action_reject_column(self) -> None:
        if proposals := self._in_column():
            self._decide(partial(self.session.editor.reject, proposals))

    def action_edit(self) -> None:
        if (entry := self._column.item) is None:
            return
        proposal, editor = entry.proposal, self.session.editor
        is_variant, part = proposal.whole_variant and not entry.part, proposal.parts[0]

        def accepting(values: Values) -> "partial[str]":
            if is_variant:
                return partial(editor.accept, [proposal], values["text"])
            return partial(editor.accept, [proposal.reworded(part.position, values["text"])])

        title = "Accept under another name" if is_variant else "Accept in your own words"
        initial = proposal.variant or "" if is_variant else part.text
        field = Text("text", "Name" if is_variant else "Descriptor", initial, required=True)
        self.app.push_screen(Form(title, [field], accepting, self._decide, button="Accept"))

    def action_exchange(self) -> None:
        if entry := self._column.item:
            reply = entry.proposal.parts[0].origin.reply or ""
            self.session.jobs.latest(
                "page",
                lambda: replies.find(self.session.store, reply).exchange_lines(),
                lambda lines: self.app.push_screen(Page.of_lines("Prompt and reply", lines)),
            )

    def action_turn(self, step: int) -> None:
        if self.class_name in (names := self._class_names):
            self.class_name = names[(names.index(self.class_name) + step) % len(names)]
            self._show(from_top=True)

    def action_side(self, step: int) -> None:
        columns = self.columns
        self.screen.set_focus(columns[max(0, min(columns.index(self._column) + step, len(columns) - 1))])

    @on(Rows.Selected)
    def _edit_selected(self) -> None:
        self.action_edit()

    def _decide(self, action: "partial[str]") -> None:
        self.session.write(action, self.session.load_proposals)

    def _in_column(self) -> list[Proposal]:
        return [entry.whole for entry in self._column.items if entry.part is None]

    def _new_column(self) -> Rows[Entry]:
        column: Rows[Entry] = Rows(self._draw, key=lambda entry: entry.key, wraps=True)
        column.add_class("pane")
        return column

    def _shown(self) -> list[Proposal]:
        return [proposal for proposal in self.session.proposals if proposal.class_name == self.class_name]

    def _show(self, from_top: bool = False) -> None:
        if not self.display:
            return
        waiting = {proposal.class_name for proposal in self.session.proposals}
        names = [name for name in self.session.pack.class_names if name in waiting]
        if self.class_name not in names:
            place = self._class_names.index(self.class_name) if self.class_name in self._class_names else 0
            self.class_name, from_top = names[min(place, len(names) - 1)] if names else None, True
        self._class_names, shown = names, self._shown()
        offers = _by_provider(shown)
        sources = sorted(offers)
        while len(self._all_columns) < len(sources):
            self._all_columns.append(self._new_column())
            self._row.mount(self._all_columns[-1])
        for index, column in enumerate(self._all_columns):
            source = sources[index] if index < len(sources) else None
            if column.has_focus and index and source is None:
                self.screen.set_focus(self._all_columns[max(0, len(sources) - 1)])
            column.display, column.border_title = (
                not index or source is not None,
                paint.plain(source or "Proposals"),
            )
            column.show(_entries(offers.get(source or "", [])), _NOTHING, from_top=from_top)
        self._heading.display = bool(shown)
        if self.class_name:
            place_text = (
                f", class {names.index(self.class_name) + 1:,} of {len(names):,}" if len(names) > 1 else ""
            )
            count = paint.plain(f"  {counted(len(shown), 'proposal')}{place_text}", paint.MUTED)
            self._heading.update(paint.plain(self.class_name, "bold") + count)
        self._measure()

    def _measure(self) -> None:
        """Every effect is measured again on each new version: one accepted proposal changes the others'."""
        session, shown = self.session, self._shown()
        self.trials = {}
        if not self.display or not shown:
            session.jobs.drop("effects")
            return
        pack, reading, waiting = session.pack, session.fresh_reading, session.proposals

        def work() -> None:
            names = set(pack.class_names)
            linter = ProposalLinter(pack, [p for p in waiting if p.class_name in names], session.overlong)
            session.jobs.partly(partial(self._linted, {p.id: linter.findings(p) for p in shown}))
            if linter.caveat:
                session.jobs.partly(partial(session.say, f"Note: {linter.caveat}"))
            for proposal in shown if reading else ():
                trial = inspecting.measure(reading, apply(pack, proposal))
                session.jobs.partly(partial(self._measured, proposal.id, trial))

        # It fails only if the pack has moved on from these proposals, and then a newer list is on its way.
        session.jobs.latest("effects", work, failed=lambda _: None, afterwards=True)
        self._redraw()

    def _linted(self, findings: dict[int, dict[int, list[LintFinding]]]) -> None:
        self._findings = findings
        self._redraw()

    def _measured(self, proposal_id: int, trial: "Flips | None") -> None:
        self.trials[proposal_id] = trial
        self._redraw()

    def _redraw(self) -> None:
        for column in self.columns:
            column.redraw()

    def _draw(self, entry: Entry, width: int) -> list[Content]:
        proposal = entry.whole
        if entry.part:
            return self._draw_part(proposal, entry.part, width, [], "  - ")
        trial = self.trials.get(proposal.id)
        net = (
            [paint.cell(paint.signed(trial.fixed.total() - trial.broken.total()).stylize("bold"), 4)]
            if trial
            else []
        )
        if proposal.whole_variant:
            drawn = paint.lines(width, paint.plain(proposal.variant or "", paint.HEADING), *net)
        else:
            drawn = self._draw_part(proposal, proposal.parts[0], width, net, "")
        if trial:
            return drawn + paint.lines(width, paint.effect(trial), lead="  ")
        if self.session.reading and not self.session.problem:
            reason = "cannot be measured" if proposal.id in self.trials else "measuring…"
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
        for finding in self._findings.get(proposal.id, {}).get(part.position, ()):
            warning = paint.plain(f"! {finding.rule}: {finding.message}", paint.WARN)
            drawn += paint.lines(width, warning, lead=" " * max(2, len(lead)))
        return drawn


def _by_provider(proposals: Sequence[Proposal]) -> dict[str, list[Proposal]]:
    """What two providers said alike is queued once, and stands in the column of each."""

    def claim(proposal: Proposal) -> tuple[str | None, frozenset[frozenset[str]]]:
        return proposal.variant, frozenset(map(gist, proposal.texts))

    own = {(proposal.source, claim(proposal)) for proposal in proposals}
    columns: dict[str, list[Proposal]] = {}
    for proposal in proposals:
        backers = set.intersection(*(set(part.providers) for part in proposal.parts))
        for name in {proposal.source} | {b for b in backers if (b, claim(proposal)) not in own}:
            columns.setdefault(name, []).append(proposal)
    return columns


def _entries(proposals: Sequence[Proposal]) -> list[Entry]:
    return [Entry(p, part) for p in proposals for part in (None, *(p.parts if p.whole_variant else ()))]
