import io
import struct
import zlib

import numpy as np
import open_clip
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from audits.images.decode import decode, fit
from audits.models.preprocessing import Preprocessing
from descriptor_store.common.errors import WorkbenchError
from tests.images import encoded, picture

UPRIGHT = picture(1, (96, 64))
GREY = UPRIGHT.convert("L")


def distance(found, wanted):
    assert (found.mode, found.size) == ("RGB", wanted.size)
    return np.abs(np.asarray(found, float) - np.asarray(wanted.convert("RGB"))).mean()


def tagged(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


def as_heif(image, orientation):
    """The product has only a decoder. This writer is not registered with Pillow, where it would also read."""
    output = io.BytesIO()
    pillow_heif.encode("RGB", image.size, image.tobytes(), output, exif=tagged(orientation))
    return output.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_applied_once(kind, orientation):
    shown = UPRIGHT.copy()
    shown.info["exif"] = tagged(orientation)
    data = (
        as_heif(UPRIGHT, orientation) if kind == "HEIF" else encoded(UPRIGHT, kind, exif=tagged(orientation))
    )
    assert distance(decode(data), ImageOps.exif_transpose(shown)) < 6


@pytest.mark.parametrize(
    ("image", "kind", "wanted"),
    [
        (UPRIGHT.convert("CMYK"), "JPEG", UPRIGHT),
        (UPRIGHT.convert("CMYK"), "TIFF", UPRIGHT),
        (UPRIGHT.convert("LAB"), "TIFF", UPRIGHT),
        (UPRIGHT.quantize(), "GIF", UPRIGHT.quantize()),
        (UPRIGHT, "BMP", UPRIGHT),
        (GREY.convert("1"), "PNG", GREY.convert("1")),
        (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "PNG", GREY),
        (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "PPM", GREY),
        (Image.fromarray((np.asarray(GREY).astype(np.uint16) * 257).astype(">u2")), "TIFF", GREY),
        (Image.fromarray(np.asarray(GREY).astype(np.int32) * 257), "TIFF", GREY),
        (Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF", GREY),
    ],
)
def test_colour_modes_and_depths(image, kind, wanted):
    assert distance(decode(encoded(image, kind)), wanted) < 4


@pytest.mark.parametrize(
    ("mode", "colour", "options", "wanted"),
    [
        ("RGBA", (0, 0, 0, 0), {}, (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), {}, (255, 127, 127)),
        ("LA", (0, 0), {}, (255, 255, 255)),
        ("P", 0, {"transparency": 0}, (255, 255, 255)),
        ("L", 9, {"transparency": 9}, (255, 255, 255)),
        ("I;16", 900, {"transparency": 900}, (255, 255, 255)),
        ("RGB", (1, 2, 3), {"transparency": (1, 2, 3)}, (255, 255, 255)),
    ],
)
def test_transparent_parts_lie_on_white(mode, colour, options, wanted):
    assert decode(encoded(Image.new(mode, (4, 4), colour), **options)).getpixel((0, 0)) == wanted


def test_a_colour_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    table = profile[128:400].replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ")
    swapped = profile[:128] + table + profile[400:]
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    red, green, _ = decode(encoded(Image.new("RGB", (4, 4), "red"), icc_profile=swapped)).getpixel((0, 0))
    assert red < 5 < 250 < green


@pytest.mark.parametrize(
    "metadata",
    [{"exif": b"Exif\0\0II*\0\xff\xff\xff\x7f"}, {"exif": b"Exif\0\0junk"}, {"icc_profile": b"junk"}],
)
def test_damaged_metadata_does_not_cost_the_picture(metadata):
    assert distance(decode(encoded(UPRIGHT, "JPEG", **metadata)), UPRIGHT) < 6


def png_claiming(width, height):
    data = encoded(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (encoded(picture(2, (300, 300)), "JPEG")[:3000], "damaged"),
        (png_claiming(60_000, 60_000), "limit"),
    ],
    ids=["empty", "html", "postscript", "truncated", "huge"],
)
def test_bad_files_say_why(data, reason):
    with pytest.raises(WorkbenchError, match=reason):
        decode(data)


@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]),
    st.integers(0, 200),
    st.binary(min_size=1, max_size=2),
)
def test_damage_anywhere_gives_a_picture_or_a_message(kind, place, noise):
    data = encoded(UPRIGHT, kind)
    try:
        assert decode(data[:place] + noise + data[place + len(noise) :]).mode == "RGB"
    except WorkbenchError as error:
        assert str(error)


@given(
    st.tuples(st.integers(1, 150), st.integers(1, 150)),
    st.sampled_from([(32, 32), (24, 40)]),
    st.sampled_from(["shortest", "longest", "squash"]),
    st.sampled_from(["bicubic", "bilinear"]),
)
def test_fitting_gives_open_clips_pixels(size, target, mode, method):
    image = picture(3, size)
    transform = open_clip.image_transform(target, False, 0, 1, resize_mode=mode, interpolation=method)
    wanted = (transform(image) * 255).round().permute(1, 2, 0).numpy()
    assert (fit(image, Preprocessing(*np.broadcast_to(target, 2).tolist(), mode, method)) == wanted).all()


def test_a_sliver_is_not_blown_up():
    settings = Preprocessing()
    assert (fit(Image.new("RGB", (1, 2_000_000), (9, 8, 7)), settings) == (9, 8, 7)).all()
