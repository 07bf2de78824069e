"""What `improve` did and what the holdout says of it, as text for a terminal and as JSON."""

from dataclasses import asdict, dataclass
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from audits.compare.findings import Audit
from audits.improve.loop.improving import Improvement
from audits.reports.audit import terminal
from audits.reports.tuning import trials_table, tuning_document
from descriptor_store import changes
from descriptor_store.authoring.proposal import Proposal
from descriptor_store.common.results import Result
from descriptor_store.common.text import counted, printable
from descriptor_store.history import Version
from descriptor_store.pack import Descriptor, Pack, PackRow
from descriptor_store.refs import Resolved

_MOST_VARIANTS = 20


@dataclass(frozen=True)
class Improved(Result):
    """The saved `version` with its `pack`, how it was made, and its one `audit` against the `source`.

    `waiting` is the LLM text that lint flagged, now in the pack's review queue.
    """

    source: Resolved
    version: Version
    pack: Pack
    improvement: Improvement
    waiting: list[Proposal]
    audit: Audit

    @property
    def unread(self) -> list[changes.Place]:
        return changes.unread(self.pack)

    @property
    def additions(self) -> list[tuple[PackRow, list[Descriptor]]]:
        """Each variant that has text which the source lacks there, with that text."""
        rows = self.source.pack.rows()
        old = {(row.cls.name, row.name, d.text) for row in rows for d in row.variant.descriptors}
        added = (
            (row, [d for d in row.variant.descriptors if (row.cls.name, row.name, d.text) not in old])
            for row in self.pack.rows()
        )
        return [(row, descriptors) for row, descriptors in added if descriptors]

    @property
    def captions(self) -> list[PackRow]:
        """The new variants that only put a class's bare name in a sentence."""
        old = {(row.cls.name, row.name) for row in self.source.pack.rows()}
        new = (row for row in self.pack.rows() if (row.cls.name, row.name) not in old)
        return [row for row in new if row.cls.is_caption(row.variant)]

    @property
    def notes(self) -> list[str]:
        """What the audit's own notes do not say."""
        notes = [note for note in self.improvement.tuning.notes if note not in self.audit.notes]
        if sent := self.improvement.images_sent:
            notes.append(f"The requests showed {counted(sent, 'dev image')}, small and without metadata.")
        return notes

    def to_json(self) -> dict[str, Any]:
        added = [
            {"class": row.cls.name, "variant": row.variant.name, **asdict(descriptor)}
            for row, descriptors in self.additions
            for descriptor in descriptors
        ]
        return {
            "ref": self.version.ref,
            "source": self.source.label,
            "steps": self.improvement.steps,
            "template": self.pack.template,
            "captions": {row.cls.name: row.name for row in self.captions},
            "added": added,
            "unread": len(self.unread),
            "images_sent": self.improvement.images_sent,
            **tuning_document(self.improvement.tuning),
            "notes": self.notes,
            "audit": self.audit.to_json(),
        }


def render_improved(result: Improved, width: int, *, everything: bool = False) -> RenderableType:
    tuning = result.improvement.tuning
    images = counted(tuning.fitted.overall.n, "dev image")
    headline = f"Learnt from {images}: {', '.join(result.improvement.steps)}."
    if not tuning.changed:
        headline = f"Nothing clearly beats the pack as it is on {images}, so it is unchanged."
    parts: list[RenderableType] = [Text(headline, "bold"), "", trials_table(tuning)]
    wording = [result.pack.template] if result.pack.template != result.source.pack.template else []
    if captions := result.captions:
        names = counted(len(captions), "bare class name")
        wording.append(f"{names} gained a caption as a variant, such as {captions[0].name!r}.")
    if wording:
        parts += ["", Text("Template", "bold"), *terminal.paragraphs(wording)]
    if additions := result.additions:
        shown = additions if everything else additions[:_MOST_VARIANTS]
        count = counted(sum(len(descriptors) for _, descriptors in additions), "descriptor")
        lines = [f"{row.name}: {'; '.join(d.text for d in descriptors)}" for row, descriptors in shown]
        parts += ["", Text(f"Added {count}", "bold"), *terminal.paragraphs(lines)]
        if rest := len(additions) - len(shown):
            parts += terminal.paragraphs([f"{counted(rest, 'more variant')}; --all lists them."], "dim")
    saved = Text(printable(f"{result.version.ref}  {result.version.message}"))
    return Group(*parts, "", saved, "", terminal.render(result.audit, width, everything=everything))
