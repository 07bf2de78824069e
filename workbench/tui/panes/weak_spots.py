"""The weakest slices and the commonest confusions, which follow the live figures in the background."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message

from workbench.tui.kit import paint
from workbench.tui.kit.rows import Rows
from workbench.tui.panes import numbers
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Session

if TYPE_CHECKING:
    from audits.improve.weak_slices import NamedSlice
    from workbench.tui.state.live import LiveFigures
    from workbench.tui.state.weak_spots import Spot

_FEWEST_SLICES = 3


@dataclass
class SpotWanted(Message):
    """A request for the images of a slice or a confusion, under the figures that it was listed with."""

    live: "LiveFigures"
    spot: "Spot"


class WeakSpots(Rows["Spot | Content"]):
    """Slices are found once for a set of classes and then only recounted, so that edits can be followed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,i", "select", "Images", tooltip="See a grid of these dev images"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(
            _draw,
            id="spots",
            key=lambda item: item.plain if isinstance(item, Content) else item.title,
            selectable=lambda item: not isinstance(item, Content),
            wraps=True,
        )
        self._session = session
        self._listed: LiveFigures | None = None
        self._weakest: list[Spot | Content] = []
        self._confusions: list[Spot | Content] = []
        # The dev set and classes of the last search, and what it found if it has ended.
        self._subject: object = None
        self._slices: list[NamedSlice] | None = None
        self._why_none = ""

    def on_mount(self) -> None:
        self._session.watch("figures", self.follow)

    def follow(self) -> None:
        """Catch up with the figures. Only a list that is shown costs anything."""
        session, live = self._session, self._session.fresh_figures
        if session.live is None or not self.display:
            session.jobs.drop("spots")
            session.jobs.drop("slices")
            if self._slices is None:
                self._subject = None
            if session.live is None:
                self.show([])
        elif live:
            self._search(live)
            self._recount(live)

    def _search(self, live: "LiveFigures") -> None:
        """Start to look for slices, unless that is done or under way. An edit only pauses the search."""
        subject = live.dev, live.now.source.pack.class_names
        if subject == self._subject:
            return
        self._subject, self._slices = subject, None
        self._why_none = "They come once dev is whole." if live.dev.is_partial else "Looking…"
        if live.dev.is_partial:
            return

        def work() -> list["NamedSlice"]:
            from workbench.tui.state.weak_spots import find_slices

            return find_slices(live)

        def found(slices: list["NamedSlice"]) -> None:
            self._slices = slices
            self._why_none = "None has a mistake." if slices else "Too few dev images."
            self.follow()

        def failed(message: str) -> None:
            self._slices, self._why_none = [], f"No slices: {reword(message)}"
            self.follow()

        self._session.jobs.latest("slices", work, found, failed=failed, afterwards=True)

    def _recount(self, live: "LiveFigures") -> None:
        slices = self._slices or []

        def work() -> tuple[list["Spot"], list["Spot"]]:
            from workbench.tui.state import weak_spots

            return weak_spots.weakest_slices(live, slices), weak_spots.commonest_confusions(live)

        self._session.jobs.latest("spots", work, lambda found: self._list(live, *found), afterwards=True)

    def on_resize(self) -> None:
        if self.items:
            self._show()

    def _list(self, live: "LiveFigures", slices: list["Spot"], confusions: list["Spot"]) -> None:
        self._listed = live
        self._weakest = [*slices] or [paint.plain(self._why_none, paint.MUTED)]
        heading = paint.plain("Commonest confusions", paint.HEADING) + numbers.partial_mark(
            live.dev.is_partial
        )
        self._confusions = [heading, *confusions] if confusions else []
        self._show()

    def _show(self) -> None:
        # A slice takes two lines, and a third of the height is kept for the confusions.
        weakest = self._weakest[: max(_FEWEST_SLICES, (self.size.height - 2) // 3)]
        items = [paint.plain("Weakest slices", paint.HEADING), *weakest, *self._confusions]
        self.show(items, from_top=not self.is_in_use)

    @on(Rows.Selected)
    def _open(self, event: Rows.Selected) -> None:
        event.stop()
        if self._listed and self.item is not None and not isinstance(self.item, Content):
            self.post_message(SpotWanted(self._listed, self.item))


def _draw(item: "Spot | Content", width: int) -> list[Content]:
    if isinstance(item, Content):
        return paint.lines(width, item)
    count = paint.cell(f"{len(item.members):,}", 3, paint.MUTED)
    if item.found is None or item.figures is None:
        return paint.lines(width, paint.plain(item.title), count)
    rate, change = numbers.rate(item.figures.accuracy_after), numbers.change(item.figures)
    return [
        paint.line(width, paint.plain(item.found.label or "across classes"), count, rate, change),
        paint.fit(paint.plain(f"  {item.found.name}", paint.MUTED), width),
    ]
