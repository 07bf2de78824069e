"""An explanation beside its image, and contact sheets."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import ExifTags, Image, ImageDraw

from audits.holdout.collection import Collection
from audits.predict.explain import Evidence, Explanation
from audits.predict.search import Search
from audits.reports.explain import sentences as words
from audits.reports.explain.lettering import Paragraph
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.outputs import Output

SHEET_IMAGES = 500
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_MOST_HEIGHT = 65_000  # JPEG stops here, and so do many viewers.
_MARK_WITHIN = 256
_INK, _GREY, _TRACK = "#1a1a1a", "#5f6368", "#eceef1"
_BLUE, _ORANGE = "#0b63b5", "#b85c00"
_MARGIN, _GAP = 32, 16
_PHOTO, _CHART, _FIGURE, _BAR = 400, 460, 64, 14
_THUMBNAIL = 200


class Thumbnail:
    """One image of a contact sheet, with its captions. It keeps only a small copy of the photo."""

    def __init__(self, photo: Image.Image, caption: str, is_wrong: bool, details: Sequence[str]) -> None:
        self.photo = _within(photo, _THUMBNAIL)
        self.caption, self.is_wrong, self.details = caption, is_wrong, details


@dataclass(frozen=True)
class Strip:
    """One row of a contact sheet, under its own heading."""

    title: str
    subtitle: str
    thumbnails: Sequence[Thumbnail]


def picture_output(path: str | Path, kind: str) -> Output:
    """A file for an `explanation` or a `contact sheet`."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise WorkbenchError(f"{path}: the picture's name must end in .png or .jpg")
    return Output(expanded(path), kind, lambda old: _mark(kind).encode() in old[:_MARK_WITHIN])


def encoded(picture: Image.Image, output: Output) -> bytes:
    exif, data = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Software] = _mark(output.kind)
    picture.save(data, _FORMATS[output.path.suffix.lower()], quality=90, exif=exif)
    return data.getvalue()


def _mark(kind: str) -> str:
    """What tells our pictures from a user's own."""
    return f"descriptor-workbench {kind}"


def explanation_picture(explanation: Explanation, photo: Image.Image) -> Image.Image:
    photo = _within(photo, _PHOTO)
    sides = zip(explanation.sides, ("Why", "Why not"), (_BLUE, _ORANGE))
    panels = [photo, *(_chart(explanation, *side) for side in sides)]
    width = sum(panel.width + _MARGIN for panel in panels) - _MARGIN
    heading = Paragraph(words.outcome(explanation), width, 24, _INK, bold=True)
    footer = Paragraph(words.scale_line(explanation), width, 15, _GREY)
    return _stacked([heading, _row(panels, _MARGIN), footer], width, _GAP, _MARGIN)


def contact_sheet(search: Search, collection: Collection) -> Image.Image:
    across = 5 if len(search.hits) <= 50 else 10
    width = across * (_THUMBNAIL + _GAP) - _GAP
    cells = []
    for rank, hit in enumerate(search.hits, 1):
        verdict = {True: "  match", False: "  no match", None: ""}[hit.is_match]
        caption, details = f"{rank}.  {hit.score:.4f}{verdict}", [words.hit_details(hit), hit.path]
        cells.append(_cell(Thumbnail(collection.picture(hit.row), caption, hit.is_match is False, details)))
    blocks: list[Paragraph | Image.Image] = [
        Paragraph(words.search_heading(search), width, 24, _INK, bold=True),
        *(Paragraph(line, width, 15, _GREY) for line in (*words.precision_lines(search), *search.notes)),
        *(_row(cells[start : start + across], _GAP) for start in range(0, len(cells), across)),
    ]
    return _stacked(blocks, width, _GAP, _MARGIN)


def strip_sheet(heading: str, lines: Sequence[str], strips: Sequence[Strip], across: int) -> Image.Image:
    """A contact sheet with a row of at most `across` images for each strip."""
    width = across * (_THUMBNAIL + _GAP) - _GAP
    blocks: list[Paragraph | Image.Image] = [Paragraph(heading, width, 24, _INK, bold=True)]
    blocks += [Paragraph(line, width, 15, _GREY) for line in lines]
    for strip in strips:
        title = Paragraph(strip.title, width, 19, _BLUE, bold=True)
        images = _row([_cell(thumbnail) for thumbnail in strip.thumbnails], _GAP)
        blocks.append(_stacked([title, Paragraph(strip.subtitle, width, 15, _INK), images], width, 4))
    return _stacked(blocks, width, _GAP, _MARGIN)


def _cell(thumbnail: Thumbnail) -> Image.Image:
    frame, photo = Image.new("RGB", (_THUMBNAIL, _THUMBNAIL), _TRACK), thumbnail.photo
    frame.paste(photo, ((_THUMBNAIL - photo.width) // 2, (_THUMBNAIL - photo.height) // 2))
    caption = Paragraph(thumbnail.caption, _THUMBNAIL, 15, _ORANGE if thumbnail.is_wrong else _INK, bold=True)
    details = [Paragraph(text, _THUMBNAIL, 13, _GREY) for text in thumbnail.details if text]
    return _stacked([frame, caption, *details], _THUMBNAIL, 3)


def _chart(explanation: Explanation, side: Evidence, role: str, colour: str) -> Image.Image:
    blocks: list[Paragraph | Image.Image] = [Paragraph(f"{role} {side.title}", _CHART, 19, colour, bold=True)]
    for part in side.ranked:
        figure = Paragraph(f"{part.similarity:.3f}", _FIGURE, 15, _INK)
        strip = Image.new("RGB", (_CHART, figure.height), "white")
        canvas, full = ImageDraw.Draw(strip), _CHART - _FIGURE
        canvas.rectangle((0, 2, full, 2 + _BAR), _TRACK)
        canvas.rectangle((0, 2, round(full * explanation.fill(part.similarity)), 2 + _BAR), colour)
        figure.draw(canvas, full + 8, 0)
        blocks.append(_stacked([Paragraph(words.part_name(side, part), _CHART, 16, _INK), strip], _CHART, 0))
    return _stacked([*blocks, Paragraph(words.arithmetic(side), _CHART, 16, _INK, bold=True)], _CHART, 10)


def _within(photo: Image.Image, side: int) -> Image.Image:
    ratio = side / max(photo.size)
    width, height = (max(1, round(length * ratio)) for length in photo.size)
    return photo.resize((width, height), reducing_gap=3)


def _row(panels: Sequence[Image.Image], gap: int) -> Image.Image:
    size = sum(panel.width + gap for panel in panels) - gap, max(panel.height for panel in panels)
    row, left = Image.new("RGB", size, "white"), 0
    for panel in panels:
        row.paste(panel, (left, 0))
        left += panel.width + gap
    return row


def _stacked(blocks: Sequence[Paragraph | Image.Image], width: int, gap: int, margin: int = 0) -> Image.Image:
    height = sum(block.height + gap for block in blocks) - gap + 2 * margin
    limits.check_limit(height, _MOST_HEIGHT, "pixels of picture height")
    picture, top = Image.new("RGB", (width + 2 * margin, height), "white"), margin
    for block in blocks:
        if isinstance(block, Paragraph):
            block.draw(ImageDraw.Draw(picture), margin, top)
        else:
            picture.paste(block, (margin, top))
        top += block.height + gap
    return picture
