"""From a file's bytes to the picture that a viewer shows, and from there to the model's input."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

import numpy as np
import PIL
from PIL import ExifTags, Image, ImageCms

from audits.arrays import UInt8Array
from audits.models.preprocessing import Preprocessing
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError

# Part of the cache's key: raise the number with any change to the pixels that this module returns.
DECODER = f"2 pillow {PIL.__version__}"

# Raster formats only: Pillow would hand PostScript to another program.
_FORMATS = "JPEG PNG WEBP GIF BMP TIFF AVIF HEIF JPEG2000 PPM ICO PSD TGA".split()  # noqa: SIM905
_MOST_SCALED_PIXELS = 4_000_000
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Size = tuple[int, int]


def decode(data: bytes) -> Image.Image:
    """Upright sRGB, with transparent parts on white. An animation gives its first frame."""
    _set_up_pillow()
    if not data:
        raise WorkbenchError("the file is empty")
    with _decoding():
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    return as_viewed(image)


def as_viewed(image: Image.Image) -> Image.Image:
    """What `decode` makes of an opened image. An orientation tag that it still has is applied."""
    with _decoding():
        limits.check_limit(image.width * image.height, limits.IMAGE_PIXELS, "pixels")
        image.load()
        turn = _UPRIGHT.get(_orientation(image))
        picture = _as_shown(image)
    return picture if turn is None else picture.transpose(turn)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except WorkbenchError:
        raise
    except Image.DecompressionBombError as error:
        raise WorkbenchError(f"the image is past the limit of {limits.IMAGE_PIXELS:,} pixels") from error
    except PIL.UnidentifiedImageError as error:
        raise WorkbenchError("not an image, or in a format that cannot be read") from error
    except Exception as error:  # Decoders raise nearly anything on damaged files.
        raise WorkbenchError(f"damaged image: {str(error) or type(error).__name__}") from error


def placement(size: Size, preprocessing: Preprocessing) -> tuple[Size, tuple[int, int, int, int]]:
    """The width and height to which open_clip scales a picture, and the box that it keeps of that."""
    height, width = preprocessing.height, preprocessing.width
    mode = preprocessing.resize_mode
    ratios = size[0] / width, size[1] / height
    if mode == "squash":
        scaled = [width, height]
    elif mode == "shortest" and width == height:
        scaled = [int(width * side / min(size)) for side in size]
    else:
        scaled = [max(1, round(side / (max(ratios) if mode == "longest" else min(ratios)))) for side in size]
    kept = min(scaled[0], width), min(scaled[1], height)
    left, top = (round((whole - part) / 2) for whole, part in zip(scaled, kept))
    return (scaled[0], scaled[1]), (left, top, left + kept[0], top + kept[1])


def is_simple_fit(size: Size, preprocessing: Preprocessing) -> bool:
    """Whether one resize and a crop are all that the picture needs."""
    (width, height), _ = placement(size, preprocessing)
    return preprocessing.resize_mode != "longest" and width * height <= _MOST_SCALED_PIXELS


def is_plain_jpeg(data: bytes, preprocessing: Preprocessing) -> bool:
    """Whether any JPEG decoder shows what a viewer does: whole, upright, sRGB, and of ordinary size.

    Decoders smooth colour differently, which only shrinking the picture hides.
    """
    if not data.endswith(b"\xff\xd9"):
        return False
    try:
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
    except Exception:  # `decode` will say what is wrong.
        return False
    is_ordinary = (
        min(image.size) >= 1.5 * max(preprocessing.height, preprocessing.width) and max(image.size) <= 2048
    )
    is_bare = not image.info.keys() & {"icc_profile", "adobe", "mp"} and _orientation(image) == 1
    return image.mode == "RGB" and is_ordinary and is_bare and is_simple_fit(image.size, preprocessing)


def fit(picture: Image.Image, preprocessing: Preprocessing) -> UInt8Array:
    """Resize and crop or pad, to the very pixels that open_clip gives."""
    height, width = preprocessing.height, preprocessing.width
    scaled, box = placement(picture.size, preprocessing)
    kept = box[2] - box[0], box[3] - box[1]
    method = (
        Image.Resampling.BILINEAR if preprocessing.interpolation == "bilinear" else Image.Resampling.BICUBIC
    )
    if scaled[0] * scaled[1] <= _MOST_SCALED_PIXELS:
        fitted = picture.resize(scaled, method).crop(box)
    else:  # A sliver would be blown up to gigabytes. Resizing the kept part alone only rounds differently.
        x0, y0, x1, y1 = (edge * side / whole for edge, side, whole in zip(box, picture.size * 2, scaled * 2))
        fitted = picture.resize(kept, method, (x0, y0, x1, y1))
    if kept != (width, height):
        canvas = Image.new("RGB", (width, height), (preprocessing.fill_color,) * 3)
        canvas.paste(fitted, ((width - kept[0]) // 2, (height - kept[1]) // 2))
        fitted = canvas
    return np.asarray(fitted)


@cache
def _set_up_pillow() -> None:
    import pi_heif

    pi_heif.register_heif_opener()
    # Pillow refuses at twice this number, and its warnings on size and metadata name no file.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS // 2)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a picture whose metadata is damaged.
        return 1


def _as_shown(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("1", "L", "LA") else "RGBA")
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    return image if alpha is None else Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow would clip. 32-bit files state no range: take the least that fits."""
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    low, high = min(float(values.min()), 0), float(values.max())
    is_16_bit = image.mode.startswith("I;16") or (image.format == "PPM" and image.mode == "I")
    white = next((top for top in ((65535,) if is_16_bit else (1, 255, 65535)) if high <= top), high)
    grey = Image.fromarray(np.rint((values - low) * (255 / (white - low))).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The profile's conversion. None if it is sRGB, damaged or for another mode: viewers ignore those."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" in ImageCms.getProfileDescription(source).lower():
            return None
        flags = ImageCms.Flags.NOCACHE  # Threads share the transform.
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
    except (OSError, ImageCms.PyCMSError):
        return None
