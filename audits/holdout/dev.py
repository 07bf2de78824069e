"""The dev images of a collection: all that live figures, suggestions and tuning may see."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from audits.arrays import Float64Array, Indices, Mask, positions_by_value
from audits.data.labels import Classes, Labels, match_labels
from audits.engine import Engine
from audits.holdout.collection import Collection, cluster_codes
from audits.holdout.collector import DevPart
from audits.holdout.split import check_traceable, choose_rule, cluster_column, dev_mask, dev_record
from audits.images.copies import digest_words, tied
from audits.scoring.matrix import ImageMatrix, Winners
from audits.scoring.prototypes import Prototypes
from audits.statistics.paired import outcomes
from audits.statistics.rows import Outcomes, Row, judge
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted
from descriptor_store.pack import DevRecord, Pack


@dataclass(frozen=True)
class Scored:
    """A pack with its winner for each dev image. Immutable, so threads can share and compare them."""

    pack: Pack
    prototypes: Prototypes
    winners: Winners


@dataclass(frozen=True)
class Mistake:
    """Dev images of one class that one variant of another took. `rows` are the data set's."""

    label: str
    taken_by: str
    variant: str | None
    rows: Indices


class DevSet:
    """A collection's dev images, ready to score packs. `Study.dev` makes one, and stores its `record`."""

    def __init__(
        self,
        engine: Engine,
        collection: Collection,
        pack: Pack,
        salt: str | None = None,
        part: DevPart | None = None,
    ) -> None:
        self.engine, self.collection, self.is_partial = engine, collection, part is not None
        self._label_column = match_labels(collection.data, Classes(pack)).column
        check_traceable(collection, pack.guided_by)  # Or a second split would show much of the holdout.
        self.rule = choose_rule(collection, pack.guided_by, salt)
        self.mask = dev_mask(collection, self.rule) & (part.within if part else True)
        self.rows = np.flatnonzero(self.mask)
        self.expected = max(part.expected if part else 0, len(self.rows))
        if not len(self.rows):
            raise WorkbenchError(
                f"{collection.data.origin}: too few images or clusters to set any aside as dev"
            )
        self.vectors = collection.images.vectors[self.rows]
        self.groupings = [grouping.take(self.rows) for grouping in collection.groupings]
        self.clusters = None if collection.clusters is None else collection.clusters[self.rows]
        self._matched: tuple[object, Classes, Labels] | None = None

    @cached_property
    def matrix(self) -> ImageMatrix:
        return self.engine.matrix(self.vectors)

    @cached_property
    def record(self) -> DevRecord:
        record = dev_record(self.collection, self.rule, self.mask, self._label_column)
        return replace(record, partial=self.is_partial)

    @property
    def notes(self) -> list[str]:
        """What reading the data changed or left out."""
        notes = self.collection.notes
        if skipped := self.collection.skipped:
            path, reason = skipped[0]["path"], skipped[0]["reason"]
            notes.append(f"Skipped {counted(len(skipped), 'image')}. The first, {path}: {reason}")
        return notes

    @cached_property
    def families(self) -> Indices:
        """A number for each image, shared by its copies and its cluster, whatever the order of the rows."""
        collection = self.collection
        ties = [collection.pictures]
        for column in filter(None, [collection.cluster, cluster_column(collection, self.rule)]):
            ties.append(cluster_codes(column))
        order = np.argsort(digest_words(collection.images.digests[self.rows]), kind="stable")
        return tied(*(tie[self.rows[order]] for tie in ties))[np.argsort(order)]

    def match(self, after: Pack, before: Pack | None = None) -> tuple[Classes, Labels]:
        """The packs' classes, and the dev images' labels among them."""
        key = [[(cls.name, cls.former_names) for cls in pack.classes] for pack in (after, before or after)]
        matched = self._matched
        if matched is None or matched[0] != key:
            classes = Classes(after, before)
            labels = match_labels(self.collection.data, classes).take(self.rows)
            matched = self._matched = key, classes, labels
        return matched[1:]

    def score(self, pack: Pack, since: Scored | None = None) -> Scored:
        """Score a pack. With an earlier result, only what the packs' difference can affect is done again."""
        if since is None or (pack.template, pack.normalize) != (since.pack.template, since.pack.normalize):
            prototypes = self.engine.prototypes(pack)
            return Scored(pack, prototypes, self.matrix.top1(prototypes))
        self.engine.check_classes(pack)
        prototypes = self._updated_prototypes(pack, since)
        return Scored(pack, prototypes, self.matrix.top1(prototypes, (since.prototypes, since.winners)))

    def figures(self, before: Scored, after: Scored) -> "Figures":
        return Figures(self, before.pack, after.pack, before.winners.classes, after.winners.classes)

    def mistakes(self, scored: Scored) -> list[Mistake]:
        """Which variants take which class's images, the largest flow first."""
        classes, labels = self.match(scored.pack)
        wrong = np.flatnonzero(~labels.is_right(scored.winners.classes))
        pairs = labels.classes[wrong] * len(scored.prototypes) + scored.winners.rows[wrong]
        pack_rows, found = scored.pack.rows(), []
        for pair, images in positions_by_value(pairs).items():
            label, winner = divmod(pair, len(pack_rows))
            taker = pack_rows[winner]
            found.append(
                Mistake(classes.names[label], taker.cls.name, taker.variant.name, self.rows[wrong[images]])
            )
        return sorted(found, key=lambda mistake: -len(mistake.rows))

    def _updated_prototypes(self, pack: Pack, since: Scored) -> Prototypes:
        old = {
            cls.name: (cls, start)
            for cls, start in zip(since.pack.classes, since.prototypes.class_starts.tolist())
        }
        rows: list[int] = []
        changed, next_row = [], len(since.prototypes)
        for cls in pack.classes:
            earlier, start = old.get(cls.name, (None, 0))
            if cls is not earlier and cls != earlier:
                changed.append(cls)
                start, next_row = next_row, next_row + len(cls.variants)
            rows += range(start, start + len(cls.variants))
        parts = [since.prototypes]
        if changed:
            parts.append(self.engine.prototypes(replace(pack, classes=tuple(changed))))
        return Prototypes(
            np.concatenate([part.vectors for part in parts])[rows],
            np.concatenate([part.offsets for part in parts])[rows],
            np.repeat(np.arange(len(pack.classes)), [len(cls.variants) for cls in pack.classes]),
        )


