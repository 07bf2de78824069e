"""One class's variants and descriptors, with their lint flags and measured worth."""

from functools import partial

from textual.content import Content
from textual.message import Message

from descriptor_store import origins
from descriptor_store.authoring.lint.linter import LintFinding
from descriptor_store.changes import Place
from descriptor_store.common.text import listing
from descriptor_store.pack import Descriptor, PackClass, Variant
from workbench.tui.kit import paint
from workbench.tui.kit.rows import Rows
from workbench.tui.panes import numbers
from workbench.tui.state import inspecting
from workbench.tui.state.inspecting import ClassFigures
from workbench.tui.state.session import Session

_ORIGINS = {"person": "person", "llm": "LLM", "import": "import", "vocabulary": "words"}
_WITH_ORIGINS = 50
_HOW_TO_START = "g asks LLMs for descriptors; a adds your own."


class Descriptors(Rows[Place]):
    class Inspected(Message):
        """Lint or worth has come in."""

    def __init__(self, session: Session) -> None:
        super().__init__(
            self._draw_place,
            id="descriptors",
            header=self._heading,
            key=lambda s: (s.variant, s.text),
            wraps=True,
        )
        self.add_class("pane")
        self._session = session
        self.cls: PackClass | None = None
        self.findings: dict[Place, list[LintFinding]] = {}
        self.class_figures: ClassFigures | None = None

    def on_mount(self) -> None:
        self._session.watch("figures", self._appraise)

    def show_class(self, cls: PackClass | None) -> None:
        is_other = not (cls and self.cls and cls.name == self.cls.name)
        self.cls, self.class_figures = cls, None
        self.border_title = paint.plain(cls.name if cls else "Descriptors")
        self.show(_places(cls) if cls else [], from_top=is_other)
        session = self._session
        if cls is None or not session.is_started:  # Lint imports NumPy, and the first paint comes first.
            session.jobs.drop("lint")
        else:
            work = partial(inspecting.lint, session.pack, cls.name, session.tokenizer_for)
            session.jobs.latest("lint", work, self._linted, afterwards=True)
        self._appraise()

    def about(self, place: Place) -> list[Content]:
        """What is known of a row, the most urgent first: a small terminal shows only the first lines."""
        variant = self._variant(place)
        found = [paint.plain(f"! {f.rule}: {f.message}", paint.WARN) for f in self.findings.get(place, ())]
        if place.text is not None or not variant.descriptors:
            found.append(_labelled("Prompt", inspecting.prompt_at(self._session.pack, place)))
        if place.index is not None:
            found.append(_labelled("Origin", origins.describe(variant.descriptors[place.index].origin)))
        if worth := self.class_figures and self.class_figures.worth.get(place):
            parts = [f"{worth.own:+,} in its class" if worth.own else "", numbers.movers(worth.classes, 4)]
            summary = "; ".join(filter(None, parts)) or "no dev image depends on it alone"
            found.append(_labelled("Worth", summary) + self._partial_mark)
            if worth.groups:
                found.append(_labelled("Groups", numbers.movers(worth.groups, 8)))
        if place.text is None and self.class_figures:
            found += [line + self._partial_mark for line in _confusions(self.class_figures, place)]
        return found

    @property
    def _partial_mark(self) -> Content:
        return numbers.partial_mark(self.class_figures is not None and self.class_figures.is_partial)

    def _variant(self, place: Place) -> Variant:
        assert self.cls
        return self.cls.variants[self.cls.variant_index(place.variant)]

    def _appraise(self) -> None:
        session, live = self._session, self._session.fresh_figures
        # Figures of a smaller part of dev stay until the next ones come, and so does a cursor in them.
        if self.class_figures and not (live and self.class_figures.source is live.now.source):
            self._appraised(None)
        if live is None or self.cls is None:
            session.jobs.drop("worth")
            return
        work = partial(inspecting.appraise, live, self.cls.name)
        # If it cannot be measured, the figures say why.
        session.jobs.latest("worth", work, self._appraised, failed=lambda _: None, afterwards=True)

    def _linted(self, findings: dict[Place, list[LintFinding]]) -> None:
        self.findings = findings
        self.redraw()
        self.post_message(self.Inspected())

    def _appraised(self, class_figures: ClassFigures | None) -> None:
        self.class_figures = class_figures
        self.redraw()
        self.post_message(self.Inspected())

    def _heading(self, width: int) -> Content:
        origin = [paint.cell("origin", 6)] if width >= _WITH_ORIGINS else []
        worth = [paint.cell("worth", 5)] if self._session.attachment.data else []
        mark = self._partial_mark
        title = paint.plain("descriptors" if mark else "variants and descriptors") + mark
        return paint.line(width, title, *origin, *worth)

    def _draw_place(self, place: Place, width: int) -> list[Content]:
        variant, cells = self._variant(place), []
        descriptor = None if place.index is None else variant.descriptors[place.index]
        if width >= _WITH_ORIGINS:
            origin = _ORIGINS[descriptor.origin.kind] if descriptor and descriptor.origin else ""
            cells.append(paint.cell(origin, 6, paint.MUTED))
        if self._session.attachment.data:
            worth = self.class_figures and self.class_figures.worth.get(place)
            cells.append(paint.cell(numbers.signed(worth.net) if worth else "", 5))
        if descriptor is None:
            lines = paint.lines(width, _variant_title(place, variant), *cells)
            if self.cls and not any(other.descriptors for other in self.cls.variants) and not place.variant:
                lines += paint.lines(width, paint.plain(_HOW_TO_START, paint.MUTED), lead="  ")
            return lines
        flag = paint.plain("! ", f"bold {paint.WARN}") if place in self.findings else "  "
        return paint.lines(width, _descriptor_text(descriptor), *cells, lead=flag)


def _places(cls: PackClass) -> list[Place]:
    places = []
    for variant in cls.variants:
        places.append(Place(cls.name, variant.name))
        places += [
            Place(cls.name, variant.name, d.text, index) for index, d in enumerate(variant.descriptors)
        ]
    return places


def _variant_title(place: Place, variant: Variant) -> Content:
    remarks = [f"offset {variant.offset:+.3g}"] if variant.offset else []
    remarks += [] if variant.descriptors else ["bare name"]
    remark = f"  {', '.join(remarks)}" if remarks else ""
    return paint.plain(place.variant or place.class_name, paint.HEADING) + paint.plain(remark, paint.MUTED)


def _descriptor_text(descriptor: Descriptor) -> Content:
    weight = f" ×{descriptor.weight:.3g}" if descriptor.weight != 1 else ""
    return paint.plain(descriptor.text) + paint.plain(weight, paint.MUTED)


def _labelled(label: str, text: str) -> Content:
    return paint.plain(f"{label} ", paint.MUTED) + paint.plain(text)


def _confusions(class_figures: ClassFigures, place: Place) -> list[Content]:
    lost = (
        [f"{m.variant or m.taken_by} {len(m.rows):,}" for m in class_figures.lost]
        if not place.variant
        else []
    )
    taken = [f"{m.label} {len(m.rows):,}" for m in class_figures.taken if m.variant == place.variant]
    found = [_labelled("Loses images to", listing(lost, 4))] if lost else []
    found += [_labelled("Takes images of", listing(taken, 4))] if taken else []
    if not found and not place.variant:
        return [paint.plain("No dev image is mistaken for it, or it for another.", paint.MUTED)]
    return found
