"""The sentences and number formats that every report shares."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

from audits.compare.controls import PLAIN_PROMPT
from audits.compare.findings import Audit
from audits.statistics.gaps import Gap
from audits.statistics.rows import Finding, Interval, Row
from descriptor_store.audit_summaries import audit_line
from descriptor_store.common.local_paths import portable_model, portable_source
from descriptor_store.common.text import counted, listing
from descriptor_store.origins import describe
from descriptor_store.pack import Pack

MARKS = {"gained": "▲", "lost": "▼", "may have lost": "▽", None: ""}
LEGEND = (
    "▲ gained and ▼ lost by more than chance; ▽ may have lost. "
    "Changes are in percentage points, with 95% intervals."
)


_MOST_GROUPS, _MOST_CLASSES, _MOST_CELLS = 30, 14, 8


@dataclass(frozen=True)
class Section:
    """A chart. `rest` sums up the rows that it has no room for, and `lines` go under it."""

    title: str
    rows: list[Row]
    rest: str
    lines: list[str]


def sections(audit: Audit, everything: bool = False) -> list[Section]:
    def section(title: str, rows: list[Row], most: int, lines: list[str]) -> Section:
        return Section(title, *notable(rows, None if everything else most), lines)

    groups = groups_by_column(audit).items()
    found = [
        section("Overall", [audit.overall], 1, overall_lines(audit)),
        *(
            section(f"By {by}", rows, _MOST_GROUPS, balance_lines(rows) + gap_lines(audit, by))
            for by, rows in groups
        ),
        section("By class", by_change(audit.classes), _MOST_CLASSES, cost_lines(audit)),
        section("By class and group", audit.cells if everything else telling_cells(audit), _MOST_CELLS, []),
    ]
    return [section for section in found if section.rows]


def beside_the_verdict(audit: Audit) -> list[str]:
    """The verdict's reasons, then what it does not cover and what the gate lets pass."""
    lines = list(audit.reasons)
    if names := audit.classes_without_images:
        lines.append(f"No harm can show in {_classes(names, 'without images')}.")
    if names := audit.removed_classes:
        lines.append(f"The edit removed {_classes(names)}.")
    if audit.gate:
        limits = [f"{name.replace('_', ' ')} {100 * share:g}%" for name, share in audit.limits.items()]
        lines.append(f"{audit.gate} Its limits: {listing(limits)}." if limits else str(audit.gate))
    elif audit.allowances:
        lines.append(f"The gate allows a loss of {listing([*map(str, audit.allowances)], 20)}.")
    if audit.verdict != "harmed" and any(other["verdict"] == "harmed" for other in audit.other_audits):
        lines.append("Another audit of this version, or of its content, found harm; it is listed below.")
    return lines


def _classes(names: list[str], kind: str = "") -> str:
    return (
        f"{counted(len(names), 'class', 'classes')} {kind}".strip() + f": {listing([*map(repr, names)], 10)}"
    )


def origin_lines(pack: Pack) -> list[str]:
    """Where a pack's text came from, the commonest source first."""
    origins = (d.origin for row in pack.rows() for d in row.variant.descriptors)
    sources = Counter(
        describe(origin and replace(origin, source=origin.source and portable_source(origin.source)))
        for origin in origins
    )
    return [f"{counted(count, 'descriptor')}: {source}" for source, count in sources.most_common()]


def remarks(audit: Audit, most_skipped: int | None) -> list[tuple[str, list[str]]]:
    """The titled paragraphs that follow the charts."""
    found = [
        ("Is it the meaning?", [*baseline_lines(audit), *control_lines(audit)]),
        (f"Skipped {counted(len(audit.skipped), 'image')}", skipped_lines(audit, most_skipped)),
        ("Other audits of this version", [*map(audit_line, audit.other_audits)]),
        ("Keep in mind", reservations(audit)),
    ]
    return [(title, lines) for title, lines in found if lines]


def reservations(audit: Audit) -> list[str]:
    unaudited = [
        f"No image is left to audit for {counted(len(names), one, many)}: {listing(names, 10)}."
        for names, one, many in (
            (audit.unaudited_groups, "group", "groups"),
            (audit.unaudited_classes, "class", "classes"),
        )
        if names
    ]
    return [*audit.cautions, *unaudited, *audit.notes, *accounting_lines(audit)]


def skipped_lines(audit: Audit, most: int | None) -> list[str]:
    lines = [f"{shown_path(item['path'])}: {item['reason']}" for item in audit.skipped[:most]]
    rest = len(audit.skipped) - len(lines)
    return lines + ([f"{rest:,} more, which --all and --json list."] if rest else [])


