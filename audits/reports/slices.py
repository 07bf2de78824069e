"""The weakest slices, as text for a terminal and as a contact sheet."""

from PIL import Image
from rich.console import Group, RenderableType
from rich.text import Text

from audits.holdout.collection import Collection
from audits.improve.weak_slices import CAVEAT, NamedSlice, WeakSlices
from audits.reports.audit.sentences import percent
from audits.reports.explain.pictures import Strip, Thumbnail, strip_sheet
from audits.reports.tables import indented, plain_table
from descriptor_store.common.text import counted, listing, printable

_MOST_SLICES = 10
_MOST_TAKERS = 3
_IMAGES_A_SLICE = 8
_MOST_ON_A_SHEET = 60
_FLATTERS = "The weakest of many slices looks weaker than it is; `audit --slices` measures without that bias."


def render_slices(result: WeakSlices, *, everything: bool = False) -> RenderableType:
    shown = _shown(result, everything)
    parts: list[RenderableType] = [Text(_headline(result), "bold")]
    if shown:
        table = plain_table("Weakest slices", ["right", "accuracy", "95% interval"])
        table.add_column("taken by", overflow="fold", max_width=40)
        for found in shown:
            figures = (f"{found.correct:,}/{found.n:,}", percent(found.accuracy), _interval(found))
            table.add_row(indented(found.title), *figures, Text(printable(_takers(found))))
        parts += ["", table]
    if rest := len(result.slices) - len(shown):
        parts.append(Text(f"  {counted(rest, 'more slice')}; --all lists them.", "dim"))
    return Group(*parts, "", Text(f"{CAVEAT} {_FLATTERS}", "dim")) if result.slices else Group(*parts)


def slices_sheet(result: WeakSlices, collection: Collection, *, everything: bool = False) -> Image.Image:
    """A row of images for each slice that the text lists."""
    shown = _shown(result, everything)[:_MOST_ON_A_SHEET]
    lines = [
        f"Shown: the weakest {len(shown):,} of {counted(len(result.slices), 'slice')}, each with up to "
        f"{_IMAGES_A_SLICE} images, from the most typical to the least.",
        CAVEAT,
    ]
    return strip_sheet(
        _headline(result), lines, [_strip(found, collection) for found in shown], _IMAGES_A_SLICE
    )


def _strip(found: NamedSlice, collection: Collection) -> Strip:
    count = min(found.n, _IMAGES_A_SLICE)
    thumbnails = [
        Thumbnail(
            collection.picture(found.rows[index]),
            "right" if found.right[index] else f"taken by {found.predictions[index]}",
            is_wrong=not found.right[index],
            details=[found.paths[index]],
        )
        for index in (step * found.n // count for step in range(count))
    ]
    figures = f"{found.correct:,} of {found.n:,} right: {percent(found.accuracy)} ({_interval(found)})."
    return Strip(
        found.title, f"{figures} Taken by {_takers(found)}." if found.taken_by else figures, thumbnails
    )


def _shown(result: WeakSlices, everything: bool) -> list[NamedSlice]:
    return result.slices if everything else result.weak[:_MOST_SLICES]


def _headline(result: WeakSlices) -> str:
    accuracy = percent(result.correct / result.n, 1)
    right = f"{result.correct:,} of {counted(result.n, 'dev image')} are right ({accuracy})."
    if not result.slices:
        return f"{right} They are too few to find slices in."
    return right if result.weak else f"{right} No slice does worse than that."


def _interval(found: NamedSlice) -> str:
    low, high = found.interval
    return f"{100 * low:.0f}-{percent(high)}"


def _takers(found: NamedSlice) -> str:
    return listing([f"{name} ({n:,})" for name, n in found.taken_by.items()], _MOST_TAKERS)
