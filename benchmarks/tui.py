"""How long the app keeps a person waiting: python -m benchmarks.tui [--only PART] [--beside DIR]

The real command runs in a pseudo-terminal, and the clock stops when the text arrives there. The model is
the real ViT-B/32. The targets are for 2 cores.

edits     1,000 classes and 50,000 cached images, whose vectors are synthetic. First paint within a second,
          before torch is imported; from an edit to fresh figures, 60 ms with the save and the text encoding.
uncached  10 classes, and generated JPEG files; the cache knows neither them nor the prompts. First figures
          on 1,500 images 5 times as soon as release 0.1.0 (see --beside), and no later on 50,000.
"""

import argparse
import fcntl
import json
import os
import pty
import random
import select
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from audits.cache import KEY_BYTES
from audits.data import read_dataset
from audits.embedding.images import image_table
from audits.engine import Engine
from audits.images.sources import identify
from descriptor_store.common.progress import silent
from descriptor_store.common.tables import write_table
from descriptor_store.history import Store
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant

COLOURS = "red blue green golden black white grey brown striped spotted"
SHAPES = "long round narrow curved flat pointed heavy tiny smooth ragged"
THINGS = "bird boat chair flower tower beetle fish hat lamp bridge"
PARTS = "tail handle roof edge base wing stem neck rim surface"
DESCRIPTORS, GROUPS, PATIENCE_SECONDS = 8, 12, 600
FIRST_FIGURES = "Dev figures of @1"
CODE = Path(__file__).parents[1]


def phrase(rng: random.Random) -> str:
    return "a {}, {} {}".format(*(rng.choice(words.split()) for words in (SHAPES, COLOURS, PARTS)))


def generated_pack(classes: int) -> Pack:
    rng = random.Random(0)
    names = [f"{c} {s} {t}" for c in COLOURS.split() for s in SHAPES.split() for t in THINGS.split()]
    described = ([Descriptor(phrase(rng)) for _ in range(DESCRIPTORS)] for _ in names)
    return Pack(tuple(PackClass(n, (Variant(None, tuple(d)),)) for n, d in zip(names[:classes], described)))


def cached_data(folder: Path, pack: Pack, images: int) -> Path:
    """Tiny distinct files, each with a vector near its class's prototype, so that edits move figures."""
    manifest = folder / f"{len(pack.classes)}-{images}" / "manifest.csv"
    if manifest.exists():
        return manifest
    manifest.parent.mkdir(parents=True, exist_ok=True)
    rng, engine = np.random.default_rng(0), Engine()
    labels = np.arange(images) % len(pack.classes)
    rows = [["path", "label", "region"]]
    for number, label in enumerate(labels.tolist()):
        (manifest.parent / f"{number}.png").write_text(f"{manifest.parent.name} {number}")
        rows.append([f"{number}.png", pack.classes[label].name, f"region {rng.integers(GROUPS)}"])
    partial = manifest.with_name("partial.csv")
    partial.write_bytes(write_table(rows))

    prototypes = engine.prototypes(pack).vectors.astype(np.float32)
    prototypes /= np.linalg.norm(prototypes, axis=1, keepdims=True)
    vectors = 2 * prototypes[labels] - prototypes.mean(axis=0)
    vectors += 0.2 * rng.standard_normal(vectors.shape, np.float32)
    digests, _ = identify(read_dataset(partial).sources, silent)
    keys = np.ascontiguousarray(digests[:, :KEY_BYTES]).view(np.uint64)
    table = image_table(engine.model, engine.runtime)
    records, _ = table.get(keys)
    records["vector"] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    records["phashes"] = rng.integers(0, 2**64, (images, 2), np.uint64)
    table.put(keys, records)
    return partial.rename(manifest)


def photo_data(folder: Path, pack: Pack, images: int) -> Path:
    """JPEG files of random blots, no two alike. Grain makes them 70 kB, as 500-px photos are."""
    manifest = folder / f"photos-{images}" / "manifest.csv"
    if not manifest.exists():
        manifest.parent.mkdir(parents=True, exist_ok=True)
        rng, rows = np.random.default_rng(images), [["path", "label", "region"]]
        grain = Image.fromarray(rng.integers(0, 17, (375, 500), np.uint8)).convert("RGB")
        for number in range(images):
            blots = Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8))
            grainy = ImageChops.add(blots.resize(grain.size), grain, offset=-8)
            grainy.save(manifest.parent / f"{number}.jpg", quality=92)
            label = pack.classes[number % len(pack.classes)].name
            rows.append([f"{number}.jpg", label, f"region {rng.integers(GROUPS)}"])
        manifest.write_bytes(write_table(rows))
    return manifest


class Terminal:
    def __init__(self, arguments: list[str], columns: int, lines: int, code: Path = CODE) -> None:
        self._end, far_end = pty.openpty()
        fcntl.ioctl(far_end, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))
        environment = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        environment |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self._since = time.perf_counter()
        command = [sys.executable, "-m", "workbench", *arguments]
        self._process = subprocess.Popen(
            command, stdin=far_end, stdout=far_end, stderr=far_end, env=environment, cwd=code
        )
        os.close(far_end)

    def send(self, keys: str) -> None:
        self._since = time.perf_counter()
        os.write(self._end, keys.encode())

    def seconds_until(self, text: str) -> float:
        """Counted from the last keys, or from the start."""
        seen = b""
        while text.encode() not in seen:
            if not select.select([self._end], [], [], PATIENCE_SECONDS)[0]:
                raise SystemExit(f"the app never showed {text!r}")
            seen = seen[-200:] + os.read(self._end, 1 << 16)
        return time.perf_counter() - self._since

    def idle(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self._end], [], [], left)[0]:
                os.read(self._end, 1 << 16)

    def has_torch(self) -> bool | None:
        maps = Path(f"/proc/{self._process.pid}/maps")
        return "libtorch" in maps.read_text() if maps.exists() else None

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
        os.close(self._end)


