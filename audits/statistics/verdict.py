"""The one verdict that screen, report and exit code share, with its reasons in plain words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from audits.statistics.comparison import Comparison
from audits.statistics.grouping import NO_GROUP
from audits.statistics.paired import images_to_bound, images_to_confirm
from audits.statistics.rows import Row
from descriptor_store.common.text import counted, listing

Word = Literal["improved", "unchanged", "harmed", "inconclusive"]

MOST_SKIPPED = 0.05
LARGE_LOSS = 0.05
_NAMED_ROWS = 5
_SETTLED_MARGIN = 0.02


@dataclass(frozen=True)
class Edit:
    """What the verdict needs to know beyond the counts."""

    # Classes that the two packs score differently, and those that they score alike.
    edited: frozenset[str]
    untouched: frozenset[str]
    predictions_changed: int
    # The number of images of each class that the edit removed.
    removed: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    """`obstacles` say why the data cannot show a change; `cautions`, what the verdict does not promise."""

    word: Word
    reasons: list[str]
    obstacles: list[str]
    cautions: list[str]
    more_images: int | None = None


def decide(rows: Comparison, edit: Edit) -> Verdict:
    obstacles = _obstacles(rows, edit)
    cautions = _cautions(rows) if edit.edited else []
    named_groups = [row for row in rows.groups if row.n and row.name is not None]
    trailing = (
        [row for row in named_groups if _trailed(row, rows.overall)] if named_groups else [rows.overall]
    )
    gains = _say(rows, [row for row in trailing if row.finding == "gained"], "gained", _rose_or_fell)

    if lost := [row for row in _every_row(rows) if row.finding == "lost"]:
        winners = [row.title for row in named_groups if row.finding == "gained"]
        despite = [f"{counted(len(winners), 'group')} gained: {listing(winners)}."] if winners else []
        return Verdict("harmed", _say(rows, lost, "were harmed", _harmed) + despite, obstacles, cautions)
    if obstacles:
        return Verdict("inconclusive", obstacles, obstacles, cautions)
    if not edit.predictions_changed:
        return Verdict("unchanged", ["No image's prediction differs."], [], cautions)
    if gains:
        return Verdict(
            "improved", [*gains, "No group, class or cell lost by more than chance."], [], cautions
        )
    reasons, more_images = _unsettled(rows, trailing, bool(named_groups), edit)
    return Verdict("inconclusive", reasons, [], cautions, more_images)


def without_repeats(verdict: Verdict, with_copies_tied: Verdict, repeats: int) -> Verdict:
    """An improvement must not rest on one file listed many times."""
    if with_copies_tied.word == "improved":
        return verdict
    reason = (
        f"The gain is clear only if {counted(repeats, 'repeat')} of the same files count as new evidence."
    )
    return Verdict("inconclusive", [reason], [reason], verdict.cautions)


def subject(row: Row, rows: Comparison) -> str:
    """A row in words, such as `the class 'dance' in the group 'Spain'`."""
    group = f"the group {row.group!r}" if row.group is not None else f"the row {NO_GROUP}"
    if len({other.by for other in rows.groups}) > 1:
        group += f" of {row.by}"
    if row.label is None:
        return group if row.by else "the data as a whole"
    return f"the class {row.label!r}" + (f" in {group}" if row.by else "")


def _every_row(rows: Comparison) -> list[Row]:
    return [*rows.classes, *rows.groups, *rows.cells, rows.overall]


def _trailed(row: Row, overall: Row) -> bool:
    return row.correct_before * overall.n < overall.correct_before * row.n


def _rose_or_fell(row: Row) -> str:
    p = "p < 0.001" if row.p_holm < 0.001 else f"p = {row.p_holm:.3f}"
    counts = f"from {row.correct_before:,} to {row.correct_after:,} of {row.n:,} right"
    verb = "rose" if row.fixed > row.broken else "fell"
    return f"{verb} {counts} ({100 * (row.change or 0):+.1f} points, {p})"


def _harmed(row: Row) -> str:
    return f"was harmed: it {_rose_or_fell(row)}"


def _say(rows: Comparison, chosen: Sequence[Row], summary: str, predicate: Callable[[Row], str]) -> list[str]:
    """A sentence for each of the clearest rows. A cell that is the whole of its class or group repeats it."""
    sizes = {(row.label, row.by, row.group): row.n + row.skipped for row in chosen}

    def repeats(row: Row) -> bool:
        wholes = ((row.label, None, None), (None, row.by, row.group)) if row.label and row.by else ()
        return any(sizes.get(whole) == row.n + row.skipped for whole in wholes)

    ranked = sorted((row for row in chosen if not repeats(row)), key=lambda row: row.p)
    said = [f"T{subject(row, rows)[1:]} {predicate(row)}." for row in ranked[:_NAMED_ROWS]]
    rest = len(ranked) - _NAMED_ROWS
    return said + ([f"{counted(rest, 'more row')} {summary}."] if rest > 0 else [])


def _obstacles(rows: Comparison, edit: Edit) -> list[str]:
    doubtful = [row for row in _every_row(rows) if row.finding == "may have lost"]
    found = _say(rows, doubtful, "may have lost", lambda row: f"may have lost: it {_rose_or_fell(row)}")
    thinned = [
        row for row in (*rows.groups, *rows.classes) if row.skipped > MOST_SKIPPED * (row.n + row.skipped)
    ]
    found += _say(
        rows,
        thinned,
        "had too many images skipped",
        lambda row: f"had {row.skipped:,} of {row.n + row.skipped:,} images skipped, over {MOST_SKIPPED:.0%}",
    )
    if edit.removed:
        images = counted(sum(edit.removed.values()), "image")
        found.append(f"The edit removed {_quoted(edit.removed)}, so {images} can no longer be right.")
    seen = {row.title for row in rows.classes if row.n}
    if not seen:
        return [*found, "No image is left whose label both packs have."]
    if not edit.edited:
        return found
    if not edit.edited & seen:
        found.append(f"No edited class has images that both packs can be judged on: {_quoted(edit.edited)}.")
    if len(seen) == 1:
        found.append(
            f"Every image is labelled {_quoted(seen)}, so nothing shows what the edit takes from others."
        )
    elif edit.untouched and not edit.untouched & seen:
        found.append(
            f"No class that the edit left alone has images ({_quoted(edit.untouched)}), "
            "so nothing shows what the edit takes from them."
        )
    return found


def _quoted(names: frozenset[str] | set[str] | dict[str, int]) -> str:
    return listing([*map(repr, sorted(names))])


def _cautions(rows: Comparison) -> list[str]:
    """Not significant is not safe."""
    cautions = []
    for own, kind, kinds in ((rows.groups, "group", "groups"), (rows.classes, "class", "classes")):
        bounds = [(r.change_interval[0], r.title) for r in own if r.change_interval and r.finding != "lost"]
        if open_ended := [title for low, title in sorted(bounds) if low < -LARGE_LOSS]:
            cautions.append(
                f"A loss of over {100 * LARGE_LOSS:.0f} points cannot be ruled out for "
                f"{counted(len(open_ended), kind, kinds)}: {listing(open_ended, 8)}."
            )
    return cautions


def _unsettled(rows: Comparison, trailing: list[Row], has_groups: bool, edit: Edit) -> tuple[list[str], int]:
    lead = f"{counted(edit.predictions_changed, 'prediction')} changed, but "
    if has_groups:
        lead += "no group that was below the overall accuracy gained by more than chance."
    else:
        lead += "accuracy did not rise by more than chance."
    tests = max(1, sum(row.n > 0 for row in rows.groups)) if has_groups else 1
    hopeful = [(images_to_confirm(r.fixed, r.broken, r.n, tests), r) for r in trailing if r.fixed > r.broken]
    if hopeful:
        needed, row = min(hopeful, key=lambda pair: pair[0] - pair[1].n)
        purpose = f"would confirm the gain seen in {subject(row, rows)}, if it is real"
    else:
        row = rows.overall
        needed = images_to_bound(row.fixed, row.broken, row.n, _SETTLED_MARGIN)
        purpose = f"would pin the overall change to ±{100 * _SETTLED_MARGIN:.0f} points"
    if row.clusters:  # The evidence grows with the clusters, at worst.
        needed = needed * row.n // row.clusters
        purpose = f"from new clusters {purpose}"
    if not hopeful and needed <= row.n:
        return [lead, f"The overall change is known to ±{100 * _SETTLED_MARGIN:.0f} points already."], 0
    more = int(float(f"{max(needed - row.n, row.n / 4, 2):.2g}"))
    return [lead, f"Roughly {more:,} more images {purpose}."], more
