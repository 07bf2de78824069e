"""Text as the widgets draw it. Everything from a user, a file or an LLM passes through `plain`."""

from textual.content import Content

from descriptor_store.common.text import printable

GOOD, BAD, WARN = "$text-success", "$text-error", "$text-warning"
MUTED, FAINT = "$foreground 65%", "$foreground 22%"
ACCENT, HEADING = "$text-primary", "bold $text-primary"
BLANK = Content("")


def plain(text: str, style: str = "") -> Content:
    """The text as it stands: never markup, and never an escape code."""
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
    return Content.assemble(fit(name, width - sum(figure.cell_length for figure in cells)), *cells)


def lines(width: int, text: Content, *cells: Content, lead: str | Content = "") -> list[Content]:
    """Like `line`, but the text wraps, and hangs from `lead`."""
    lead = Content(lead) if isinstance(lead, str) else lead
    room = max(4, width - lead.cell_length - sum(figure.cell_length for figure in cells))
    first, *rest = [text] if text.cell_length <= room else text.wrap(room)
    hanging = [part.pad_left(lead.cell_length) for part in rest]
    return [Content.assemble(lead, fit(first.rstrip(), room), *cells), *hanging]


def bar(share: float | None, width: int, style: str = ACCENT) -> Content:
    """A bar with a space before it, or nothing where there is no room."""
    if width < 3:
        return BLANK
    filled = max(0, min(width, round(width * (share or 0))))
    return Content.assemble(" ", ("━" * filled, style), ("─" * (width - filled), FAINT))
