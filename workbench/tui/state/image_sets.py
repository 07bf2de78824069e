"""Sets of images to browse, with their explanations. This brings in NumPy, so only jobs import it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np
from PIL import Image

from audits.arrays import Float32Array, Indices, Mask
from audits.compare.findings import Audit
from audits.engine import Engine
from audits.holdout.collection import Collection
from audits.holdout.dev import Scored
from audits.improve.weak_slices import CAVEAT
from audits.predict.explain import Explanation, explain_vectors
from audits.reports.explain import sentences
from audits.statistics.paired import BROKEN, FIXED, RIGHT, WRONG
from audits.statistics.rows import Row, cell_name
from audits.study import Study
from descriptor_store.changes import Place
from descriptor_store.pack import Pack
from descriptor_store.refs import Resolved
from workbench.tui.state import viewer
from workbench.tui.state.live import LiveFigures, Measured
from workbench.tui.state.weak_spots import Spot, live_margins

_KINDS = {BROKEN: "broken", FIXED: "fixed", WRONG: "wrong", RIGHT: "right"}
_ALSO = {"broken": "wrong", "fixed": "right"}
_SEARCH_HITS = 100


@dataclass(frozen=True, slots=True)
class ShownImage:
    """One image. `said` holds the predictions before and after; a search has a `score` instead."""

    row: int
    kind: str
    path: str
    label: str | None
    said: tuple[str, str] | None = None
    score: float | None = None
    is_holdout: bool = False
    # How far its class scores above the best other one, under the later pack.
    margin: float | None = None

    @property
    def file_name(self) -> str:
        return PurePath(self.path).name

    @property
    def kinds(self) -> list[str]:
        """A broken image is also a wrong one, and a fixed one is right."""
        return [self.kind, _ALSO[self.kind]] if self.kind in _ALSO else [self.kind]


@dataclass(frozen=True)
class ImageSet:
    """Images to browse. `open_holdout` gives the `hidden` ones. `sides` are the packs that can explain."""

    title: str
    engine: Engine
    collection: Collection
    sides: tuple[Resolved, ...]
    images: list[ShownImage]
    hidden: int = 0
    open_holdout: Callable[[], list[ShownImage]] = list
    notes: list[str] = field(default_factory=list)
    searched_for: str | None = None
    scope: str = "Dev images"

    def picture(self, image: ShownImage) -> Image.Image:
        return self.collection.picture(image.row)

    def open_in_viewer(self, image: ShownImage) -> None:
        viewer.show(self.picture(image))

    def groups(self, image: ShownImage) -> list[str]:
        return [name for by in self.collection.column_groupings if (name := by.names[by.codes[image.row]])]

    def explain(self, image: ShownImage, pack: Pack) -> Explanation:
        """Explain a wrong image against its label, and a right one against the other side's mistake."""
        rivals = [self.searched_for, image.label, *(image.said or ())]
        return explain_vectors(self.engine, pack, self.collection.images.vectors[[image.row]], [rivals])[0]


def of_live_figures(live: LiveFigures, row: Row) -> ImageSet:
    """The dev images behind one of the live figures, against the reference."""
    members = _members(live.dev.collection, live.dev.rows, live.total.labels, live.total.class_names, row)
    return _of_dev(live, np.flatnonzero(members), _title(row), [])


def of_spot(live: LiveFigures, spot: Spot) -> ImageSet:
    return _of_dev(live, spot.members, spot.title, [CAVEAT] if spot.found else [])


def of_addition(live: LiveFigures, place: Place, without: Scored) -> ImageSet:
    """The dev images that a descriptor moves or its variant takes, against the pack without it."""
    now, figures = live.now.scored, live.dev.figures(without, live.now.scored)
    [row] = [r for r in now.pack.rows() if (r.cls.name, r.variant.name) == (place.class_name, place.variant)]
    chosen = (now.winners.rows == row.index) | (now.winners.classes != without.winners.classes)
    other = Measured(Resolved(without.pack, "the pack without it"), without)
    title = f"{place.title}: {place.text}"
    return _of_dev(replace(live, reference=other, total=figures), np.flatnonzero(chosen), title, [])


