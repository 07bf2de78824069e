"""Tables as spreadsheets save them: any common separator, title rows, blank rows, workbooks."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, islice
from pathlib import Path
from typing import TypeVar

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import read_bytes, read_text
from descriptor_store.common.text import did_you_mean, fold, listing

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS, _TITLE_ROWS = 50, 5
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

T = TypeVar("T")
NumberedRows = Iterator[tuple[int, list[str]]]


class NoHeaderError(WorkbenchError):
    """No row has the required columns."""


@dataclass(frozen=True)
class Table:
    """Trimmed text cells, stored by column. `lines` gives each row's line in the file."""

    header: list[str]
    columns: list[list[str]]
    lines: Sequence[int]
    # The most cells in a row above the header.
    title_width: int = 0

    def find(self, *names: str) -> str | None:
        """The header of the first of these columns that the table has."""
        for name in names:
            found = [h for h in self.header if h == name] or [h for h in self.header if fold(h) == fold(name)]
            if len(found) > 1:
                raise WorkbenchError(f"{len(found)} columns are called {name!r}; rename all but one")
            if found:
                return found[0]
        return None

    def column(self, name: str) -> list[str]:
        found = self.find(name)
        if found is None:
            present = listing([repr(h) for h in self.header if h], 20)
            raise WorkbenchError(f"no column {name!r}{did_you_mean(name, self.header)}; there are {present}")
        return self.columns[self.header.index(found)]

    def optional_column(self, name: str) -> list[str]:
        return self.column(name) if self.find(name) else [""] * len(self.lines)

    def per_cell(self, name: str, convert: Callable[[str], T]) -> list[T]:
        """The result of `convert` for each cell of a column, worked out once for each distinct value."""
        cells = self.column(name)
        results = {}
        for value in dict.fromkeys(cells):
            try:
                results[value] = convert(value)
            except WorkbenchError as error:
                raise WorkbenchError(f"line {self.lines[cells.index(value)]}: {error}") from error
        return [*map(results.__getitem__, cells)]

    def with_column(self, name: str, cells: list[str]) -> "Table":
        """The table with this column replaced, or added."""
        found = self.find(name)
        if found is None:
            return Table([*self.header, name], [*self.columns, cells], self.lines)
        return replace(self, columns=[cells if h == found else c for h, c in zip(self.header, self.columns)])

    def converted(self, name: str, convert: Callable[[str], str]) -> "Table":
        return self.with_column(name, self.per_cell(name, convert))

    def filtered(self, keep: list[bool]) -> "Table":
        columns = [[*compress(column, keep)] for column in self.columns]
        return Table(self.header, columns, [*compress(self.lines, keep)])


def read_table(
    path: Path,
    required: Sequence[Collection[str]],
    limit: int,
    likely: Collection[str] = (),
    least_columns: int = 1,
) -> Table:
    """Read the table whose header has, for each item of `required`, one of that item's column names.

    A title can look like that too (`File,spring 2026`), so a row just below wins if it has a `likely` name.
    """
    wanted = [{fold(name) for name in names} for names in required]

    def is_header(row: list[str]) -> bool:
        cells = [fold(cell) for cell in row if cell.strip()]
        return len(cells) >= least_columns and all(names.intersection(cells) for names in wanted)

    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    readings = _sheets(path, limit) if is_workbook else _separated(read_text(path, limit))
    headed = {
        name: found
        for name, rows in readings
        if (found := _find_header(rows, is_header, {*map(fold, likely)}))
    }
    if not headed:
        columns = listing([repr(next(iter(names))) for names in required])
        raise NoHeaderError(
            f"found no header row with the {'columns' if required[1:] else 'column'} {columns}"
        )
    if is_workbook and len(headed) > 1:
        raise WorkbenchError(f"the sheets {listing([*map(repr, headed)])} each hold such a table; keep one")
    return _collect(*max(headed.values(), key=lambda reading: len(reading[0])))