def shown_path(path: str) -> str:
    """A path as its manifest has it, but an absolute one without the folders that name the machine."""
    is_absolute = PureWindowsPath(path).anchor
    return "/".join(["...", *PureWindowsPath(path).parts[1:][-2:]]) if is_absolute else path


def percent(rate: float | None, digits: int = 0) -> str:
    """Never rounds a rate with misses up to 100%, or one with hits down to 0%."""
    if rate is None:
        return "n/a"
    step = 0.01 / 10**digits
    return f"{min(max(rate, step), 1 - step) if 0 < rate < 1 else rate:.{digits}%}"


def points(change: float | None, digits: int = 0) -> str:
    if change is None:
        return "n/a"
    return f"{100 * change:+.{digits}f}" if change else "0"


def span(interval: Interval | None, digits: int = 0) -> str:
    return f"{points(interval[0], digits)} to {points(interval[1], digits)}" if interval else ""


def heading(audit: Audit) -> str:
    return f"{audit.before.name} → {audit.after.name}"


def setting(audit: Audit) -> str:
    precision = "" if audit.precision == "fp32" else f" in {audit.precision}"
    model = " → ".join(portable_model(model.name) for model in (audit.model_before, audit.model) if model)
    filters = f" ({'; '.join(audit.filters)})" if audit.filters else ""
    return f"{counted(audit.overall.n, 'image')} of {audit.data.name}{filters}, model {model}{precision}"


def groups_by_column(audit: Audit) -> dict[str, list[Row]]:
    """Each grouping's rows, the worst served before the edit first. Binned columns keep their order."""
    found: dict[str, list[Row]] = {}
    for row in audit.groups:
        found.setdefault(row.by or "", []).append(row)
    for by, rows in found.items():
        if by not in audit.images.collection.data.orders:
            rows.sort(key=lambda row: (row.name is None, row.accuracy_before or 0))
    return found


def notable(rows: Sequence[Row], most: int | None) -> tuple[list[Row], str]:
    """At most `most` rows, in their order: losses first get a place, then gains. And a word on the rest."""
    if most is None or len(rows) <= most:
        return list(rows), ""
    priority: dict[Finding | None, int] = {"lost": 0, "may have lost": 1, "gained": 2, None: 3}
    ranked = sorted(rows, key=lambda row: (priority[row.finding], row.p, -abs(row.change or 0)))
    shown = {id(row) for row in ranked[:most]}
    findings = Counter(row.finding for row in ranked[most:])
    parts = [
        f"{findings[finding]:,} {finding or 'with no clear change'}"
        for finding in priority
        if findings[finding]
    ]
    return [row for row in rows if id(row) in shown], f"{len(rows) - most:,} more: {listing(parts)}."


def by_change(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.change or 0)


def telling_cells(audit: Audit) -> list[Row]:
    """The cells with a finding that are not simply a whole class or a whole group."""
    wholes = {(row.label, row.by, row.group): row.n for row in (*audit.classes, *audit.groups)}
    return by_change(
        [
            cell
            for cell in audit.cells
            if cell.finding
            and cell.n not in (wholes[cell.label, None, None], wholes[None, cell.by, cell.group])
        ]
    )


def overall_lines(audit: Audit) -> list[str]:
    row = audit.overall
    if not row.n:
        return []
    return [
        f"{row.fixed:,} fixed, {row.broken:,} broken. Class-balanced accuracy: "
        f"{percent(row.balanced_before, 1)} → {percent(row.balanced_after, 1)}."
    ]


def gap_lines(audit: Audit, by: str) -> list[str]:
    lines = [line for gap in audit.gaps if gap.by == by for line in _gap(gap)]
    named = [row for row in audit.groups if row.by == by and row.n and row.name is not None]
    if len(named) > 1 and named[0].balanced_after is None:
        lines.append(
            "No class appears in every group, so the groups' figures also reflect their mix of classes."
        )
    return lines


def balance_lines(rows: Sequence[Row]) -> list[str]:
    """Class-balanced accuracy, where it says anything that the raw figure does not."""
    rows = [row for row in rows if row.balanced_after is not None]
    if all((r.balanced_before, r.balanced_after) == (r.accuracy_before, r.accuracy_after) for r in rows):
        return []
    figures = [f"{row.title} {percent(row.balanced_before)} → {percent(row.balanced_after)}" for row in rows]
    return [f"Class-balanced, on the classes that all groups have: {listing(figures, _MOST_GROUPS)}."]


