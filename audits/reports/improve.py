"""Worth and weak cells, as text for a terminal and as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from audits.improve.suggest import WeakCell
from audits.improve.worth import Appraisal, Worth
from audits.reports.audit import sentences
from audits.reports.audit.terminal import paragraphs
from audits.reports.tables import folding, indented, plain_table
from audits.statistics.rows import Row
from descriptor_store.common.text import counted, listing

_MOST_FLOWS, _MOST_WORTHS, _MOST_TAKERS = 10, 10, 6
_WORTH_LEGEND = (
    "Worth is dev images: right with it, less right without it. `own` is for its class, "
    "`others` for the rest, and a negative number is harm that it does."
)


def render_worth(result: Appraisal, *, everything: bool = False) -> RenderableType:
    overall, only = result.figures.overall, result.only
    right = f"{overall.correct_after:,} of {counted(overall.n, 'dev image')} are right"
    parts: list[RenderableType] = [Text(f"{right} ({sentences.percent(overall.accuracy_after, 1)}).", "bold")]
    parts += _section("Who takes whose images", _flows(result), None if everything else _MOST_FLOWS)
    worths = result.worths
    if only is not None:
        foreign = sorted((w for w in worths if w.label != only), key=lambda w: w.classes[only])
        parts += _worths(f"Other classes' part in {only!r}", foreign, everything, only)
        parts += _worths(f"The descriptors of {only!r}", [w for w in worths if w.label == only], True)
    elif everything:
        parts += _worths("Every descriptor and variant", worths, True)
    else:
        by_net = sorted(worths, key=lambda w: w.net)
        costly = [w for w in sorted(worths, key=lambda w: w.others) if w.others < 0 <= w.net]
        parts += _worths("Harmful", [w for w in by_net if w.net < 0], False)
        parts += _worths("Useful at other classes' cost", costly, False)
        parts += _worths("Most useful", [w for w in reversed(by_net) if w.net > 0], False)
        idle = sum(not (w.own or w.classes or w.groups) for w in worths)
        parts += [
            "",
            Text(f"{idle:,} of {len(worths):,} change no count. --class CLASS shows one class in full."),
        ]
    return Group(*parts, "", Text(_WORTH_LEGEND, "dim"))


def worth_document(result: Appraisal) -> dict[str, Any]:
    def counts(row: Row) -> dict[str, Any]:
        return {"name": row.name, "n": row.n, "correct": row.correct_after}

    figures = result.figures
    return {
        "class": result.only,
        "overall": counts(figures.overall),
        "groups": [{"by": row.by, **counts(row)} for row in figures.groups],
        "classes": [*map(counts, figures.classes)],
        "mistakes": [
            {"class": m.label, "taken_by": m.taken_by, "variant": m.variant, "n": len(m.rows)}
            for m in result.mistakes
        ],
        "worth": [
            {"class": w.label, "variant": w.variant, "descriptor": w.descriptor, "own": w.own}
            | {"others": w.others, "net": w.net, "classes": dict(w.classes), "groups": dict(w.groups)}
            for w in result.worths
        ],
        "notes": result.notes,
    }


def _flows(result: Appraisal) -> list[str]:
    takers: dict[str, Counter[str]] = {}
    for mistake in result.mistakes:
        name = f"{mistake.taken_by} > {mistake.variant}" if mistake.variant else mistake.taken_by
        plain = mistake.variant if mistake.taken_by in (mistake.variant or "") else name
        takers.setdefault(mistake.label, Counter())[plain or name] += len(mistake.rows)
    sizes = {row.name: row.n for row in result.figures.classes}
    ranked = sorted(takers.items(), key=lambda item: (item[0] != result.only, -item[1].total()))
    lines = [
        f"{label!r} loses {lost.total():,} of {sizes[label]:,} to "
        + listing(
            [f"{name!r} ({n:,})" for name, n in lost.most_common()],
            len(lost) if label == result.only else _MOST_TAKERS,
        )
        + "."
        for label, lost in ranked
    ]
    if result.only is not None and result.only not in sizes:
        lines.insert(0, f"{result.only!r} has no dev images.")
    return lines or ["No mistakes."]


def _worths(
    title: str, worths: Sequence[Worth], everything: bool, victim: str | None = None
) -> list[RenderableType]:
    def signed(number: int) -> Text:
        return Text(f"{number:+,}" if number else "0", "red" if number < 0 else "green" if number else "dim")

    def largest(counts: Counter[str]) -> Text:
        ranked = sorted(counts.items(), key=lambda item: (item[0] != victim, -abs(item[1])))
        return folding(listing([f"{name} {n:+,}" for name, n in ranked], 2))

    if not worths:
        return []
    shown = worths if everything else worths[:_MOST_WORTHS]
    has_groups = any(worth.groups for worth in shown)
    table = plain_table(title, ["own", "others"], ["which classes", *["groups"] * has_groups])
    for worth in shown:
        name = worth.variant or worth.label
        what = f"{name}: {worth.descriptor}" if worth.descriptor else f"{name} (whole variant)"
        details = [largest(worth.classes), *[largest(worth.groups)] * has_groups]
        table.add_row(indented(what), signed(worth.own), signed(worth.others), *details)
    return ["", table, *_rest(len(worths) - len(shown))]


def cell_line(cell: WeakCell) -> str:
    takers = [f"{rival.variant or rival.label!r} ({rival.taken:,})" for rival in cell.rivals]
    return f"{cell.title}: {cell.right:,} of {cell.n:,} right; taken by {listing(takers)}"


def _section(title: str, lines: list[str], most: int | None) -> list[RenderableType]:
    return ["", Text(title, "bold"), *paragraphs(lines[:most]), *_rest(len(lines) - len(lines[:most]))]


def _rest(count: int) -> list[RenderableType]:
    return paragraphs([f"{count:,} more; --all lists them."] if count else [], "dim")
