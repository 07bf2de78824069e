"""The guard on every file that is written for a user: nobody's content is replaced unasked."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import read_bytes, replacing


@dataclass(frozen=True)
class Output:
    """A file to write, with two tests of what it would replace."""

    path: Path
    kind: str
    looks_earlier: Callable[[bytes], bool] = lambda _: False
    holds_nothing_new: Callable[[bytes], bool] = lambda _: False


@dataclass(frozen=True)
class Guard:
    """Never replaces one of the `inputs`. Replaces anything else but an earlier output only with `force`."""

    inputs: Sequence[Path] = ()
    force: bool = False
    # A folder for the hashes of what was written, which tell an earlier output from one edited since.
    receipts: Path | None = None

    def check(self, *outputs: Output) -> None:
        """Refuse now what `write` would refuse, as before a long run."""
        for number, output in enumerate(outputs):
            path = output.path
            if _is_stream(path):
                continue
            if any(_is_same(path, other.path) for other in outputs[:number]):
                raise WorkbenchError(f"{path} is named for two outputs; choose another name for one")
            if any(_is_same(path, other) for other in self.inputs):
                raise WorkbenchError(f"{path} is the store or an input; choose another name")
            if os.path.isdir(path):
                raise WorkbenchError(f"{path} is a folder; name a file in it")
            if not os.path.isdir(path.parent):
                raise WorkbenchError(f"cannot write {path}: there is no folder {path.parent}")
            if not self.force and self._would_lose_content(output):
                raise WorkbenchError(
                    f"{path} is not an earlier, unedited {output.kind}, and its content would be lost; "
                    "choose another name, or replace it with --force"
                )

    def write(self, output: Output, data: bytes) -> None:
        """Write the file whole and durably, or leave the old one alone."""
        self.check(output)
        if _is_stream(output.path):  # It must not be replaced, nor a log behind it emptied.
            try:
                with output.path.open("ab") as stream:
                    stream.write(data)
            except OSError as error:
                raise WorkbenchError(f"cannot write {output.path}: {error.strerror}") from error
            return
        with replacing(output.path) as scratch, scratch.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if receipt := self._receipt(output):
            with suppress(OSError):  # Without a receipt, the file is judged by its looks.
                receipt.parent.mkdir(parents=True, exist_ok=True)
                with receipt.open("a") as hashes:
                    print(sha256(data).hexdigest(), file=hashes)

    def _receipt(self, output: Output) -> Path | None:
        name = sha256(os.fsencode(f"{output.kind} {os.path.realpath(output.path)}")).hexdigest()
        return self.receipts / name if self.receipts else None

    def _would_lose_content(self, output: Output) -> bool:
        if not os.path.exists(output.path):
            return False
        receipt = self._receipt(output)
        try:
            old = read_bytes(output.path, limits.TABLE_FILE_BYTES)
            if not old.strip():
                return False
            if receipt and os.path.isfile(receipt):
                is_earlier = sha256(old).hexdigest().encode() in read_bytes(receipt, limits.TABLE_FILE_BYTES)
            else:
                is_earlier = output.looks_earlier(old)
            return not is_earlier and not output.holds_nothing_new(old)
        except WorkbenchError:  # It, or its receipt, cannot be read as that kind of file.
            return True


def _is_stream(path: Path) -> bool:
    is_special = os.path.exists(path) and (path.is_char_device() or path.is_fifo())
    return is_special or str(path).startswith(("/dev/std", "/dev/fd/"))


def _is_same(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