def _gap(gap: Gap) -> list[str]:
    before, after = gap.before, gap.after
    return [
        f"Worst group: {before.worst_group} at {percent(before.worst)} → {after.worst_group} at "
        f"{percent(after.worst)} ({points(gap.worst_change)}, interval {span(gap.worst_change_interval)}).",
        f"Gap from best to worst: {100 * before.gap:.0f} → {100 * after.gap:.0f} points "
        f"({points(gap.gap_change)}, interval {span(gap.gap_change_interval)}). Noise floor: equal groups of "
        f"these sizes would show {100 * before.noise_floor:.0f} → {100 * after.noise_floor:.0f} by chance.",
    ]


def cost_lines(audit: Audit, most: int = 3) -> list[str]:
    """Who paid: the edited classes that take more wrong images than before, and where broken images went."""
    greedy = [cls for cls in audit.edited_classes if cls.false_positives_after > cls.false_positives_before]
    greedy.sort(key=lambda cls: cls.false_positives_before - cls.false_positives_after)
    counts = [
        f"{cls.name!r} {cls.false_positives_before:,} → {cls.false_positives_after:,}" for cls in greedy
    ]
    lines = [f"False positives into edited classes rose: {listing(counts, most)}."] if counts else []
    for row in losing_classes(audit)[:_MOST_CLASSES]:
        if names := takers(audit, row, most):
            lines.append(
                f"The {counted(row.broken, 'broken image')} of {row.name!r} went to {names}. "
                f"Its precision: {precision_change(row)}."
            )
    return lines


def losing_classes(audit: Audit) -> list[Row]:
    return [row for row in by_change(audit.classes) if row.finding in ("lost", "may have lost")]


def precision_change(row: Row) -> str:
    return f"{percent(row.precision_before)} → {percent(row.precision_after)}"


def takers(audit: Audit, row: Row, most: int = 5) -> str:
    """The variants that took a class's broken images."""
    flows = [flow for flow in audit.flows if flow.label == row.name]
    return listing([f"{flow.variant or flow.taken_by!r} ({flow.n:,})" for flow in flows], most)


def baseline_lines(audit: Audit) -> list[str]:
    """How the pack fares against the prompt that most people start from."""
    if (plain := audit.baseline) is None:
        return []
    sample = f" on a sample of {plain.n:,} images" if plain.n < audit.overall.n else ""
    if plain.lead_interval and plain.lead_interval[0] > 0:
        outcome = "The pack beats it by more than chance"
    else:
        outcome = "The pack does not clearly beat it" if plain.lead > 0 else "The pack does not beat it"
    return [
        f'"{PLAIN_PROMPT}" alone gets {percent(plain.accuracy, 1)}{sample}. '
        f"{outcome} ({points(plain.lead, 1)} points, interval {span(plain.lead_interval, 1)})."
    ]


def control_lines(audit: Audit) -> list[str]:
    controls, overall = audit.controls, audit.overall
    if not controls:
        return []

    def spread(values: list[float], show: Callable[[float], str]) -> str:
        return " to ".join(dict.fromkeys([show(min(values)), show(max(values))]))

    line = (
        f"With random strings in place of the added text ({counted(len(controls), 'control')}), accuracy is "
        f"{spread([c.accuracy for c in controls], lambda rate: percent(rate, 1))}, against "
        f"{percent(overall.accuracy_before, 1)} before and {percent(overall.accuracy_after, 1)} after"
    )
    if worst := [control.worst for control in controls if control.worst is not None]:
        line += f"; the worst group reaches {spread(worst, percent)}"
    if all(control.lead_interval and control.lead_interval[0] > 0 for control in controls):
        return [f"{line}.", "The real text beats every control by more than chance."]
    return [
        f"{line}.",
        "The real text does not clearly beat every control: its meaning may not be what counts.",
    ]


def accounting_lines(audit: Audit) -> list[str]:
    """Every image that is not in the figures, and why."""
    totals = audit.totals
    lines = [
        f"Only the pack {label.only_in} the edit has the class {label.name!r}, which gets "
        f"{label.correct:,} of its {counted(label.n, 'image')} right. They count for neither pack."
        for label in audit.one_sided[:10]
    ]
    if thinned := [f"{row.title} {row.skipped:,}" for row in audit.groups or audit.classes if row.skipped]:
        lines.append(f"Skipped, by {'group' if audit.groups else 'class'}: {listing(thinned, 20)}.")
    parts = {
        "skipped": totals.skipped,
        "left out as dev": totals.left_out,
        "with a one-pack label": totals.apart,
        "left out as repeats": totals.repeats,
    }
    if any(parts.values()):
        rest = " + ".join(f"{count:,} {what}" for what, count in parts.items() if count)
        lines.append(f"{totals.listed:,} listed = {totals.audited:,} audited + {rest}.")
    return lines
