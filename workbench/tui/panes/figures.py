"""The live figures: every group's dev accuracy and its change, weak spots, and the classes that lost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from descriptor_store.common.text import counted, listing
from descriptor_store.refs import Resolved
from workbench.tui.kit import paint
from workbench.tui.kit.rows import Rows
from workbench.tui.panes import numbers
from workbench.tui.panes.weak_spots import WeakSpots
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Session

if TYPE_CHECKING:
    from audits.compare.findings import Audit
    from audits.statistics.rows import Row
    from workbench.tui.state.live import LiveFigures, Measured

_ROOMY, _WITH_INTERVALS = 42, 50
_LEAST_FOR_SPOTS = 8


@dataclass(frozen=True)
class Figure:
    """One set of images in both comparisons. A class that only one of them has is None in the other."""

    row: "Row"
    step: "Row | None"
    total: "Row | None"

    @property
    def key(self) -> tuple[str | None, ...]:
        return self.row.by, self.row.label, self.row.name


@dataclass
class ImagesWanted(Message):
    """A request for the images behind a row of an audit or, without one, of the live figures."""

    row: "Row"
    audit: "Audit | None" = None


def short_label(session: Session, side: "Measured") -> str:
    version = side.source.version
    return "names" if version is None else f"@{version.number}" if version.pack == session.name else "other"


def growth(session: Session) -> str:
    """How much of dev the figures count. Blank if that is all of it."""
    live = session.live
    if live is None or session.problem or not live.dev.is_partial:
        return ""
    state = "stopped" if session.is_stopped else "growing"
    return f"{len(live.dev.rows):,} of ~{live.dev.expected:,}, {state}"


def absence(session: Session) -> Content:
    """Why there are no figures."""
    if session.problem:
        problem = paint.paragraph(f"No figures: {reword(session.problem)}", paint.WARN)
        return problem + "\n\nd changes the data, or tries again."
    advice = "Press d to attach labelled images, and see what each edit does to each group."
    if session.attachment.data:
        advice = "The figures come with the first few images. You can edit meanwhile."
    return paint.plain(advice, paint.MUTED)


def losers(live: "LiveFigures") -> list[Figure]:
    """The classes that the last edit cost, then those that are below the reference."""
    lost = {row.name: row for row in (*live.step.losers, *live.total.losers)}
    step, total = (
        {r.name: r for r in figures.classes if r.name in lost} for figures in (live.step, live.total)
    )
    return [Figure(row, step.get(name), total.get(name)) for name, row in lost.items()]


def no_losers(session: Session, live: "LiveFigures") -> str:
    """What to say when no class lost, which means something only beside another version."""
    others = [side for side in (live.reference, live.previous) if side.source is not live.now.source]
    return (
        f"No class lost since {short_label(session, others[0])}."
        if others
        else "Nothing to compare with yet."
    )


def groups(live: "LiveFigures") -> list[Figure | str]:
    """The groups, the worst served at the reference first, so that rows stay put from edit to edit."""
    step, total = live.step, live.total
    listed: list[Figure | str] = [Figure(total.overall, step.overall, total.overall)]
    for grouping in live.dev.groupings:
        figures = [Figure(b, a, b) for a, b in zip(step.groups, total.groups) if b.by == grouping.title]
        if grouping.title not in live.dev.collection.data.orders:
            figures.sort(key=lambda figure: (figure.row.name is None, figure.row.accuracy_before or 0))
        listed += [grouping.title, *figures] if len(live.dev.groupings) > 1 else figures
    return listed


def gap_line(live: "LiveFigures") -> str:
    by = live.dev.groupings[0].title if live.dev.groupings else None
    named = [row for row in live.total.groups if row.by == by and row.name is not None]
    rates = [row.accuracy_after or 0 for row in named]
    return f"gap {counted(round(100 * (max(rates) - min(rates))), 'point')}" if len(rates) > 1 else ""


class FigureRows(Rows[Figure | str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,i", "select", "Images", tooltip="Browse the dev images behind this figure"),
    ]

    def __init__(
        self,
        draw: Callable[[Figure | str, int], Content],
        id: str,
        header: Callable[[int], Content] | None = None,
    ) -> None:
        super().__init__(
            draw,
            id=id,
            header=header,
            key=lambda item: item.key if isinstance(item, Figure) else item,
            selectable=lambda item: isinstance(item, Figure),
        )


class FiguresPane(Vertical):
    def __init__(self, session: Session) -> None:
        super().__init__(classes="pane")
        self._session = session
        self._count_width = 3
        self._shown: Resolved | None = None
        self.groups = FigureRows(self._draw, "groups", self._header)
        self.spots = WeakSpots(session)
        self.spots.display = False
        self.losers = FigureRows(self._draw, "losers")

    def compose(self) -> ComposeResult:
        yield self.groups
        yield self.spots
        yield self.losers

    def on_mount(self) -> None:
        self._session.watch("figures", self._show)
        self._session.watch("pack", self._entitle)
        self._show()

    def on_resize(self) -> None:
        self._share_height()

    def _share_height(self) -> None:
        """The groups come first. Weak spots get what is left, if that is enough."""
        if not self.size.height:  # Another tab has hidden the pane.
            return
        lines = len(self.groups.items) + 1
        for_losers = self.losers.styles.height
        room = self.size.height - lines - (int(for_losers.value) if for_losers else 0)
        has_room = self.losers.display and (room >= _LEAST_FOR_SPOTS or len(self.groups.items) == 1)
        self.groups.styles.height = lines if has_room else "1fr"
        if has_room != self.spots.display:
            self.spots.display = has_room
            self.spots.follow()

    def _entitle(self) -> None:
        session = self._session
        if session.live and not session.problem:
            lag = "" if session.fresh_figures else ", updating…"
            title = paint.plain(f"Dev figures of {short_label(session, session.live.now)}{lag}")
            self.border_title = title + numbers.partial_mark(session.live.dev.is_partial)

    @on(Rows.Selected)
    def _open(self, event: Rows.Selected) -> None:
        event.stop()
        if isinstance(event.item, Figure):
            self.post_message(ImagesWanted(event.item.row))

    def _show(self) -> None:
        session = self._session
        live = None if session.problem else session.live
        self.losers.display = live is not None
        if live is None:
            self.border_title, self.border_subtitle = "Dev figures", ""
            self.groups.show([], absence(session))
            self._share_height()
            return
        self._count_width = len(f"{live.total.overall.n:,}")
        self._entitle()
        self.border_subtitle = paint.plain(part, paint.WARN) if (part := growth(session)) else gap_line(live)
        self.groups.show(groups(live))
        lost = losers(live)
        heading = f"{counted(len(lost), 'class', 'classes')} lost"
        is_other_version, self._shown = live.now.source is not self._shown, live.now.source
        self.losers.show(
            [heading, *lost] if lost else [], no_losers(session, live), from_top=is_other_version
        )
        self._share_height()

    def _header(self, width: int) -> Content:
        session, live = self._session, self._session.live
        assert live
        since = short_label(session, live.reference)
        labels = "edit", f"vs{since}" if len(since) < 4 else since
        changes = [paint.cell(label, numbers.CHANGE_WIDTH) for label in labels]
        interval = [paint.cell("95%", 6)] if width >= _WITH_INTERVALS else []
        room = self._bar_width(width)
        right = paint.cell("right", 5 + room) if room else None
        by = paint.plain(", ".join(live.dev.collection.by))
        return paint.line(
            width, by, paint.cell("n", self._count_width), right or paint.cell("acc", 4), *interval, *changes
        )

    def _bar_width(self, width: int) -> int:
        return min(14, (width - 24) // 3) if width >= _ROOMY else 0

    def _draw(self, item: Figure | str, width: int) -> Content:
        if isinstance(item, str):
            return paint.fit(paint.plain(item, paint.HEADING), width)
        row, interval = item.row, []
        if width >= _WITH_INTERVALS and row.interval_after:
            low, high = (round(100 * end) for end in row.interval_after)
            interval = [paint.cell(f"{low}-{high}", 6, paint.MUTED)]
        is_overall = row.label is None and row.by is None
        return paint.line(
            width,
            paint.plain(row.title, "bold" if is_overall else ""),
            paint.cell(f"{row.n:,}", self._count_width, paint.MUTED),
            paint.bar(row.accuracy_after, self._bar_width(width)),
            numbers.rate(row.accuracy_after),
            *interval,
            numbers.change(item.step),
            numbers.change(item.total),
        )


class FiguresLine(Widget):
    """The live figures in brief, where the pane has no room."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def on_mount(self) -> None:
        self._session.watch("figures", self.refresh)

    def render(self) -> Content:
        session, live = self._session, self._session.live
        if live is None or session.problem:
            return absence(session)
        overall, since = live.total.overall, short_label(session, live.reference)
        from audits.reports.audit.sentences import percent, points

        parts = [f"of {overall.n:,} right", f"{points(overall.change, 1)} vs {since}", gap_line(live)]
        lead = f"Dev {short_label(session, live.now)}: {percent(overall.accuracy_after)} "
        first = paint.plain(lead, "bold") + paint.plain(", ".join(filter(None, parts)), paint.MUTED)
        first += numbers.partial_mark(live.dev.is_partial)
        rows = {row.name: row for row in (*live.step.losers, *live.total.losers)}.values()
        lost = [f"{row.title} {row.fixed - row.broken:+,}" for row in rows]
        if lost:
            return first + "\n" + paint.plain(f"Lost: {listing(lost, 3)}", paint.BAD)
        return first + "\n" + paint.plain(no_losers(session, live), paint.MUTED)
