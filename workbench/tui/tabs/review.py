"""Proposals for one class or for all, a column for each provider, the best on dev first."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalScroll
from textual.widgets import Static

from descriptor_store.authoring.lint.linter import LintFinding
from descriptor_store.authoring.proposal import Proposal, apply
from descriptor_store.authoring.review import ProposalLinter
from descriptor_store.common.text import counted
from descriptor_store.history import replies
from workbench.tui.kit import paint
from workbench.tui.kit.form import Form, Text, Values
from workbench.tui.kit.page import Page
from workbench.tui.kit.rows import Rows
from workbench.tui.panes.figures import FiguresLine
from workbench.tui.panes.proposals import ProposalColumn, ProposalFindings, by_provider, net_of
from workbench.tui.state import inspecting
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Session
from workbench.tui.tabs.tab import Tab

if TYPE_CHECKING:
    from audits.improve.effects import Flips


class Review(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "accept", "Accept", tooltip="Accept the proposal, or this one descriptor of it"),
        Binding("e", "edit", "Edit", tooltip="Accept it in your own words, or under another name"),
        Binding("r,delete", "reject", "Reject", tooltip="Reject the proposal, or this one descriptor of it"),
        Binding("]", "turn(1)", "Next class", tooltip="Next class with proposals"),
        Binding("[", "turn(-1)", "Previous class", show=False, tooltip="Previous class"),
        Binding("v", "every_class", "All classes", tooltip="Show every class's proposals together, or one's"),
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
        self.evidence = ProposalFindings()
        self._class_names: list[str] = []
        self._every_class = False
        self._heading = Static(id="subject", markup=False)
        self._row = HorizontalScroll(id="columns", can_focus=False)
        self._all_columns = [ProposalColumn(session, self.evidence)]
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
    def columns(self) -> list[ProposalColumn]:
        return [column for column in self._all_columns if column.display]

    @property
    def _column(self) -> ProposalColumn:
        """The column that has the focus, or had it last."""
        columns = self.columns
        for wanted in (self.screen.focused, self._last_column, columns[0]):
            if found := [column for column in columns if column is wanted]:
                self._last_column = found[0]
                break
        return self._last_column

    @property
    def _moves(self) -> int:
        return sum(column.moves for column in self._all_columns)

    def action_accept(self) -> None:
        if entry := self._column.item:
            self._decide(partial(self.session.editor.accept, [entry.proposal]))

    def action_reject(self) -> None:
        if entry := self._column.item:
            self._decide(partial(self.session.editor.reject, [entry.proposal]))

    def action_accept_column(self) -> None:
        if proposals := self._column.proposals:
            self._decide(partial(self.session.editor.accept_unread, proposals, self.session.tokenizer_for))

    def action_reject_column(self) -> None:
        if proposals := self._column.proposals:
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

    def action_every_class(self) -> None:
        self._every_class = not self._every_class
        self._show(from_top=True)

    def action_turn(self, step: int) -> None:
        if self.class_name in (names := self._class_names):
            self._every_class = False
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

    def _shown(self) -> list[Proposal]:
        names = set(self._class_names if self._every_class else [self.class_name])
        return [proposal for proposal in self.session.proposals if proposal.class_name in names]

    def _show(self, from_top: bool = False) -> None:
        if not self.display:
            return
        waiting = {proposal.class_name for proposal in self.session.proposals}
        names = [name for name in self.session.pack.class_names if name in waiting]
        if self.class_name not in names:
            place = self._class_names.index(self.class_name) if self.class_name in self._class_names else 0
            self.class_name = names[min(place, len(names) - 1)] if names else None
            from_top = from_top or not self._every_class
        self._class_names = names
        self._offer(from_top)
        self._heading.display = bool(names)
        if self.class_name:
            title, place_text = self.class_name, ""
            if self._every_class:
                title = "All classes"
            elif len(names) > 1:
                place_text = f", class {names.index(self.class_name) + 1:,} of {len(names):,}"
            count = paint.plain(f"  {counted(len(self._shown()), 'proposal')}{place_text}", paint.MUTED)
            self._heading.update(paint.plain(title, "bold") + count)
        self._measure()

    def _offer(self, from_top: bool) -> None:
        offers = by_provider(self.evidence.best_first(self._shown()))
        titles = list(offers)
        while len(self._all_columns) < len(titles):
            self._all_columns.append(ProposalColumn(self.session, self.evidence))
            self._row.mount(self._all_columns[-1])
        for index, column in enumerate(self._all_columns):
            title = titles[index] if index < len(titles) else None
            if column.has_focus and index and title is None:
                self.screen.set_focus(self._all_columns[max(0, len(titles) - 1)])
            column.display = index == 0 or title is not None
            proposals = offers.get(title or "", [])
            column.offer(title or "Proposals", proposals, from_top=from_top, every_class=self._every_class)

    def _measure(self) -> None:
        """Lint and measure the proposals, anew for each version: accepting one changes the others."""
        session, shown = self.session, self._shown()
        self.evidence.flips = {}
        if not self.display or not shown:
            session.jobs.drop("effects")
            return
        pack, live, waiting, moves = session.pack, session.fresh_figures, session.proposals, self._moves
        self.evidence.is_partial = live is not None and live.dev.is_partial

        def work() -> None:
            names = set(pack.class_names)
            linter = ProposalLinter(
                pack, [p for p in waiting if p.class_name in names], session.tokenizer_for
            )
            session.jobs.partly(partial(self._linted, {p.id: linter.findings(p) for p in shown}))
            if linter.caveat:
                session.jobs.partly(partial(session.say, f"Note: {reword(linter.caveat)}"))
            for proposal in shown if live else ():
                flips = inspecting.measure(live, apply(pack, proposal))
                session.jobs.partly(partial(self._measured, proposal.id, flips))

        def sort(_: None) -> None:
            nets = {number: net_of(flips) for number, flips in self.evidence.flips.items() if flips}
            is_first = not nets.keys() <= self.evidence.nets.keys()
            self.evidence.nets |= nets
            # Once a person has moved the cursor or decided, it stays with the proposal that they are reading.
            self._offer(from_top=is_first and moves == self._moves)

        # It fails only if the pack has moved on from these proposals, and then a newer list is on its way.
        session.jobs.latest("effects", work, sort, failed=lambda _: None, afterwards=True)
        self._redraw()

    def _linted(self, findings: dict[int, dict[int, list[LintFinding]]]) -> None:
        self.evidence.findings = findings
        self._redraw()

    def _measured(self, proposal_id: int, flips: "Flips | None") -> None:
        self.evidence.flips[proposal_id] = flips
        self._redraw()

    def _redraw(self) -> None:
        for column in self.columns:
            column.redraw()