def edit_times(terminal: Terminal, edits: int) -> str:
    times, rng = [], random.Random()
    for version in range(2, edits + 2):
        terminal.send("hjlje")  # The next class, its first descriptor, edit.
        terminal.idle(1)
        # Words that no run has encoded, and Enter before the preview can start to encode them.
        terminal.send(f"\x15\x1b[200~{phrase(rng)} with {rng.randrange(10**4)} places\x1b[201~")
        terminal.idle(0.1)
        terminal.send("\r")
        times.append(1000 * terminal.seconds_until(f"Dev figures of @{version}"))
        terminal.idle(0.5)
    slow = statistics.quantiles(times, n=10)[-1]
    return f"{statistics.median(times):.0f} ms; 9 in 10 within {slow:.0f} ms"


def time_edits(store: Path, manifest: Path, pack: Pack, size: tuple[int, int], edits: int) -> None:
    with Store(store) as opened:
        opened.commit("pack", pack, "Start")
    arguments = ["pack", "--store", str(store), "--data", str(manifest), "--by", "region"]
    paints, had_torch = [], []
    for _ in range(5):
        terminal = Terminal(arguments, *size)
        paints.append(terminal.seconds_until(pack.classes[0].variants[0].descriptors[0].text))
        had_torch.append(terminal.has_torch())
        terminal.close()

    terminal = Terminal(arguments, *size)
    try:
        ready = terminal.seconds_until(FIRST_FIGURES)
        terminal.idle(10)  # The text tower loads.
        edited = edit_times(terminal, edits)
    finally:
        terminal.close()
    torch = "unknown" if None in had_torch else "yes" if any(had_torch) else "no"
    print(f"{size[0]}x{size[1]}")
    print(f"  first paint      {statistics.median(paints):.2f} s (target 1); torch imported by then: {torch}")
    print(f"  first figures    {ready:.2f} s")
    print(f"  edit to figures  {edited} (target 60)")


def start_uncached(code: Path, scratch: Path, manifest: Path, pack: Pack) -> closing[Terminal]:
    """The app on a new store, with a cache that holds nothing but what it knows of the model."""
    cache, file = scratch / f"cache-{code.name}", scratch / "pack.json"
    os.environ["WORKBENCH_CACHE"] = str(cache)
    for section in ("files", "images", "prompts"):
        shutil.rmtree(cache / section, ignore_errors=True)
    file.write_text(json.dumps({c.name: [d.text for d in c.variants[0].descriptors] for c in pack.classes}))
    store = ["--store", f"{tempfile.mkdtemp(dir=scratch)}/store.sqlite"]
    command = [sys.executable, "-m", "workbench", "import", str(file), "--as", "pack", *store]
    subprocess.run(command, cwd=code, check=True, capture_output=True)
    return closing(Terminal(["pack", *store, "--data", str(manifest), "--by", "region"], 80, 24, code))


def time_uncached(folder: Path, scratch: Path, other_code: Path | None) -> None:
    pack = generated_pack(10)
    trial, few, many = (photo_data(folder, pack, images) for images in (30, 1500, 50_000))

    def first_figures(code: Path, manifest: Path) -> float:
        with start_uncached(code, scratch, manifest, pack) as terminal:
            return terminal.seconds_until(FIRST_FIGURES)

    print(f"uncached images, load {os.getloadavg()[0]:.1f}")
    first_figures(CODE, trial)  # A model's first use inspects its files.
    print(f"  first figures of  1,500  {(ours := first_figures(CODE, few)):.1f} s")
    with start_uncached(CODE, scratch, many, pack) as terminal:
        print(f"  first figures of 50,000  {terminal.seconds_until(FIRST_FIGURES):.1f} s")
        print(f"  an edit while they grow  {edit_times(terminal, len(pack.classes) - 1)}")
    if other_code:
        first_figures(other_code, trial)
        theirs = first_figures(other_code, few)
        print(f"  first figures of  1,500  {theirs:.1f} s in {other_code}: {theirs / ours:.1f}x (target 5)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--classes", type=int, default=1000, help="at most 1,000")
    parser.add_argument("--images", type=int, default=50_000)
    parser.add_argument("--edits", type=int, default=21)
    parser.add_argument("--folder", type=Path, help="keep the data and the cache here, for the next run")
    parser.add_argument("--only", choices=("edits", "uncached"))
    parser.add_argument("--beside", type=Path, help="a checkout of other code, to time on 1,500 uncached")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).absolute()
        if options.only != "edits":
            time_uncached(folder, Path(scratch), options.beside)
        if options.only == "uncached":
            return
        os.environ["WORKBENCH_CACHE"] = str(folder / "cache")
        pack = generated_pack(options.classes)
        manifest = cached_data(folder, pack, options.images)
        print(f"{len(pack.classes):,} classes, {options.images:,} images, load {os.getloadavg()[0]:.1f}")
        for size in ((80, 24), (160, 50)):
            time_edits(Path(scratch) / f"{size[0]}.sqlite", manifest, pack, size, options.edits)


if __name__ == "__main__":
    main()
