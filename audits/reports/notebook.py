"""Each result of the Python API as a line, a frame and a chart. Importing this module registers them."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, fields
from typing import Any, TypeVar

from rich.console import Console, RenderableType

from audits.compare.findings import Audit, Audits, GateResult
from audits.compare.flips import Flipped
from audits.compare.versions import Compared
from audits.data.check import Checked
from audits.embedding.ranks import Embedded
from audits.export.exporting import Exported
from audits.improve.suggest import Suggested
from audits.improve.tuning.saving import Tuned
from audits.improve.weak_slices import WeakSlices
from audits.improve.worth import Appraisal
from audits.predict.classify import Predictions
from audits.predict.explain import Explanation
from audits.predict.search import Hit, Search
from audits.reports import choosing, improve
from audits.reports.audit import sentences, terminal
from audits.reports.explain import sentences as explaining
from audits.reports.explain.terminal import explanation_chart, search_results
from audits.reports.improvement import Improved, render_improved
from audits.reports.slices import render_slices
from audits.reports.tuning import render_tuning
from audits.statistics.rows import Row
from descriptor_store.authoring.generate import Authored
from descriptor_store.common.results import View, register
from descriptor_store.common.text import counted, listing
from descriptor_store.sharing.merging import Merged

T = TypeVar("T")
Record = dict[str, Any]
_WIDTH = 110
# Its own colours, since the charts' would not all show on a dark page.
_FRAME = (
    '<pre style="font-family:Menlo,Consolas,DejaVu Sans Mono,monospace;line-height:1.25;white-space:pre;'
    'overflow-x:auto;padding:1em;color:{foreground};background:{background}">{code}</pre>'
)


def _chart(render: Callable[[T], RenderableType]) -> Callable[[T], str]:
    """The terminal's rendering as HTML, in which Rich escapes all text."""

    def html(result: T) -> str:
        console = Console(
            file=io.StringIO(),
            record=True,
            width=_WIDTH,
            force_jupyter=False,
            markup=False,
            emoji=False,
            highlight=False,
        )
        console.print(render(result))
        return console.export_html(inline_styles=True, code_format=_FRAME)

    return html


def _rows(rows: Iterable[Row], **first: object) -> Iterator[Record]:
    return (first | row.to_json() for row in rows)


def _standings(result: Compared) -> Iterator[Record]:
    for version in result.versions:
        worst = {id(row) for row in version.worst}
        names = {"version": version.name, "pack": version.pack.name, "model": version.model.name}
        for row in (version.overall, *version.groups):
            yield names | row.to_json() | {"is_worst": id(row) in worst}


def _problems(found: Checked) -> Iterator[Record]:
    kinds: dict[str, list[tuple[str, object]]] = {
        "unreadable": [(item["path"], item["reason"]) for item in found.unreadable],
        "unknown label": [(label.label, label) for label in found.unknown_labels],
        "conflicting copies": [(c.paths[0], listing(c.paths[1:])) for c in found.duplicates if c.conflicting],
        "copies": [(c.paths[0], listing(c.paths[1:])) for c in found.duplicates if not c.conflicting],
        "thin": [(row.name, f"{counted(row.n, 'image')} by {row.by}") for row in found.thin],
        "class without images": [(name, "") for name in found.classes_without_images],
    }
    for problem, items in kinds.items():
        yield from ({"problem": problem, "name": name, "detail": str(detail)} for name, detail in items)


def _parts(explanation: Explanation) -> Iterator[Record]:
    for role, side in zip(("winner", "rival"), explanation.sides):
        whole = {"side": role, "label": side.label, "variant": side.variant, "score": side.score}
        yield from (whole | asdict(part) for part in side.parts)


def _proposals(result: Authored | Suggested) -> Iterator[Record]:
    for proposal in result.queued.proposals:
        yield {
            "id": proposal.id,
            "class": proposal.class_name,
            "variant": proposal.variant,
            "descriptors": proposal.texts,
            "source": proposal.source,
        } | (asdict(proposal.effect) if proposal.effect else {})


def _merged_descriptors(merged: Merged) -> Iterator[Record]:
    for cls in merged.difference.classes:
        for variant in cls.variants:
            place = {"class": cls.name, "variant": variant.name}
            yield from (place | {"descriptor": d.latest.text, "change": d.kind} for d in variant.descriptors)


def _tuned(result: Tuned) -> str:
    outcome = f"tuned with {result.tuning.setting!r}" if result.tuning.changed else "left untuned"
    return f"{result.source} {outcome}, {f'saved as {result.version.ref}' if result.version else 'not saved'}"


