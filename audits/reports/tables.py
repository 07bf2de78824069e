"""Borderless tables for a terminal, whose cells stay text."""

from collections.abc import Iterable

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from descriptor_store.common.text import printable


def plain_table(title: str, numbers: Iterable[str], texts: Iterable[str] = ()) -> Table:
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    table.add_column(Text(printable(title), "bold not dim"), overflow="fold")
    for header in numbers:
        table.add_column(header, justify="right", no_wrap=True)
    for header in texts:
        table.add_column(header, overflow="fold", max_width=32)
    return table


def folding(text: str) -> Text:
    return Text(printable(text), overflow="fold")


def indented(text: str) -> RenderableType:
    return Padding(folding(text), (0, 0, 0, 2))
