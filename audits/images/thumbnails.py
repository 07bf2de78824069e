"""Small pictures that may leave the machine, in a report or a request."""

import io

from PIL import Image


def bare_jpeg(picture: Image.Image, longest_side: int) -> bytes:
    """The pixels alone: a new image has none of the file's EXIF, XMP, profile or comments."""
    small = picture.convert("RGB")
    small.thumbnail((longest_side, longest_side))
    encoded = io.BytesIO()
    Image.frombytes("RGB", small.size, small.tobytes()).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()
