"""Showing a picture in the system's viewer. Pillow's `show` would print over the app, and hide a failure."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import Image

from descriptor_store.common.errors import WorkbenchError

_SECONDS_TO_FAIL = 2


def show(picture: Image.Image) -> None:
    """Open a PNG copy: the original may be in an archive, or have a name that means "run me"."""
    with tempfile.NamedTemporaryFile(suffix=".png", dir=_folder(), delete=False) as file:
        picture.save(file, "PNG", compress_level=1)
    if sys.platform == "win32":
        os.startfile(file.name)
        return
    opener = "open" if sys.platform == "darwin" else "xdg-open"
    if shutil.which(opener) is None:
        raise WorkbenchError(f"there is no {opener} here to start a viewer; a copy is at {file.name}")
    quiet = subprocess.DEVNULL
    viewer = subprocess.Popen(
        [opener, file.name], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )
    with suppress(subprocess.TimeoutExpired):  # Some openers last as long as the viewer.
        if viewer.wait(_SECONDS_TO_FAIL):
            raise WorkbenchError(f"{opener} found no viewer; a copy is at {file.name}")


@cache
def _folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="workbench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
