"""The one verdict that screen, report and exit code share, with its reasons in plain words."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from audits.statistics.comparison import Comparison
from audits.statistics.grouping import NO_GROUP
from audits.statistics.paired import ALPHA, images_to_bound, images_to_confirm
from audits.statistics.rows import LARGE_LOSS, Row
from descriptor_store.common.text import counted, listing

Word = Literal["improved", "unchanged", "harmed", "inconclusive"]

MOST_SKIPPED = 0.05
_INDEPENDENT_PACKS = 5
_NAMED_ROWS = 5
_SETTLED_MARGIN = 0.02
_HEADLINES = {
    "unchanged": "The edit changed no prediction.",
    "harmed": "Part of the data lost more than chance explains.",
    "inconclusive": "This data cannot say whether the edit helped.",
}


@dataclass(frozen=True)
class Edit:
    """What the verdict needs to know beyond the counts."""

    # The classes that the two packs score differently.
    edited: frozenset[str]
    predictions_changed: int
    # The number of images of each class that only one of the packs has.
    removed: dict[str, int] = field(default_factory=dict)
    added: dict[str, int] = field(default_factory=dict)
    # How many other packs were audited on these images first.
    earlier_packs: int = 0
    # Whether the edit removed any class, with images or without.
    drops_classes: bool = False


@dataclass(frozen=True)
class Verdict:
    """A word with its reasons. `obstacles` say why the data cannot show a change."""

    word: Word
    headline: str
    reasons: list[str]
    obstacles: list[str]
    more_images: int | None = None

    def withheld(self, reason: str) -> "Verdict":
        """The verdict, but `inconclusive` for this reason if it was `improved`."""
        if self.word != "improved":
            return self
        return replace(self, word="inconclusive", headline=_HEADLINES["inconclusive"], reasons=[reason])


def decide(rows: Comparison, edit: Edit) -> Verdict:
    """The first verdict that applies. docs/audit.md lists them."""
    obstacles = [*doubts(rows, rows.found("may have lost")), *blind_spots(rows, edit)]

    def verdict(word: Word, reasons: list[str], more_images: int | None = None) -> Verdict:
        return Verdict(word, _HEADLINES[word], reasons, obstacles, more_images)

    if lost := rows.found("lost"):
        winners = [row.title for row in rows.named_groups if row.finding == "gained"]
        despite = [f"{counted(len(winners), 'group')} gained: {listing(winners)}."] if winners else []
        return verdict("harmed", [*harms(rows, lost), *despite])
    if obstacles:
        return verdict("inconclusive", obstacles)
    if not edit.predictions_changed:
        return verdict("unchanged", ["No image's prediction differs."])
    if not (gains := confirmed_gains(rows, edit.earlier_packs)):
        return verdict("inconclusive", *_unsettled(rows, edit))
    reasons = [
        *_say(rows, gains, "gained", _rose_or_fell),
        "No group, class or cell lost by more than chance.",
    ]
    improved = Verdict("improved", _gain_headline(rows, gains), reasons, [])
    return improved.withheld(incomparable(edit)) if edit.added else improved


def incomparable(edit: Edit) -> str:
    """Why an edit that adds a class with images shows no gain."""
    return (
        f"Only the new pack has {_quoted(edit.added)}, so {counted(sum(edit.added.values()), 'image')} "
        "cannot be compared. Audit the new class and the other edits one at a time."
    )


def confirmed_gains(rows: Comparison, earlier_packs: int) -> list[Row]:
    """The groups that trailed and gained; or else the whole, if it gained and no worst group clearly fell."""
    trailing = [row for row in _trailing(rows) if has_gained(row, earlier_packs)]
    if trailing or fallen_worst(rows):
        return trailing
    return [rows.overall] if has_gained(rows.overall, earlier_packs) else []


def fallen_worst(rows: Comparison) -> list[Row]:
    """The group that is now worst, of each grouping whose worst accuracy fell by more than its noise."""
    fallen = {(gap.by, gap.after.worst_group) for gap in rows.gaps if gap.worst_change_interval[1] < 0}
    return [row for row in rows.named_groups if (row.by, row.name) in fallen]


def has_gained(row: Row, earlier_packs: int) -> bool:
    """Whether a gain is more than the luck of the best of the packs that were tried."""
    return row.finding == "gained" and row.p_holm * _tries(earlier_packs) < ALPHA


def _tries(earlier_packs: int) -> int:
    """The independent tries that so many packs amount to. Edits that build on the best so far try more."""
    packs = earlier_packs + 1
    return max(packs, packs**2 // _INDEPENDENT_PACKS)


def harms(rows: Comparison, lost: Sequence[Row]) -> list[str]:
    return _say(rows, lost, "were harmed", lambda row: f"was harmed: it {_rose_or_fell(row)}")


def doubts(rows: Comparison, doubtful: Sequence[Row]) -> list[str]:
    return _say(rows, doubtful, "may have lost", lambda row: f"may have lost: it {_movement(row)}")


def blind_spots(rows: Comparison, edit: Edit) -> list[str]:
    """Why this data could not show a harm, if it could not."""
    found = _say(
        rows,
        thinned(rows),
        "had too many images skipped",
        lambda row: f"had {row.skipped:,} of {row.n + row.skipped:,} images skipped, over {MOST_SKIPPED:.0%}",
    )
    if edit.removed:
        images = counted(sum(edit.removed.values()), "image")
        found.append(f"The edit removed {_quoted(edit.removed)}, so {images} can no longer be right.")
    elif edit.added and edit.drops_classes:
        found.append(
            f"The edit removed classes and added {_quoted(edit.added)}, whose images the old pack cannot be "
            "judged on. If that is a rename, make it in both packs, or in the store."
        )
    seen = {row.title for row in rows.classes if row.n}
    if not seen:
        return [*found, "No image is left whose label both packs have."]
    if edit.edited and not edit.edited & seen:
        found.append(f"No edited class has images that both packs can be judged on: {_quoted(edit.edited)}.")
    if edit.edited and len(seen) == 1:
        found.append(
            f"Every image is labelled {_quoted(seen)}, so nothing shows what the edit takes from others."
        )
    return found


def thinned(rows: Comparison) -> list[Row]:
    """The groups and classes of which too many images were skipped."""
    return [r for r in (*rows.groups, *rows.classes) if r.skipped > MOST_SKIPPED * (r.n + r.skipped)]


def cautions(rows: Comparison) -> list[str]:
    """Where a large loss is still possible: not significant is not safe."""
    found = []
    for of_kind, kind, kinds in ((rows.groups, "group", "groups"), (rows.classes, "class", "classes")):
        bounds = [
            (r.change_interval[0], r.title) for r in of_kind if r.change_interval and r.finding != "lost"
        ]
        if open_ended := [title for low, title in sorted(bounds) if low < -LARGE_LOSS]:
            found.append(
                f"A loss of over {100 * LARGE_LOSS:.0f} points cannot be ruled out for "
                f"{counted(len(open_ended), kind, kinds)}: {listing(open_ended, 8)}."
            )
    return found


def subject(row: Row, rows: Comparison) -> str:
    """A row in words, such as `the class 'dance' in the group 'Spain'`."""
    group = f"the group {row.group!r}" if row.group is not None else f"the row {NO_GROUP}"
    if len({other.by for other in rows.groups}) > 1:
        group += f" of {row.by}"
    if row.label is None:
        return group if row.by else "the data as a whole"
    return f"the class {row.label!r}" + (f" in {group}" if row.by else "")


def _trailing(rows: Comparison) -> list[Row]:
    overall = rows.overall
    return [
        row for row in rows.named_groups if row.correct_before * overall.n < overall.correct_before * row.n
    ]


def _gain_headline(rows: Comparison, gains: list[Row]) -> str:
    if gains[0] is not rows.overall:
        headline = "A group that trailed gained, and no harm shows."
    elif rows.named_groups:
        headline = "The whole gained, though no group that trailed clearly did, and no harm shows."
    else:
        headline = "The whole gained, and no harm shows."
    widened = [
        f"by {gap.by} widened from {before} to {after} points"
        for gap in rows.gaps
        if (before := round(100 * gap.before.gap)) < (after := round(100 * gap.after.gap))
    ]
    return f"{headline} The gap {listing(widened, 2)}." if widened else headline


def _movement(row: Row, *more: str) -> str:
    figures = ", ".join([f"{100 * (row.change or 0):+.1f} points", *more])
    verb = "rose" if row.fixed > row.broken else "fell"
    return f"{verb} from {row.correct_before:,} to {row.correct_after:,} of {row.n:,} right ({figures})"


def _rose_or_fell(row: Row) -> str:
    return _movement(row, "p < 0.001" if row.p_holm < 0.001 else f"p = {row.p_holm:.3f}")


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


def _quoted(names: Collection[str]) -> str:
    return listing([*map(repr, sorted(names))])


def _unsettled(rows: Comparison, edit: Edit) -> tuple[list[str], int | None]:
    """Why no gain is confirmed, and how many more images would settle it, if any number would."""
    overall, tries = rows.overall, _tries(edit.earlier_packs)
    lead = f"{counted(edit.predictions_changed, 'prediction')} changed, but "
    if confirmed_gains(rows, earlier_packs=0):
        lead += (
            f"the gain may be luck: {counted(edit.earlier_packs, 'other pack was', 'other packs were')} "
            "audited on these images before this one."
        )
    elif overall.finding == "gained":
        return [f"The whole {_rose_or_fell(overall)}, but the worst group fell by more than its noise."], None
    elif rows.named_groups:
        lead += "neither the whole nor a group that trailed gained by more than chance."
    else:
        lead += "accuracy did not rise by more than chance."
    candidates = [
        (overall, 1),
        *((row, sum(group.n > 0 for group in rows.groups)) for row in _trailing(rows)),
    ]
    hopeful = [
        (images_to_confirm(row.fixed, row.broken, row.n, tests * tries), row)
        for row, tests in candidates
        if row.fixed > row.broken
    ]
    if hopeful:
        needed, row = min(hopeful, key=lambda pair: pair[0] - pair[1].n)
        purpose = f"would confirm the gain seen in {subject(row, rows)}, if it is real"
    else:
        row = overall
        needed = images_to_bound(row.fixed, row.broken, row.n, _SETTLED_MARGIN)
        purpose = f"would pin the overall change to ±{100 * _SETTLED_MARGIN:.0f} points"
    if row.clusters:  # The evidence grows with the clusters, at worst.
        needed = needed * row.n // row.clusters
        purpose = f"from new clusters {purpose}"
    if not hopeful and needed <= row.n:
        return [lead, f"The overall change is known to ±{100 * _SETTLED_MARGIN:.0f} points already."], 0
    more = int(float(f"{max(needed - row.n, row.n / 4, 2):.2g}"))
    return [lead, f"Roughly {more:,} more images {purpose}."], more
