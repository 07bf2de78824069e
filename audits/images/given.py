"""Images as a Python caller gives them: paths, bytes, Pillow images and the Hub's cells."""

import os
from collections.abc import Mapping
from typing import Any

from PIL import Image, ImageFile

from audits.images.decode import as_viewed, decode
from audits.images.parquet import ParquetCell
from audits.images.sources import InMemory, Source, read_source
from descriptor_store.common.errors import WorkbenchError

_BYTES = (bytes, bytearray, memoryview)
GivenImage = str | os.PathLike[str] | bytes | Image.Image | Mapping[str, Any]


def is_picture(value: object) -> bool:
    """Whether the value is an image's content, or a cell such as `{"bytes": ..., "path": ...}`."""
    return isinstance(value, (*_BYTES, Image.Image)) or (isinstance(value, Mapping) and "bytes" in value)


def named_source(image: object, fallback_name: str) -> tuple[str, Source]:
    """An image's name and source. A path is left as it is written."""
    name = fallback_name
    if isinstance(image, Mapping) and image.keys() & {"bytes", "path"}:
        name = str(image.get("path") or name)
        image = image.get("path") if image.get("bytes") is None else image["bytes"]
    if isinstance(image, str | os.PathLike):
        return os.fspath(image), os.fspath(image)
    if isinstance(image, ParquetCell):
        return name, image
    if isinstance(image, _BYTES):
        return name, InMemory(name, image)
    if isinstance(image, Image.Image):
        return _pillow_source(image, name)
    if image is None:
        raise WorkbenchError("the image is missing")
    hint = "; Image.fromarray makes one of an array" if hasattr(image, "shape") else ""
    raise WorkbenchError(f"an image is a path, bytes or a Pillow image, not {type(image).__name__}{hint}")


def _pillow_source(image: Image.Image, name: str) -> tuple[str, Source]:
    """The file that the image was opened from, if it still shows that: the split goes by a file's bytes."""
    path = os.fsdecode(getattr(image, "filename", ""))
    name = path or name
    try:
        file = _open_file(image, name) or (os.path.abspath(path) if path else None)  # noqa: PTH100
        if file and (_is_untouched(image) or _shows(image, file)):
            return name, file
        image.load()  # Here, as threads will read it.
    except (OSError, ValueError) as error:
        raise WorkbenchError(f"the Pillow image cannot be read: {error}") from error
    return name, InMemory(name, image)


def _open_file(image: Image.Image, name: str) -> InMemory | None:
    stream = getattr(image, "fp", None)
    if stream is None or stream.closed:
        return None
    position = stream.tell()
    stream.seek(0)
    content = stream.read()
    stream.seek(position)
    return InMemory(name, content)


def _is_untouched(image: Image.Image) -> bool:
    """Whether it is as opened. Pillow keeps it read-only until it loads; `draft` and `seek` do not load."""
    is_unloaded = isinstance(image, ImageFile.ImageFile) and image.readonly and not image.decoderconfig
    return bool(is_unloaded) and image.tell() == 0


def _shows(image: Image.Image, file: Source) -> bool:
    try:
        saved = decode(read_source(file))
    except WorkbenchError:
        return False
    held = as_viewed(image)
    return held.size == saved.size and held.tobytes() == saved.tobytes()
