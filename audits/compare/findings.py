"""The result of an audit. schemas/audit.schema.json describes its JSON form."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from audits.compare.predictions import PerImage
from audits.statistics.comparison import Comparison
from audits.statistics.rows import Interval, Row
from audits.statistics.verdict import Word

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Named:
    name: str
    hash: str


@dataclass(frozen=True)
class Totals:
    """Where the data set's rows went: the last four add up to the first."""

    listed: int
    audited: int
    skipped: int
    left_out: int
    apart: int


@dataclass(frozen=True)
class EditedClass:
    """How many images of other classes an edited class takes."""

    name: str
    false_positives_before: int
    false_positives_after: int


@dataclass(frozen=True)
class Flow:
    """Images of one class that the edit broke, and the variant that took them."""

    label: str
    taken_by: str
    variant: str | None
    n: int


@dataclass(frozen=True)
class OneSided:
    """A label that only one pack has."""

    name: str
    only_in: str
    n: int
    correct: int


@dataclass(frozen=True)
class Control:
    """The edit with random text. `lead` is the real edit's accuracy less this one's."""

    n: int
    correct: int
    accuracy: float
    worst_group: str | None
    worst: float | None
    lead: float
    lead_interval: Interval | None


@dataclass(frozen=True)
class Audit(Comparison):
    verdict: Word
    reasons: list[str]
    obstacles: list[str]
    cautions: list[str]
    notes: list[str]
    more_images: int | None
    totals: Totals
    predictions_changed: int
    edited_classes: list[EditedClass]
    flows: list[Flow]
    one_sided: list[OneSided]
    unaudited_groups: list[str]
    unaudited_classes: list[str]
    controls: list[Control]
    skipped: list[dict[str, str]]
    by: list[str]
    cluster: str | None
    seed: int
    before: Named
    after: Named
    data: Named
    model: Named
    precision: str
    # These two are not in the JSON. The store is where a report records what it shows.
    images: PerImage
    store: Path

    def group(self, name: str | None, by: str | None = None) -> Row:
        """A group's row. `by` tells apart groups of one name in different columns."""
        found = [row for row in self.groups if row.name == name and by in (None, row.by)]
        if len(found) != 1:
            raise KeyError(f"{len(found)} groups are called {name!r}")
        return found[0]

    def to_json(self) -> dict[str, Any]:
        first = ["verdict", "reasons", "obstacles", "cautions", "notes"]
        names = [
            name for name in dict.fromkeys([*first, *self.__match_args__]) if name not in ("images", "store")
        ]
        return {"format_version": FORMAT_VERSION} | {name: _plain(getattr(self, name)) for name in names}


def _plain(value: Any) -> Any:
    if isinstance(value, Row):
        return value.to_json()
    if hasattr(value, "__dataclass_fields__"):
        return _plain(asdict(value))
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value
