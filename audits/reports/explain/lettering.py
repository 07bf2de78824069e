"""Text in pictures: a font that has its letters, and lines that fit. Nothing is ever cut."""

import io
from contextlib import suppress
from functools import cache

import pymupdf_fonts
from PIL import ImageDraw
from PIL.ImageFont import FreeTypeFont, truetype

from descriptor_store.common.text import printable

# FiraGO comes with us and has Latin, Greek, Cyrillic, Arabic, Hebrew, Devanagari, Thai and Georgian.
# These are where Linux, macOS and Windows keep Chinese, Japanese, Korean and the rest.
_SYSTEM_FONTS = (
    *("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "DejaVuSans.ttf"),
    *("Arial Unicode.ttf", "Hiragino Sans GB.ttc", "AppleSDGothicNeo.ttc"),
    *("msyh.ttc", "YuGothR.ttc", "malgun.ttf", "Nirmala.ttc"),
)
_NO_CHARACTER = "\U0010ffff"
_LEADING = 1.3


class Paragraph:
    """Text wrapped to a width. A letter that the best font lacks is spelt out (`\\u7740`), not boxed."""

    def __init__(self, text: str, width: int, size: int, colour: str, *, bold: bool = False) -> None:
        text = printable(text)
        self._font = _font_for(text, size, bold)
        spelt = (c if _has(self._font, c) else c.encode("unicode_escape").decode() for c in text)
        self._colour, self._step = colour, round(size * _LEADING)
        self.lines = _wrapped("".join(spelt), self._font, width)
        self.height = self._step * len(self.lines)

    def draw(self, canvas: ImageDraw.ImageDraw, left: int, top: int) -> None:
        for number, line in enumerate(self.lines):
            canvas.text((left, top + number * self._step), line, self._colour, self._font)


def _wrapped(text: str, font: FreeTypeFont, width: int) -> list[str]:
    lines = [""]
    for word in text.split(" "):
        joined = f"{lines[-1]} {word}" if lines[-1] else word
        if font.getlength(joined) <= width:
            lines[-1] = joined
            continue
        if lines[-1]:
            lines.append("")
        for letter in word:
            if lines[-1] and font.getlength(lines[-1] + letter) > width:
                lines.append("")
            lines[-1] += letter
    return lines


def _font_for(text: str, size: int, bold: bool) -> FreeTypeFont:
    bundled = _bundled(size, bold)
    if all(_has(bundled, letter) for letter in text):
        return bundled
    return max([bundled, *_installed(size)], key=lambda font: sum(_has(font, letter) for letter in text))


@cache
def _bundled(size: int, bold: bool) -> FreeTypeFont:
    return truetype(io.BytesIO(pymupdf_fonts.myfont("figbo" if bold else "figo")), size)


@cache
def _installed(size: int) -> list[FreeTypeFont]:
    fonts = []
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            fonts.append(truetype(name, size))
    return fonts


@cache
def _has(font: FreeTypeFont, letter: str) -> bool:
    """Whether the font has the letter. Pillow cannot be asked, but all missing letters draw the same box."""
    return letter.isascii() or bytes(font.getmask(letter)) != bytes(font.getmask(_NO_CHARACTER))