class Figures:
    """Two packs compared on dev. The rows that a screen shows after every edit are made at once."""

    def __init__(self, dev: DevSet, before: Pack, after: Pack, earlier: Indices, later: Indices) -> None:
        """`earlier` and `later` are the two packs' predicted classes."""
        self._dev = dev
        classes, labels = dev.match(after, before)
        self.class_names, self.labels = classes.names, labels.classes
        self.right: Mask = labels.is_right(later)
        self.outcome = outcomes(labels.is_right(classes.of_before[earlier]), self.right)
        self._images = Outcomes(self.outcome, dev.clusters)
        self.overall: Row = judge(self._images.rows(np.zeros_like(self.labels), ["all"]))[0]
        self.classes = judge(self._images.classes(self.labels, self.class_names))
        self.groups = judge([row for grouping in dev.groupings for row in self._images.groups(grouping)])

    @property
    def losers(self) -> list[Row]:
        """The classes that get fewer dev images right than before, the worst hit first."""
        return sorted(
            (row for row in self.classes if row.broken > row.fixed), key=lambda row: row.fixed - row.broken
        )

    @cached_property
    def class_gaps(self) -> dict[str, float]:
        """Best less worst group within each class that has two, by the first grouping."""
        if not self._dev.groupings:
            return {}
        grouping = self._dev.groupings[0]
        named = grouping.codes != grouping.blank
        cells, position = np.unique(
            (self.labels * grouping.blank + grouping.codes)[named], return_inverse=True
        )
        accuracy: Float64Array = np.bincount(position, self.right[named]) / np.bincount(position)
        present, starts, sizes = np.unique(
            cells // max(grouping.blank, 1), return_index=True, return_counts=True
        )
        gaps = np.maximum.reduceat(accuracy, starts) - np.minimum.reduceat(accuracy, starts)
        return {
            self.class_names[c]: gap for c, gap in zip(present[sizes > 1].tolist(), gaps[sizes > 1].tolist())
        }
