"""Rates, changes and flips, as the panes draw them. The audit's wording brings in NumPy, so it loads late."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from textual.content import Content

from descriptor_store.common.text import listing
from workbench.tui.kit.paint import ACCENT, BAD, GOOD, MUTED, WARN, cell, plain

if TYPE_CHECKING:
    from audits.improve.effects import Flips
    from audits.statistics.rows import Row

VERDICT_TONES = {"improved": GOOD, "unchanged": ACCENT, "harmed": BAD, "inconclusive": WARN}
CHANGE_WIDTH = 5


def tone(change: float) -> str:
    return GOOD if change > 0 else BAD if change < 0 else MUTED


def signed(count: int) -> Content:
    return plain(f"{count:+,}" if count else "0", tone(count))


def partial_mark(is_partial: bool) -> Content:
    """What follows a figure that counts only a part of dev."""
    return plain(" (partial)" if is_partial else "", WARN)


def rate(share: float | None) -> Content:
    from audits.reports.audit import sentences

    return cell(sentences.percent(share), 4)


def change(row: "Row | None") -> Content:
    """A row's change in points, with the audit's mark where it is more than chance."""
    from audits.reports.audit import sentences

    if row is None or not row.change:
        return cell("·", CHANGE_WIDTH, MUTED)
    digits = 1 if abs(row.change) < 0.0095 else 0
    figure = sentences.MARKS[row.finding] + sentences.points(row.change, digits)
    return cell(figure, CHANGE_WIDTH, f"{'bold ' if row.finding else ''}{tone(row.change)}")


def movers(counts: Mapping[str, int], most: int) -> str:
    """Names with their net change: losses first, then the largest gains."""
    ranked = sorted(counts.items(), key=lambda item: (item[1] > 0, -abs(item[1])))
    return listing([f"{name} {count:+,}" for name, count in ranked], most)


def effect(flips: "Flips", most: int = 4) -> Content:
    if not (flips.fixed.total() or flips.broken.total()):
        return plain("No dev image changes.", MUTED)
    parts = [
        plain(f"fixes {flips.fixed.total():,}", GOOD if flips.fixed.total() else MUTED),
        plain(f"breaks {flips.broken.total():,}", BAD if flips.broken.total() else MUTED),
    ]
    losers = {name: count for name, count in flips.classes.items() if count < 0}
    moved = [movers(flips.groups, most)] if flips.groups else []
    moved += [f"class {movers(losers, 2)}"] if losers else []
    return Content(", ").join(parts) + plain(f": {'; '.join(moved)}" if moved else "", MUTED)
