"""The table of versions and the counts of flips, as text for a terminal, the app and notebooks."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from audits.compare.findings import Audits
from audits.compare.flips import CANNOT_GIVE, Flipped, FlipRow, Move
from audits.compare.versions import Compared, Standing
from audits.reports.audit.sentences import LEGEND, MARKS, percent, points, shown_path, span
from audits.reports.audit.terminal import FINDING_COLOURS, VERDICT_COLOURS, Chart, paragraphs
from audits.reports.tables import plain_table
from audits.statistics.rows import Row
from descriptor_store.common.local_paths import portable_model
from descriptor_store.common.text import counted, listing, printable

_VERSION_WIDTH = 16
_MOST_MOVES, _MOST_SKIPPED = 10, 5


def render_models(audits: Audits, width: int) -> RenderableType:
    """The paper's table."""
    chart = Chart(audits.rows, width, headers=("class names", "descriptors"), digits=1)
    return Group(chart.table("Model", audits.rows), *paragraphs(audits[0].notes))


def compared_heading(result: Compared) -> str:
    models = {portable_model(version.model.name) for version in result.versions}
    model = f", model {min(models)}" if len(models) == 1 else ""
    images = counted(result.totals.audited, "image")
    return f"{counted(len(result.versions), 'version')} on the same {images} of {result.data.name}{model}"


