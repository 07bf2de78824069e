"""Redraw the pictures of the app, on the demo's data: python -m docs.images.draw_app

It needs the `demo` extra and the font DejaVu Sans Mono.
"""

import asyncio
import io
import os
import tempfile
from pathlib import Path

from PIL import Image
from resvg_py import svg_to_bytes

from descriptor_store.history import Store
from tests.workbench.tui.driver import Driver, running
from workbench.tui.app import Workbench
from workbench.tui.state.starting import set_up_demo

SIZE, PIXELS = (160, 38), 1800


def save(user: Driver, name: str) -> None:
    svg = (
        user.app.export_screenshot().replace("Fira Code", "DejaVu Sans Mono").replace("arial", "DejaVu Sans")
    )
    picture = Image.open(io.BytesIO(bytes(svg_to_bytes(svg_string=svg, width=PIXELS))))
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(
        Path(__file__).with_name(f"{name}.png"), optimize=True
    )


async def curate(store: Store) -> None:
    async with running(Workbench(store, set_up_demo(store)), SIZE) as user:
        await user.press(*["down"] * 6)
        for text in ("rows of windows", "a tower or a dome"):
            await user.press("a")
            await user.paste(text)
            await user.press("enter", "escape")
        await user.press("a")
        await user.paste("a cartoon of a house or a temple")
        await user.settle()
        save(user, "app-curate")
        await user.press("enter", "escape", "i")
        save(user, "app-images")


async def improve(store: Store) -> None:
    async with running(Workbench(store, set_up_demo(store)), SIZE) as user:
        await user.press("I", "enter")
        save(user, "app-audit")


def main() -> None:
    os.environ["WORKBENCH_AUTHOR"] = "demo"
    for tour in (curate, improve):
        with tempfile.TemporaryDirectory() as scratch, Store(Path(scratch) / "store.sqlite") as store:
            asyncio.run(tour(store))


if __name__ == "__main__":
    main()
