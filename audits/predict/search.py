"""Ranking a collection for one class, or for descriptors typed on the spot."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from audits.arrays import Float32Array, Indices, Mask
from audits.data.dataset import factorize
from audits.data.labels import Classes, label_column, label_items
from audits.engine import Engine
from audits.holdout.collection import Collection
from audits.holdout.split import guiding_mask
from audits.statistics.grouping import Grouping
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.results import Result
from descriptor_store.common.text import counted, did_you_mean, fold
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from descriptor_store.prompts import SENTENCE_TEMPLATE

TOP = 20


@dataclass(frozen=True)
class Hit:
    """A ranked image. `row` is the data set's. `is_match` is None where no label can tell."""

    row: int
    path: str
    score: float
    variant: str | None
    label: str | None
    is_match: bool | None


@dataclass(frozen=True)
class Precision:
    """Average precision on `n` labelled images, of which `matches` have the label that was searched for."""

    average: float
    by_name: float
    n: int
    matches: int
    left_out: int


@dataclass(frozen=True)
class Share:
    """A group's images among the hits, the bare name's hits, the matches and all that were searched."""

    by: str
    name: str | None
    hits: int
    hits_by_name: int
    matches: int
    n: int


@dataclass(frozen=True)
class Search(Result):
    """A ranking of images for one class."""

    name: str
    prompts: list[str]
    searched: int
    only_dev: bool
    hits: list[Hit]
    precision: Precision | None
    shares: list[Share]
    notes: list[str]
    skipped: list[dict[str, str]]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def search_collection(
    engine: Engine, collection: Collection, pack: Pack | None, query: Pack, top: int, dev: Mask | None
) -> Search:
    """The `top` images for the class of `query`, best first: among those of `dev`, or else among all."""
    data, [cls] = collection.data, query.classes
    described, bare = engine.prototypes(query), engine.prototypes(query.baseline())
    cells, is_labelled, is_match, notes = _labels(collection, pack, cls)
    images = collection.images
    searched = images.readable if dev is None else images.readable & dev
    matrix = engine.shared_matrix(images)
    winners, by_name = matrix.top1(described), matrix.top1(bare).scores
    best, best_by_name = _best(winners.scores, searched, top), _best(by_name, searched, top)

    precision = None
    if (is_match & searched).any():
        guided = guiding_mask(collection, query.guided_by if dev is None else ()) & searched & is_labelled
        judged = searched & is_labelled & ~guided
        notes += _left_out(int(guided.sum()), int((searched & ~is_labelled).sum()))
        if (truth := is_match[judged]).any():
            precision = Precision(
                average=average_precision(truth, winners.scores[judged]),
                by_name=average_precision(truth, by_name[judged]),
                n=len(truth),
                matches=int(truth.sum()),
                left_out=int(guided.sum()),
            )
        else:
            notes.append(f"No image labelled {cls.name!r} is left, so there is no average precision.")
    if dev is not None:
        notes.append("Only dev images were ranked, so that the holdout stays unseen.")
    hits = [
        Hit(
            row=row,
            path=data.paths[row],
            score=float(winners.scores[row]),
            variant=cls.variants[winners.rows[row]].name,
            label=cells[row] or None,
            is_match=bool(is_match[row]) if is_labelled[row] else None,
        )
        for row in best.tolist()
    ]
    parts = (best, best_by_name, is_match & searched, searched)
    shares = [share for grouping in collection.groupings for share in _shares(grouping, parts)]
    return Search(
        name=cls.name,
        prompts=query.all_prompts(),
        searched=int(searched.sum()),
        only_dev=dev is not None,
        hits=hits,
        precision=precision,
        shares=shares,
        notes=[*collection.notes, *notes],
        skipped=collection.skipped,
    )


def average_precision(is_match: Mask, scores: Float32Array) -> float:
    """The mean of the precision at each match. Images with one score share the last of their ranks."""
    _, level = np.unique(-scores, return_inverse=True)
    matches = np.bincount(level, is_match)
    return float(matches @ (matches.cumsum() / np.bincount(level).cumsum()) / matches.sum())


def query_for(pack: Pack | None, name: str, descriptors: Sequence[str], with_name: bool) -> Pack:
    """A pack of the one class that is searched for.

    `descriptors` take the place of the pack's, and the class then need not be in it.
    Without `with_name`, the model reads the descriptors alone.
    """
    known = pack.class_names if pack else []
    if pack and fold(name) in map(fold, known):
        cls = pack.classes[pack.class_index(name)]
    elif pack and not descriptors:
        raise WorkbenchError(
            f"no class {name!r}{did_you_mean(name, known)}; "
            "to search for a new one, describe it with --descriptor"
        )
    else:
        cls = PackClass(name)
    if descriptors:
        cls = replace(cls, variants=(Variant(None, tuple(Descriptor(text.strip()) for text in descriptors)),))
    query = replace(pack or Pack(), classes=(cls,))
    if with_name:
        return query
    if bare := [variant.name or cls.name for variant in cls.variants if not variant.descriptors]:
        raise WorkbenchError(
            f"{bare[0]!r} has no descriptors to search by without its name; give --descriptor"
        )
    return replace(query, template=SENTENCE_TEMPLATE)


def _labels(
    collection: Collection, pack: Pack | None, cls: PackClass
) -> tuple[list[str], Mask, Mask, list[str]]:
    """Each image's label cell, whether it can be judged, whether it is a match, and notes."""
    data = collection.data
    nothing = np.zeros(len(data), bool)
    # The other classes settle which of `Crane` and `crane` a label means.
    classes = Classes(pack if pack and cls.name in pack.class_names else Pack((cls,)))
    column = label_column(data, classes)
    if column is None:
        return [""] * len(data), nothing, nothing, []
    cells = data.table.column(column)
    values, codes = factorize(cells)
    wanted, spellings = classes.find(cls.name), {fold(name) for name in (cls.name, *cls.former_names)}
    items = [label_items(value) for value in values]
    matching = [
        any(fold(item) in spellings and classes.find(item) == wanted for item in (value, *listed))
        for value, listed in zip(values, items)
    ]
    if not any(matching):
        hint = did_you_mean(cls.name, {item for listed in items for item in listed})
        notes = [f"No image is labelled {cls.name!r}{hint}, so there is no average precision."]
        return cells, nothing, nothing, notes if any(items) else []
    notes = [f"The labels come from the column {column!r}."] if len(data.label_columns) > 1 else []
    return cells, np.array([*map(bool, items)])[codes], np.array(matching)[codes], notes


def _best(scores: Float32Array, searched: Mask, top: int) -> Indices:
    rows = np.flatnonzero(searched)
    return rows[np.argsort(-scores[rows], kind="stable")[:top]]


def _left_out(guided: int, unlabelled: int) -> list[str]:
    parts = [f"{counted(guided, 'dev image')} that guided the pack"] if guided else []
    parts += [f"{counted(unlabelled, 'image')} without a label"] if unlabelled else []
    return [f"Average precision leaves out {' and '.join(parts)}."] if parts else []


def _shares(grouping: Grouping, parts: Sequence[Indices | Mask]) -> list[Share]:
    """Each group's count among the `parts`: the hits, the bare name's hits, the matches and all searched."""
    counts = [np.bincount(grouping.codes[rows], minlength=len(grouping.names)).tolist() for rows in parts]
    return [
        Share(grouping.title, name, hits, by_name, matches, n)
        for name, hits, by_name, matches, n in zip(grouping.names, *counts)
        if n
    ]
