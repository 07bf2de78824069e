"""The cost of an edit as a history grows: python benchmarks/store.py [--classes N] [--versions N]

Targets, with 1,000 classes and 10,000 versions: an edit costs at most 1.5 times what it does
with 10 versions, and the file stays under 100 MB.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from descriptor_store import edits
from descriptor_store.history import Store
from descriptor_store.pack import Descriptor, Origin, Pack, PackClass, Variant

RNG = random.Random(0)
WORDS = ["".join(RNG.choices("abcdefghijklmnopqrstuvwxyz", k=RNG.randint(3, 9))) for _ in range(3000)]
DESCRIPTORS = 8


def phrase() -> str:
    return " ".join(RNG.choices(WORDS, k=6))


def generated_pack(classes: int) -> Pack:
    def generated_class(number: int) -> PackClass:
        origin = Origin("llm", "author", "openai:model", RNG.randbytes(32).hex(), RNG.randbytes(32).hex())
        descriptors = tuple(Descriptor(phrase(), origin=origin) for _ in range(DESCRIPTORS))
        return PackClass(f"{RNG.choice(WORDS)} {number}", (Variant(None, descriptors),))

    return Pack(tuple(map(generated_class, range(classes))))


def reword(pack: Pack) -> Pack:
    return edits.edit_descriptor(pack, RNG.choice(pack.classes).name, RNG.randrange(DESCRIPTORS), phrase())


def grown(path: Path, pack: Pack, versions: int) -> Store:
    store = Store(path)
    with store.transaction():  # One commit, as building the history is not what is timed.
        store.commit("pack", pack, "Start")
        for _ in range(versions - 1):
            store.edit("pack", reword, "Reword")
    return store


def median_ms(actions: list[Callable[[], object]], repeats: int) -> list[float]:
    """The actions take turns, so that a busy machine slows each alike."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(repeats):
        for action, own in zip(actions, times):
            start = time.perf_counter()
            action()
            own.append(1000 * (time.perf_counter() - start))
    return [*map(statistics.median, times)]


def command(store: Store, *args: str) -> None:
    words = [phrase() if arg == "TEXT" else arg for arg in args]
    line = [sys.executable, "-m", "workbench", *words, "--store", str(store.path)]
    run = subprocess.run(line, capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--versions", type=int, default=10_000)
    options = parser.parse_args()
    pack = generated_pack(options.classes)
    with (
        tempfile.TemporaryDirectory() as folder,
        grown(Path(folder, "short.sqlite"), pack, 10) as short,
        grown(Path(folder, "long.sqlite"), pack, options.versions) as long,
    ):

        def row(label: str, action: Callable[[Store], object], repeats: int) -> list[float]:
            times = median_ms([partial(action, store) for store in (short, long)], repeats)
            print(f"{label:26}" + "".join(f"{ms:14,.2f} ms" for ms in times))
            return times

        print(f"{'versions':26}{10:14}   {options.versions:14,}")
        sizes = [store.path.stat().st_size / 1e6 for store in (short, long)]
        print(f"{'file':26}" + "".join(f"{size:14.1f} MB" for size in sizes))
        few, many = row("edit", lambda store: store.edit("pack", reword, "Reword"), 31)
        row("reload", lambda store: store.load(store.head("pack")), 31)
        row("poll for changes", Store.revision, 31)
        row("workbench add", lambda store: command(store, "add", "pack", pack.classes[0].name, "TEXT"), 3)
        row("workbench log", lambda store: command(store, "log", "pack"), 3)
        row("workbench diff pack@1 pack", lambda store: command(store, "diff", "pack@1", "pack"), 3)
        row("workbench blame", lambda store: command(store, "blame", "pack"), 1)
    is_met = many <= 1.5 * few and sizes[1] < 100
    print("targets met" if is_met else "TARGETS MISSED")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