def _separated(text: str) -> Iterator[tuple[str, NumberedRows]]:
    encoded = text.encode(errors="surrogatepass")  # A StringIO would copy it at four bytes a letter.

    def rows(separator: str) -> NumberedRows:
        lines = io.TextIOWrapper(io.BytesIO(encoded), "utf-8", "surrogatepass", newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        line = 1
        try:
            for row in reader:
                if reader.line_num > line:
                    _check_quotes(row, separator, line)
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise WorkbenchError(f"line {line}: {error}; is a quote left open?") from error

    return ((separator, rows(separator)) for separator in SEPARATORS)


def _check_quotes(row: list[str], separator: str, line: int) -> None:
    """Refuse a cell whose lines all look like rows: a stray quote has swallowed them."""
    for cell in row:
        later_lines = [part for part in cell.splitlines()[1:] if part.strip()]
        if later_lines and all(re.search(f"{re.escape(separator)}(?! )", part) for part in later_lines):
            raise WorkbenchError(f"line {line}: a quote is left open and swallows the rows below it")


def _sheets(path: Path, limit: int) -> Iterator[tuple[str, NumberedRows]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path, limit)))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
            cells = sheet.to_python(skip_empty_area=False)
            # A cell that is merged downwards shows its value beside each of those rows.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in cells[top + 1 : bottom + 1]:
                    row[left : left + 1] = cells[top][left : left + 1]
            yield name, enumerate(([cell_text(cell) for cell in row] for row in cells), start=1)
    except CalamineError as error:
        raise WorkbenchError(f"not a readable workbook: {error}") from error


def cell_text(value: object) -> str:
    """A typed cell as its author sees it: a workbook stores 3 as 3.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _find_header(
    rows: NumberedRows, is_header: Callable[[list[str]], bool], likely: set[str]
) -> tuple[list[str], NumberedRows, int] | None:
    """The header, the rows below it, and the most cells in a row above it."""
    title_width = 0
    try:
        for _, header in islice(rows, _HEADER_SEARCH_ROWS):
            if is_header(header):
                break
            title_width = max(title_width, sum(bool(cell.strip()) for cell in header))
        else:
            return None
    except WorkbenchError:  # Quotes make no sense under the wrong separator.
        return None
    below = list(islice(rows, _TITLE_ROWS)) if likely and likely.isdisjoint(map(fold, header)) else []
    for index, (_, row) in enumerate(below):
        if is_header(row) and not likely.isdisjoint(map(fold, row)):
            return row, chain(below[index + 1 :], rows), max(title_width, len(header))
    return header, chain(below, rows), title_width


def _collect(header: list[str], rows: NumberedRows, title_width: int) -> Table:
    header = [cell.strip() for cell in header]
    while not header[-1]:
        header.pop()
    width, first = len(header), header[0].lower()
    limits.check_limit(width, limits.COLUMNS, "columns")
    cells: list[str] = []
    lines = []
    for line, raw in rows:
        row = [*map(str.strip, raw)]
        if len(row) != width:
            if any(row[width:]):
                raise WorkbenchError(
                    f"line {line} has more cells than the header's {width}; "
                    "put quotes around text that holds the separator"
                )
            row = (row + [""] * width)[:width]
        if row[0] == "```" and not any(row[1:]):  # The end of a table that was pasted from a chat.
            continue
        # Files that were joined repeat their header, and its byte-order mark.
        if any(row) and not (row[0].lstrip("\ufeff").lower() == first and row[1:] == header[1:]):
            cells += row
            lines.append(line)
    return Table(header, [cells[index::width] for index in range(width)], lines, title_width)


def parse_number(cell: str, what: str, decimal: str | None = None) -> float:
    """A number with a decimal point or a decimal comma. `decimal` is the mark of its column, if known."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    # Thousands separators, where there is no doubt that they are.
    if grouped := re.fullmatch(r"([+-]?\d{1,3}([ ',.])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?", text):
        whole, separator, fraction = grouped.groups("")
        if fraction or separator in " '" or whole.count(separator) > 1 or decimal not in (None, separator):
            text = whole.replace(separator, "") + fraction
    if decimal is None and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        readings = f"{text.replace(',', '.')} or {text.replace(',', '')}"
        raise WorkbenchError(f"the {what} {cell!r} could mean {readings}; write one of those")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise WorkbenchError(f"the {what} {cell!r} is not a number") from None


def write_table(rows: Iterable[Sequence[str | float | None]]) -> bytes:
    """CSV that a spreadsheet opens as UTF-8 and in which no text cell runs as a formula."""
    output = io.StringIO()
    csv.writer(output).writerows(
        [guard(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return output.getvalue().encode("utf-8-sig", "backslashreplace")


def guard(cell: str) -> str:
    """The text, with an apostrophe before it if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    """Take back the apostrophe that `write_table` puts before a would-be formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