def _tuned_rows(result: Tuned) -> Iterator[Record]:
    for kind, figures in (("expected", result.tuning.expected), ("fitted", result.tuning.fitted)):
        yield from _rows([figures.overall, *figures.groups, *figures.classes], figures=kind)


def _audit_rows(audit: Audit) -> Iterator[Record]:
    return _rows([audit.overall, *audit.groups, *audit.classes, *audit.cells])


def _on_dev(row: Row) -> str:
    return f"{row.correct_after:,} of {counted(row.n, 'dev image')} right"


def _change(row: Row) -> str:
    return f"{sentences.percent(row.accuracy_before, 1)} → {sentences.percent(row.accuracy_after, 1)}"


register(
    Audit,
    View(
        lambda a: f"{a.verdict}, {sentences.heading(a)}, {_change(a.overall)} on {sentences.setting(a)}",
        _audit_rows,
        _chart(lambda a: terminal.render(a, _WIDTH)),
    ),
)
register(
    Audits,
    View(
        lambda audits: listing([f"{row.name} {_change(row)}" for row in audits.rows]),
        lambda audits: _rows(audits.rows),
        _chart(lambda audits: choosing.render_models(audits, _WIDTH)),
    ),
)
register(
    Compared,
    View(choosing.compared_heading, _standings, _chart(lambda c: choosing.render_compared(c, _WIDTH))),
)
register(
    Flipped,
    View(
        choosing.flipped_heading,
        lambda flipped: map(asdict, [flipped.overall, *flipped.groups]),
        _chart(lambda flipped: choosing.render_flipped(flipped, way_to_all="`moves`")),
    ),
)
register(
    GateResult,
    View(
        lambda gate: f"{'passed' if gate.passed else 'failed'}. {' '.join(gate.reasons)}",
        lambda gate: ({"exit_code": gate.exit_code, "reason": reason} for reason in gate.reasons),
    ),
)
register(
    Checked,
    View(
        lambda found: f"{counted(found.images, 'image')}, {'to mend' if found.has_errors else 'usable'}",
        _problems,
        columns=("problem", "name", "detail"),
    ),
)
register(
    Embedded,
    View(
        lambda done: f"{done.embedded:,} embedded, {done.cached:,} cached, {len(done.skipped):,} skipped",
        lambda done: [vars(done) | {"skipped": len(done.skipped)}],
    ),
)
register(
    Predictions,
    View(
        lambda found: (
            listing([f"{p.path}: {p.label or 'skipped'}" for p in found[:3]])
            + (f", of {len(found):,}" if found[3:] else "")
        ),
        lambda found: (prediction.to_json() for prediction in found),
    ),
)
register(Explanation, View(explaining.outcome, _parts, _chart(lambda e: explanation_chart(e, _WIDTH))))
register(
    Search,
    View(
        explaining.search_heading,
        lambda search: map(asdict, search.hits),
        _chart(search_results),
        columns=[field.name for field in fields(Hit)],
    ),
)
register(
    WeakSlices,
    View(
        lambda found: f"{len(found.weak):,} of {len(found.slices):,} do worse than dev as a whole",
        WeakSlices.to_json,
        _chart(render_slices),
    ),
)
register(
    Appraisal,
    View(
        lambda result: f"{len(result.worths):,} measured, {_on_dev(result.figures.overall)}",
        lambda result: improve.worth_document(result)["worth"],
        _chart(improve.render_worth),
    ),
)
_PROPOSED: View[Any] = View(
    lambda result: f"{result.version.ref}, {result.queued.summary}",
    _proposals,
    columns=("id", "class", "variant", "descriptors", "source", "gain", "harm", "reason"),
)
register(Authored, _PROPOSED)
register(Suggested, _PROPOSED)
register(Tuned, View(_tuned, _tuned_rows, _chart(lambda result: render_tuning(result.tuning))))
register(
    Improved,
    View(
        lambda done: f"{done.version.ref}, {done.audit.verdict}, {_change(done.audit.overall)} on holdout",
        lambda done: _audit_rows(done.audit),
        _chart(lambda done: render_improved(done, _WIDTH)),
    ),
)
register(
    Exported,
    View(
        lambda done: " ".join([f"{done.label} as {done.format}.", *done.notes]),
        lambda done: ({"path": str(path), "format": done.format, "lost": done.lost} for path in done.paths),
    ),
)
register(
    Merged,
    View(
        lambda merged: f"{merged.path.name}, {merged.difference.summary()}",
        _merged_descriptors,
        columns=("class", "variant", "descriptor", "change"),
    ),
)
