"""The weakest slices and the commonest confusions, which follow the live figures in the background."""

from dataclasses import dataclass
from functools import partial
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
        self._slices: tuple[object, list[NamedSlice]] = (None, [])

    def on_mount(self) -> None:
        # Starting over pauses the work, and so leaves the processor to the edit.
        self._session.watch("writing", self.follow)
        self._session.watch("settled", self.follow)

    def follow(self) -> None:
        """Catch up with the figures. Only a list that is shown costs anything."""
        session, live = self._session, self._session.fresh_figures
        if session.live is None or (self._listed and self._listed.dev is not session.live.dev):
            self.show([])
        if live is None or not self.display:
            session.jobs.drop("spots")
            return
        study, known, subject = session.study, self._slices, (live.dev, live.now.source.pack.class_names)

        def work() -> tuple[list["NamedSlice"], list["Spot"], list["Spot"]]:
            from workbench.tui.state import weak_spots

            confusions, slices = weak_spots.commonest_confusions(live), known[1]
            if known[0] != subject:
                session.jobs.partly(partial(self._list, live, [], confusions, "Looking…"))
                slices = study().slices(live.now.source).slices
            return slices, weak_spots.weakest_slices(live, slices), confusions

        def done(result: tuple[list["NamedSlice"], list["Spot"], list["Spot"]]) -> None:
            slices, weakest, confusions = result
            self._slices = subject, slices
            self._list(live, weakest, confusions, "None has a mistake." if slices else "Too few dev images.")

        def failed(message: str) -> None:
            self.show([], f"No slices: {reword(message)}")

        session.jobs.latest("spots", work, done, failed=failed, afterwards=True)

    def on_resize(self) -> None:
        if self.items:
            self._show()

    def _list(
        self, live: "LiveFigures", slices: list["Spot"], confusions: list["Spot"], otherwise: str
    ) -> None:
        self._listed = live
        self._weakest = [*slices] or [paint.plain(otherwise, paint.MUTED)]
        self._confusions = (
            [paint.plain("Commonest confusions", paint.HEADING), *confusions] if confusions else []
        )
        self._show()

    def _show(self) -> None:
        # A slice takes two lines, and a third of the height is kept for the confusions.
        weakest = self._weakest[: max(_FEWEST_SLICES, (self.size.height - 2) // 3)]
        items = [paint.plain("Weakest slices", paint.HEADING), *weakest, *self._confusions]
        self.show(items, from_top=not self.moves)

    @on(Rows.Selected)
    def _open(self, event: Rows.Selected) -> None:
        event.stop()
        if self._listed and self.item is not None and not isinstance(self.item, Content):
            self.post_message(SpotWanted(self._listed, self.item))


def _draw(item: "Spot | Content", width: int) -> list[Content]:
    if isinstance(item, Content):
        return [paint.fit(item, width)]
    count = paint.cell(f"{len(item.members):,}", 3, paint.MUTED)
    if item.found is None or item.figures is None:
        return paint.lines(width, paint.plain(item.title), count)
    rate, change = numbers.rate(item.figures.accuracy_after), numbers.change(item.figures)
    return [
        paint.line(width, paint.plain(item.found.label or "across classes"), count, rate, change),
        paint.fit(paint.plain(f"  {item.found.name}", paint.MUTED), width),
    ]
