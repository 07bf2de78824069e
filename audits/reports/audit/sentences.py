"""The sentences and number formats that every report shares."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import PureWindowsPath

from audits.compare.allowances import allowance_lines
from audits.compare.controls import PLAIN_PROMPT
from audits.compare.findings import Audit
from audits.statistics.rows import Interval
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
    else:
        lines += allowance_lines(audit.allowances)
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
