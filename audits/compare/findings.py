"""The result of an audit. schemas/audit.schema.json describes its JSON form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from audits.compare.allowances import Allowance
from audits.compare.evidence import AuditEvidence
from audits.compare.invocation import Command
from audits.compare.predictions import Named, PerImage
from audits.statistics.comparison import Comparison
from audits.statistics.rows import Interval, Row
from audits.statistics.verdict import Word
from descriptor_store.common.local_paths import portable_model
from descriptor_store.common.results import Result
from descriptor_store.history.versions import now
from descriptor_store.origins import current_author
from descriptor_store.pack_json import Document

FORMAT_VERSION = 1
PASSED, HARMED, INCONCLUSIVE = 0, 3, 4


@dataclass(frozen=True)
class GateResult(Result):
    """The exit code of a gate, with its reasons."""

    exit_code: int
    reasons: list[str]

    @property
    def passed(self) -> bool:
        return self.exit_code == PASSED

    def __str__(self) -> str:
        return f"Gate {'passed' if self.passed else 'failed'}. {' '.join(self.reasons)}"


@dataclass(frozen=True)
class Totals:
    """Where the data set's rows went: the others add up to the first."""

    listed: int
    audited: int
    skipped: int
    left_out: int
    apart: int
    repeats: int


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
    """Random strings, or the plain prompt, in place of the edit's text. `lead` is the edit's over it."""

    n: int
    correct: int
    accuracy: float
    worst_group: str | None
    worst: float | None
    lead: float
    lead_interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Audit(Comparison, Result):
    """Who gained and who lost from an edit, with the verdict. It is data, and holds no model."""

    verdict: Word
    headline: str
    reasons: list[str]
    obstacles: list[str]
    cautions: list[str]
    notes: list[str]
    more_images: int | None
    totals: Totals
    predictions_changed: int
    earlier_packs: int
    allowances: list[Allowance]
    edited_classes: list[EditedClass]
    flows: list[Flow]
    one_sided: list[OneSided]
    classes_without_images: list[str]
    removed_classes: list[str]
    unaudited_groups: list[str]
    unaudited_classes: list[str]
    controls: list[Control] = field(default_factory=list)
    baseline: Control | None = None
    next_step: Command | None = None
    skipped: list[dict[str, str]]
    by: list[str]
    filters: list[str] = field(default_factory=list)
    cluster: str | None
    seed: int
    before: Named
    after: Named
    data: Named
    model: Named
    model_before: Named | None
    precision: str
    # Of the rest only `gate` is in the JSON, which is the same for the same inputs.
    images: PerImage
    evidence: AuditEvidence
    gate: GateResult | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    other_audits: list[Document] = field(default_factory=list)
    # Where a report records what it shows.
    store: Path | None = None
    time: str = field(default_factory=now)
    author: str = field(default_factory=current_author)

    def group(self, name: str | None, by: str | None = None) -> Row:
        """A group's row. `by` tells apart groups of one name in different columns."""
        found = [row for row in self.groups if row.name == name and by in (None, row.by)]
        if len(found) != 1:
            raise KeyError(f"{len(found)} groups are called {name!r}")
        return found[0]

    def to_json(self) -> dict[str, Any]:
        every = [*self.__dataclass_fields__]
        first = ["verdict", "headline", "reasons", "obstacles", "cautions", "notes"]
        names = dict.fromkeys([*first, *every[: every.index("images")], *(["gate"] if self.gate else [])])
        return {"format_version": FORMAT_VERSION} | {name: _plain(getattr(self, name)) for name in names}


class Audits(list[Audit], Result):
    """An audit against the bare class names for each of several models."""

    @property
    def rows(self) -> list[Row]:
        """Each audit's overall row, named after its model."""
        return [replace(audit.overall, name=portable_model(audit.model.name)) for audit in self]


def _plain(value: Any) -> Any:
    if isinstance(value, Row):
        return value.to_json()
    if isinstance(value, Command):
        return {"purpose": value.purpose, "command": value.portable_line}
    if hasattr(value, "__dataclass_fields__"):
        return _plain(asdict(value))
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value
