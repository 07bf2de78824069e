"""Text as the widgets draw it. Everything from a user, a file or an LLM passes through `plain`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from textual.content import Content

from descriptor_store.common.text import listing, printable

if TYPE_CHECKING:
    from audits.improve.effects import Flips
    from audits.statistics.rows import Row

GOOD, BAD, WARN = "$text-success", "$text-error", "$text-warning"
MUTED, FAINT = "$foreground 65%", "$foreground 22%"
ACCENT, HEADING = "$text-primary", "bold $text-primary"
VERDICT_TONES = {"improved": GOOD, "unchanged": ACCENT, "harmed": BAD, "inconclusive": WARN}
BLANK = Content("")
CHANGE_WIDTH = 5


def plain(text: str, style: str = "") -> Content:
    """Never markup, and never an escape code."""
    return Content.styled(printable(text), style) if style else Content(printable(text))


def paragraph(text: str, style: str = "") -> Content:
    return Content("\n").join(plain(line, style) for line in text.split("\n"))


def cell(text: str | Content, width: int, style: str = "") -> Content:
    """A figure at the right of a column, with a space before it."""
    content = plain(text, style) if isinstance(text, str) else text
    return content.pad_left(max(1, width + 1 - content.cell_length))


def fit(content: Content, width: int) -> Content:
    return content.truncate(max(width, 1), ellipsis=True, pad=True)


def line(width: int, name: Content, *cells: Content) -> Content:
    """One line: the name takes the room that the cells leave."""
    return Content.assemble(fit(name, width - sum(own.cell_length for own in cells)), *cells)


def lines(width: int, text: Content, *cells: Content, lead: str | Content = "") -> list[Content]:
    """Like `line`, but the text wraps, and hangs from `lead`."""
    lead = Content(lead) if isinstance(lead, str) else lead
    room = max(4, width - lead.cell_length - sum(own.cell_length for own in cells))
    first, *rest = [text] if text.cell_length <= room else text.wrap(room)
    hanging = [part.pad_left(lead.cell_length) for part in rest]
    return [Content.assemble(lead, fit(first.rstrip(), room), *cells), *hanging]


def bar(share: float | None, width: int, style: str = ACCENT) -> Content:
    """With a space before it. Nothing, where there is no room."""
    if width < 3:
        return BLANK
    filled = max(0, min(width, round(width * (share or 0))))
    return Content.assemble(" ", ("━" * filled, style), ("─" * (width - filled), FAINT))


def tone(change: float) -> str:
    return GOOD if change > 0 else BAD if change < 0 else MUTED


def signed(count: int) -> Content:
    return plain(f"{count:+,}" if count else "0", tone(count))


def rate(share: float | None) -> Content:
    from audits.reports.audit import sentences

    return cell(sentences.percent(share), 4)


def change(row: "Row | None") -> Content:
    """In points, with the audit's mark where it is more than chance."""
    from audits.reports.audit import sentences

    if row is None or not row.change:
        return cell("·", CHANGE_WIDTH, MUTED)
    figure = sentences.MARKS[row.finding] + sentences.points(row.change, int(abs(row.change) < 0.0095))
    return cell(figure, CHANGE_WIDTH, f"{'bold ' if row.finding else ''}{tone(row.change)}")


def movers(counts: Mapping[str, int], most: int) -> str:
    """Losses first, then the largest gains."""
    ranked = sorted(counts.items(), key=lambda item: (item[1] > 0, -abs(item[1])))
    return listing([f"{name} {count:+,}" for name, count in ranked], most)


def effect(trial: "Flips", most: int = 4) -> Content:
    if not (trial.fixed.total() or trial.broken.total()):
        return plain("No dev image changes.", MUTED)
    parts = [
        plain(f"fixes {trial.fixed.total():,}", GOOD if trial.fixed.total() else MUTED),
        plain(f"breaks {trial.broken.total():,}", BAD if trial.broken.total() else MUTED),
    ]
    losers = {name: count for name, count in trial.classes.items() if count < 0}
    moved = [movers(trial.groups, most)] if trial.groups else []
    moved += [f"class {movers(losers, 2)}"] if losers else []
    return Content(", ").join(parts) + plain(f": {'; '.join(moved)}" if moved else "", MUTED)
