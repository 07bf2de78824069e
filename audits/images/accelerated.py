"""Feeding a model that outruns Pillow: a quicker resize, and the GPU JPEG decoder."""

import warnings
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from audits.arrays import UInt8Array, UInt64Array
from audits.images.decode import fit, is_simple_fit, placement
from audits.images.phash import SIDE, centre_square, thumbnail_phash
from audits.models.preprocessing import Preprocessing


def fit_quickly(picture: Image.Image, preprocessing: Preprocessing) -> UInt8Array:
    """`decode.fit` in half the time. A few pixels in 1,000 round the other way, less than 16 bits change."""
    if not is_simple_fit(picture.size, preprocessing):
        return fit(picture, preprocessing)
    planes = _fitted(torch.from_numpy(np.array(picture)).permute(2, 0, 1), preprocessing).numpy()
    return np.stack(list(planes), axis=-1)  # Copying a transposed view takes three times as long.


def pinned(pixels: UInt8Array | Tensor, device: str) -> UInt8Array | Tensor:
    """The pixels in memory that the device can fetch by itself, if there is some."""
    # Pinning starts CUDA on the thread's current device, which is not this rank's unless it is set.
    with suppress(RuntimeError), torch.cuda.device(device):
        return torch.as_tensor(pixels).pin_memory()
    return pixels


def decode_jpegs(
    files: Iterable[bytes], preprocessing: Preprocessing, device: str
) -> tuple[Tensor, UInt64Array]:
    """Model input, left on the device, and perceptual hashes, of files that pass `is_plain_jpeg`."""
    try:
        from torchvision.io import decode_jpeg
    except ImportError:  # torchvision is handing it over.
        from torchcodec.decoders import decode_jpeg

    encoded = [torch.frombuffer(bytearray(data), dtype=torch.uint8) for data in files]
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pictures = decode_jpeg(encoded, mode="RGB", device=device)
    inputs, thumbnails = [], []
    for picture in pictures:
        channels = picture.float()
        inputs.append(_fitted(channels, preprocessing))
        left, top, right, bottom = centre_square(channels.shape[2], channels.shape[1])
        centre = channels[:, top:bottom, left:right]
        thumbnails += [F.adaptive_avg_pool2d(view, SIDE) for view in (centre, channels)]
    on_host = torch.stack(thumbnails).round().byte().permute(0, 2, 3, 1).cpu().numpy()
    phashes = np.array([thumbnail_phash(Image.fromarray(thumbnail)) for thumbnail in on_host], np.uint64)
    pixels = torch.stack(inputs).round_().clamp_(0, 255).byte().permute(0, 2, 3, 1)
    return pixels, phashes.reshape(-1, 2)


def _fitted(channels: Tensor, preprocessing: Preprocessing) -> Tensor:
    (width, height), (left, top, right, bottom) = placement(
        (channels.shape[2], channels.shape[1]), preprocessing
    )
    method = "bilinear" if preprocessing.interpolation == "bilinear" else "bicubic"
    resized = F.interpolate(channels[None], (height, width), mode=method, antialias=True)
    return resized[0, :, top:bottom, left:right]