def render_compared(result: Compared, width: int) -> RenderableType:
    """Versions stand side by side. Those that do not fit go on below, again beside the first."""
    first, *others = result.versions
    names = max(12, *(cell_len(printable(row.title)) + 2 for row in (first.overall, *first.groups)))
    room = max(1, (width - min(names, width // 3) - 8) // (_VERSION_WIDTH + 2) - 1)
    parts: list[RenderableType] = [Text(printable(compared_heading(result)), "bold")]
    for start in range(0, len(others), room):
        parts += ["", _versions_table([first, *others[start : start + room]])]
    tests = counted(len(others), "version")
    if first.groups:
        tests += (
            f" and, for groups, {counted(len(others) * sum(r.n > 0 for r in first.groups), 'comparison')}"
        )
    legend = (
        f"Against {first.name}, in percentage points: ▲ gained and ▼ lost by more than chance, corrected for "
        f"{tests}; ▽ may have lost. No class is shown, so audit the version that you choose."
    )
    return Group(*parts, "", Text(printable(legend), "dim"), *_remarks(result.notes, result.skipped))


def _versions_table(versions: Sequence[Standing]) -> Table:
    table = plain_table("", ["n"])
    for version in versions:
        table.add_column(_text(version.name, "bold not dim"), overflow="fold", max_width=2 * _VERSION_WIDTH)

    def add(rows: Sequence[Row], indent: str) -> None:
        cells = [_accuracy(rows[0]), *(_accuracy(row) + " " + _change(row, 1) for row in rows[1:])]
        table.add_row(_text(indent + rows[0].title), f"{rows[0].n:,}", *cells)

    add([version.overall for version in versions], "")
    worst = [{row.by: row for row in version.worst} for version in versions]
    for by, groups in groupby(zip(*(version.groups for version in versions)), lambda rows: rows[0].by):
        table.add_row(_text(f"By {by}", "bold"))
        for rows in groups:
            add(rows, "  ")
        if by in worst[0]:
            cells = (_accuracy(rows[by]) + " " + _text(rows[by].title) for rows in worst)
            table.add_row(Text("  Worst group", "bold"), "", *cells)
    return table


def flipped_heading(result: Flipped) -> str:
    overall = result.overall
    changed = f"{overall.changed:,} of {counted(overall.n, 'prediction')} changed"
    outcome = "" if overall.fixed is None else f": {overall.fixed:,} fixed, {overall.broken:,} broken"
    return f"{result.before.name} → {result.after.name}: {changed}{outcome}"


def render_flipped(result: Flipped, *, everything: bool = False, way_to_all: str = "--all") -> RenderableType:
    """`everything` lists every pair of classes, also within each group."""
    heading = _text(f"{flipped_heading(result)}.", "bold")
    if result.verdict:
        badge = (f" {result.verdict.upper()} ", f"bold reverse {VERDICT_COLOURS[result.verdict]}")
        heading = Text.assemble(badge, " ", heading)
    parts: list[RenderableType] = [heading]
    if result.overall.changed:
        is_labelled = result.overall.fixed is not None
        lines = [*_findings(result), CANNOT_GIVE] if is_labelled else ["Only these need labels."]
        parts += [
            *paragraphs(lines),
            "",
            _flips_table(result, is_labelled),
            *_moves(result, everything, way_to_all),
        ]
        parts += ["", Text(LEGEND, "dim")] if is_labelled else []
    return Group(*parts, *_remarks(result.notes, result.skipped))


def _findings(result: Flipped) -> Iterator[str]:
    for finding in ("lost", "may have lost", "gained"):
        if names := [row.title for row in (result.overall, *result.groups) if row.finding == finding]:
            yield f"{finding.capitalize()}: {listing(names, 10)}."


def _flips_table(result: Flipped, is_labelled: bool) -> Table:
    figures = ["fixed", "broken", "change", "95% interval", "Holm's p"] if is_labelled else ["share"]
    table = plain_table("", ["n", "changed", *figures])
    commonest: dict[tuple[str | None, str | None], Move] = {}
    for move in result.moves:
        commonest.setdefault((move.by, move.group), move)
    if not is_labelled:
        table.add_column("most often", overflow="fold")

    def add(row: FlipRow, indent: str) -> None:
        cells: list[RenderableType] = [_text(indent + row.title), f"{row.n:,}", f"{row.changed:,}"]
        if is_labelled:
            cells += [f"{row.fixed:,}", f"{row.broken:,}", _change(row), span(row.change_interval)]
            cells.append("<0.001" if (row.p_holm or 0) < 0.001 else f"{row.p_holm:.3f}")
        elif move := commonest.get((row.by, row.name if row.by else None)):
            cells += [percent(row.changed / row.n), _text(f"{move.before} → {move.after} ({move.n:,})")]
        table.add_row(*cells)

    add(result.overall, "")
    for by, rows in groupby(result.groups, lambda row: row.by):
        table.add_row(_text(f"By {by}", "bold"))
        for row in rows:
            add(row, "  ")
    return table


def _moves(result: Flipped, everything: bool, way_to_all: str) -> list[RenderableType]:
    table = plain_table("By pair of classes", ["changed"])
    moves = [move for move in result.moves if everything or move.by is None]
    shown = moves if everything else moves[:_MOST_MOVES]
    for move in shown:
        where = f", {move.by}: {move.group or 'none'}" if move.by else ""
        table.add_row(_text(f"  {move.before} → {move.after}{where}"), f"{move.n:,}")
    rest = len(moves) - len(shown)
    return ["", table, *paragraphs([f"{rest:,} more; {way_to_all} lists them."] if rest else [], "dim")]


def _remarks(notes: list[str], skipped: list[dict[str, str]]) -> list[RenderableType]:
    lines = list(notes)
    if reasons := [f"{shown_path(item['path'])} ({item['reason']})" for item in skipped]:
        lines.append(f"Skipped {counted(len(reasons), 'image')}: {listing(reasons, _MOST_SKIPPED)}.")
    return ["", Text("Keep in mind", "bold"), *paragraphs(lines)] if lines else []


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def _accuracy(row: Row) -> Text:
    return Text(percent(row.accuracy_after, 1).rjust(6))


def _change(row: Row | FlipRow, digits: int = 0) -> Text:
    return Text(
        f"{MARKS[row.finding]:1} {points(row.change, digits):>{4 + digits}}", FINDING_COLOURS[row.finding]
    )
