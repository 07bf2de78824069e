"""Explanations and searches as text for a terminal."""

from itertools import groupby

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from audits.predict.explain import Evidence, Explanation
from audits.predict.search import Search, Share
from audits.reports.audit.sentences import percent
from audits.reports.audit.terminal import bar, paragraphs
from audits.reports.explain import sentences as words
from audits.statistics.grouping import NO_GROUP
from descriptor_store.common.text import counted, printable

_SIDE_BY_SIDE = 110
_GAP = 4
_FIGURE = len("-0.000")
_MOST_PROMPTS = 8


def explanation_chart(explanation: Explanation, width: int) -> RenderableType:
    """A bar chart for each side. They stand next to each other if there is room."""
    sides = explanation.sides
    is_wide = width >= _SIDE_BY_SIDE and len(sides) > 1
    room = (width - _GAP) // 2 if is_wide else width
    longest = max(cell_len(printable(words.part_name(side, part))) for side in sides for part in side.parts)
    bars = max(4, min(30, room // 3))
    names = max(4, min(longest, room - bars - _FIGURE - 2))
    charts = [
        _side(explanation, side, role, colour, names, bars)
        for side, role, colour in zip(sides, ("Why", "Why not"), ("blue", "yellow"))
    ]
    body: list[RenderableType] = [part for chart in charts for part in (chart, "")]
    if is_wide:
        grid = Table.grid(padding=(0, _GAP))
        for _ in charts:
            grid.add_column(max_width=room)
        grid.add_row(*charts)
        body = [grid, ""]
    heading = Text(printable(words.outcome(explanation)), "bold")
    return Group(heading, "", *body, Text(words.scale_line(explanation), "dim"))


def _side(explanation: Explanation, side: Evidence, role: str, colour: str, names: int, bars: int) -> Group:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=names, overflow="fold")
    table.add_column(width=bars)
    table.add_column(justify="right")
    for part in side.ranked:
        name = Text(printable(words.part_name(side, part)))
        table.add_row(name, bar(explanation.fill(part.similarity), bars, colour), f"{part.similarity:.3f}")
    return Group(
        Text(f"{role} {printable(side.title)}", f"bold {colour}"), table, Text(words.arithmetic(side))
    )


def search_results(search: Search) -> RenderableType:
    prompts = search.prompts[:_MOST_PROMPTS]
    if more := len(search.prompts) - len(prompts):
        prompts.append(f"and {counted(more, 'more prompt')}; --json lists them")
    parts = [
        Text(printable(words.search_heading(search)), "bold"),
        *paragraphs(prompts, "dim"),
        "",
        _hits(search),
    ]
    for by, shares in groupby(search.shares, lambda share: share.by):
        parts += ["", _shares(by, list(shares), len(search.hits))]
    if lines := [*words.precision_lines(search), *search.notes]:
        parts += ["", *(Text(printable(line)) for line in lines)]
    return Group(*parts)


def _table(columns: dict[str, list[str]], left_aligned: tuple[str, ...]) -> Table:
    """A table of the columns that have anything in them."""
    shown = {header: cells for header, cells in columns.items() if any(cells)}
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    for header in shown:
        table.add_column(
            Text(printable(header)), overflow="fold", justify="left" if header in left_aligned else "right"
        )
    for cells in zip(*shown.values()):
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table


def _hits(search: Search) -> Table:
    hits = search.hits
    columns = {
        "#": [str(rank) for rank, _ in enumerate(hits, 1)],
        "score": [f"{hit.score:.4f}" for hit in hits],
        "image": [hit.path for hit in hits],
        "label": [f"{words.MATCH_MARKS[hit.is_match]} {hit.label or ''}".strip() for hit in hits],
        "variant": [hit.variant or "" for hit in hits],
    }
    return _table(columns, ("image", "label", "variant"))


def _shares(by: str, shares: list[Share], hits: int) -> Table:
    def of_all(counts: list[int]) -> list[str]:
        total = sum(counts)
        return [f"{count:,} {f'({percent(count / total)})':>6}" if total else "" for count in counts]

    shares.sort(key=lambda share: (share.name is None, -share.hits))
    columns = {
        f"By {by}": [share.name or NO_GROUP for share in shares],
        f"best {hits:,}": of_all([share.hits for share in shares]),
        f"bare name's {hits:,}": of_all([share.hits_by_name for share in shares]),
        "with the label": of_all([share.matches for share in shares]),
        "collection": of_all([share.n for share in shares]),
    }
    return _table(columns, (f"By {by}",))
