"""A data set with its model, ready to measure packs. This brings in NumPy, so only jobs import it."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from audits.data.labels import Classes, label_column
from audits.engine import model_for
from audits.holdout.collection import Collection
from audits.holdout.dev import DevSet, Figures, Scored
from audits.models.backend import find_model
from audits.statistics.rows import Outcomes, Row
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Pack
from descriptor_store.refs import Resolved
from workbench.api.settings import Settings, collection_for
from workbench.tui.state.attachment import Attachment


@dataclass(frozen=True)
class Measured:
    source: Resolved
    scored: Scored


@dataclass(frozen=True)
class Reading:
    """Dev figures of one version: against the one shown before it (`step`), and against the reference."""

    dev: DevSet
    now: Measured
    previous: Measured
    reference: Measured
    step: Figures
    total: Figures
    gaps: dict[str, float]

    def cells(self, class_name: str) -> list[Row]:
        """One class in each group of the first column, against the reference, the worst first."""
        own = np.flatnonzero(self.total.labels == self.total.class_names.index(class_name))
        images = Outcomes(self.total.outcome[own])
        rows = [
            row for by in self.dev.groupings[:1] for row in images.groups(by.take(own)) if row.n and row.name
        ]
        return sorted(
            (replace(row, label=class_name) for row in rows), key=lambda row: row.accuracy_after or 0
        )


@dataclass(frozen=True)
class Trial:
    """What a change would do on dev, in images. The counters hold only what moves."""

    fixed: int
    broken: int
    groups: Counter[str]
    classes: Counter[str]


class Bench:
    def __init__(self, attachment: Attachment, packs: Sequence[Pack], settings: Settings) -> None:
        self.attachment, self._settings = attachment, settings
        self.collection: Collection = collection_for(
            packs, attachment.data, attachment.by, attachment.cluster, attachment.reading, settings
        )
        self._splitting = threading.Lock()
        self._dev: DevSet | None = None

    def has_labels(self, pack: Pack) -> bool:
        return label_column(self.collection.data, Classes(pack)) is not None

    def dev(self, pack: Pack) -> DevSet:
        """The first call embeds the images, once the pack has a class for every label."""
        with self._splitting:
            if self._dev is None:
                self._dev = DevSet(self.collection, pack)
            return self._dev

    def serves(self, packs: Sequence[Pack]) -> bool:
        """Whether these packs mean the model that is loaded."""
        name = model_for(packs, self._settings.get("model"))
        return find_model(name).hash == self.collection.engine.model.hash

    def collection_for(self, packs: Sequence[Pack]) -> Collection:
        return (self if self.serves(packs) else Bench(self.attachment, packs, self._settings)).collection

    def warm_up(self) -> None:
        """Load the text tower and have it pack its weights, or the first edit would wait for both."""
        engine = self.collection.engine
        for _ in range(2):
            engine.encoder.encode_prompts(["a photo"], [engine.tokenize("a photo")])

    def read(self, current: Resolved, reference: Resolved, last: Reading | None) -> Reading:
        dev = self.dev(current.pack)
        since = last.now.scored if last else None
        now = Measured(current, dev.score(current.pack, since))
        previous = now if last is None else last.previous if last.now.source is current else last.now
        if last and last.reference.source is reference:
            base = last.reference
        elif reference.pack is current.pack:
            base = Measured(reference, now.scored)
        else:
            try:
                base = Measured(reference, dev.score(reference.pack, now.scored))
            except WorkbenchError:  # Such as a prompt too long, since mended. The heading names the stand-in.
                base = last.reference if last else now
        step = dev.figures(previous.scored, now.scored)
        total = step if base.scored is previous.scored else dev.figures(base.scored, now.scored)
        return Reading(dev, now, previous, base, step, total, total.class_gaps)


def try_out(reading: Reading, pack: Pack) -> Trial:
    """Measure a pack that is not saved against the one that is."""
    scored = reading.now.scored
    figures = reading.dev.figures(scored, reading.dev.score(pack, scored))
    named = [row for row in figures.groups if row.name is not None]
    return Trial(figures.overall.fixed, figures.overall.broken, _net(named), _net(figures.classes))


def _net(rows: Sequence[Row]) -> Counter[str]:
    return Counter({row.title: row.fixed - row.broken for row in rows if row.fixed != row.broken})
