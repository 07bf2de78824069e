"""A tuning, as text for a terminal and as JSON."""

from dataclasses import asdict
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from audits.holdout.dev import Figures
from audits.improve.tuning import Tuning
from audits.reports.audit import sentences
from audits.reports.audit.terminal import paragraphs
from audits.reports.tables import indented, plain_table
from descriptor_store.common.text import counted, listing

_MOST_ROWS = 14


def render_tuning(tuning: Tuning) -> RenderableType:
    images = counted(tuning.fitted.overall.n, "dev image")
    if tuning.changed:
        headline = f"Tuned on {images}, with the setting {tuning.setting!r}."
    else:
        headline = f"No setting clearly beats the pack as it is on {images}, so its numbers are unchanged."
    parts: list[RenderableType] = [Text(headline, "bold"), "", trials_table(tuning)]
    if tuning.changed:
        parts += _tuned_rows(tuning.expected, tuning.fitted)
    return Group(*parts)


def trials_table(tuning: Tuning) -> Table:
    table = plain_table("Cross-validation", ["accuracy", "balanced"])
    for trial in tuning.trials:
        name = f"{trial.setting} (chosen)" if trial.setting == tuning.setting else trial.setting
        table.add_row(indented(name), *(sentences.percent(x, 1) for x in (trial.accuracy, trial.balanced)))
    return table


def _tuned_rows(expected: Figures, fitted: Figures) -> list[RenderableType]:
    table = plain_table("On dev", ["images", "untuned", "expected", "fitted"])
    after = {(row.label, row.by, row.name): row for row in (fitted.overall, *fitted.groups, *fitted.classes)}
    groups = sorted(expected.groups, key=lambda row: row.accuracy_before or 0)
    classes = sorted(expected.classes, key=lambda row: -abs(row.fixed - row.broken))
    for kind, rows in (("", [expected.overall]), ("groups", groups), ("classes", classes)):
        if kind and rows:
            table.add_row(Text(f"By {'group' if kind == 'groups' else 'class'}", "bold"))
        for row in rows[:_MOST_ROWS]:
            row_fitted = after[row.label, row.by, row.name]
            rates = (row.accuracy_before, row.accuracy_after, row_fitted.accuracy_after)
            table.add_row(indented(row.title), f"{row.n:,}", *map(sentences.percent, rates))
        if len(rows) > _MOST_ROWS:
            table.add_row(indented(f"{len(rows) - _MOST_ROWS:,} more; --json lists them"), style="dim")
    losers = [
        f"{row.name!r} ({row.correct_before:,} → {row.correct_after:,} of {row.n:,})"
        for row in expected.losers
    ]
    lines = [
        f"Expected to lose: {listing(losers)}." if losers else "No class with dev images is expected to lose."
    ]
    legend = (
        "`expected` is on images that each fold kept back. `fitted` is on those it learnt from, and flatters."
    )
    return ["", table, "", *paragraphs(lines), *paragraphs([legend], "dim")]


def tuning_document(tuning: Tuning) -> dict[str, Any]:
    def rows(figures: Figures) -> dict[str, Any]:
        groups, classes = ([row.to_json() for row in rows] for rows in (figures.groups, figures.classes))
        return {"overall": figures.overall.to_json(), "groups": groups, "classes": classes}

    return {
        "changed": tuning.changed,
        "setting": tuning.setting,
        "split": asdict(tuning.record.rule),
        "trials": [*map(asdict, tuning.trials)],
        "expected": rows(tuning.expected),
        "fitted": rows(tuning.fitted),
        "classes_without_dev_images": tuning.unseen,
        "unprotected": tuning.record.unprotected,
        "errors_left_by_protection": tuning.unfixed,
        "notes": tuning.notes,
    }
