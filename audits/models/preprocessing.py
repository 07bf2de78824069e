"""How a picture becomes a model's input."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preprocessing:
    """The input's size, and how a picture is brought to it. The defaults are CLIP's.

    `resize_mode` is `shortest` (crop the centre), `squash`, or `longest` (pad with `fill_color`).
    """

    height: int = 224
    width: int = 224
    resize_mode: str = "shortest"
    interpolation: str = "bicubic"
    fill_color: int = 0