def _of_dev(live: LiveFigures, chosen: Indices, title: str, notes: list[str]) -> ImageSet:
    dev, figures, sides = live.dev, live.total, (live.reference, live.now)
    before, after = (
        _names(side.scored.pack.class_names, side.scored.winners.classes[chosen]) for side in sides
    )
    labels = _names(figures.class_names, figures.labels[chosen])
    shown = _compared(
        dev.collection,
        dev.rows[chosen],
        figures.outcome[chosen],
        labels,
        zip(before, after),
        live_margins(live, chosen),
    )
    if dev.is_partial:
        part = f"Partial: from the first {len(dev.rows):,} of about {dev.expected:,} dev images."
        notes = [part, *notes]
    return ImageSet(
        title, dev.engine, dev.collection, tuple(side.source for side in sides), shown, notes=notes
    )


def of_audit(study: Study, audit: Audit, row: Row) -> ImageSet:
    images, names = audit.images, audit.images.classes.names
    every = np.arange(len(images.outcome))
    members = _members(images.collection, every, images.labels.classes, names, row)
    dev, engine = study.browsable(audit), study.engine_behind(audit)

    def shown(mask: Mask, is_holdout: bool) -> list[ShownImage]:
        rows = np.flatnonzero(mask & members)
        labels = _names(names, images.labels.classes[rows])
        said = zip(_names(names, images.before[rows]), _names(names, images.after[rows]))
        outcomes, vectors = images.outcome[rows], images.collection.images.vectors[rows]
        right = np.isin(outcomes, (RIGHT, FIXED))
        leads = engine.matrix(vectors).margins(images.prototypes, images.labels.classes[rows], right)
        return _compared(images.collection, rows, outcomes, labels, said, leads, is_holdout=is_holdout)

    return ImageSet(
        _title(row),
        engine,
        images.collection,
        images.sides,
        shown(dev, is_holdout=False),
        hidden=int((images.audited & ~dev & members).sum()),
        open_holdout=lambda: shown(study.browsable(audit, open_holdout=True) & ~dev, is_holdout=True),
    )


def of_search(study: Study, current: Resolved, name: str, descriptors: Sequence[str]) -> ImageSet:
    found = study.search(current, name, descriptors=descriptors, top=_SEARCH_HITS)
    engine = study.engine(current.pack)
    kinds = {True: "match", False: "other", None: "unlabelled"}
    shown = [
        ShownImage(hit.row, kinds[hit.is_match], hit.path, hit.label, score=hit.score) for hit in found.hits
    ]
    notes = [*sentences.precision_lines(found), *found.notes]
    title = sentences.search_heading(found)
    scope = "Dev images" if found.only_dev else "Images"
    return ImageSet(
        title,
        engine,
        study.collection(engine),
        (current,),
        shown,
        notes=notes,
        searched_for=found.name,
        scope=scope,
    )


def _title(row: Row) -> str:
    if row.by is None:
        return row.label or "Overall"
    return row.title if row.label is None else cell_name(row.label, row.group)


def _members(collection: Collection, rows: Indices, labels: Indices, names: list[str], row: Row) -> Mask:
    members = np.ones(len(rows), bool)
    if row.label is not None:
        members &= labels == names.index(row.label)
    for grouping in collection.groupings:
        if grouping.title == row.by:
            members &= grouping.codes[rows] == grouping.names.index(row.group)
    return members


def _names(names: list[str], indices: Indices) -> list[str]:
    return [names[index] for index in indices.tolist()]


def _compared(
    collection: Collection,
    rows: Indices,
    outcomes: Indices,
    labels: list[str],
    said: Iterable[tuple[str, str]],
    leads: Float32Array,
    *,
    is_holdout: bool = False,
) -> list[ShownImage]:
    """Images under two packs, the broken ones first, and each kind by its margin."""
    shown = [
        ShownImage(
            row,
            _KINDS[outcome],
            collection.data.paths[row],
            label,
            pair,
            is_holdout=is_holdout,
            margin=None if np.isnan(lead) else lead,
        )
        for row, outcome, label, pair, lead in zip(
            rows.tolist(), outcomes.tolist(), labels, said, leads.tolist()
        )
    ]
    order = {kind: position for position, kind in enumerate(_KINDS.values())}
    return sorted(shown, key=lambda image: (order[image.kind], image.margin or 0))
