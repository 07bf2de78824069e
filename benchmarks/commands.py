"""Whole commands as a user runs them: cold, then warm, on small and large inputs.

Large collections are tiny files whose synthetic embeddings are put straight into the cache.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from audits.cache import keys_from_digests
from audits.embedding.images import image_table
from audits.engine import Engine
from benchmarks import synthetic
from benchmarks.harness import hardware
from descriptor_store.formats import flat

# A child's own peak, which wait4 would confuse with this process's.
_RUNNER = """
import atexit, sys
from benchmarks.harness import peak_mb
atexit.register(lambda: print(peak_mb(), file=sys.stderr))
from workbench.__main__ import main
main()
"""


def cached_collection(folder, count, pack):
    """A manifest of `count` images that the pack mostly gets right, in 12 groups."""
    engine = Engine(device="cpu")
    prototypes = engine.prototypes(pack).vectors.astype(np.float32)
    prototypes -= prototypes.mean(axis=0)
    table, names, lines = image_table(engine.model, engine.runtime), pack.class_names, ["path,label,region"]
    noise = np.random.default_rng(count)
    for start in range(0, count, 50_000):
        numbers = range(start, min(count, start + 50_000))
        contents = [f"{folder.name} {number}".encode() for number in numbers]
        for number, content in zip(numbers, contents):
            path = folder / f"{number // 1000}/{number}.jpg"
            if number % 1000 == 0:
                path.parent.mkdir(parents=True)
            path.write_bytes(content)
            lines.append(
                f"{number // 1000}/{number}.jpg,{names[number % len(names)]},region {noise.integers(12)}"
            )
        digests = np.frombuffer(b"".join(hashlib.sha256(own).digest() for own in contents), np.uint8)
        keys = keys_from_digests(digests.reshape(-1, 32))
        records, _ = table.get(keys)
        vectors = synthetic.unit_vectors(len(keys), start) + prototypes[np.array(numbers) % len(names)]
        records["vector"] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        records["phashes"] = noise.integers(0, 2**64, (len(keys), 2), np.uint64)
        table.put(keys, records)
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


def run(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-c", _RUNNER, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"workbench {' '.join(command[3:])} failed:\n{done.stderr}")
    return time.perf_counter() - start, float(done.stderr.split()[-1])


def report(name, *arguments, runs=2):
    (first, _), *later = results = [run(*arguments) for _ in range(runs)]
    again = f"{later[-1][0]:.2f}" if later else ""
    print(f"| {name} | {first:.2f} | {again} | {results[-1][1]:,.0f} |", flush=True)


def small_commands(scratch):
    demo = scratch / "demo"
    data, image = demo / "emoji.csv", demo / "images/bread.twemoji.png"
    report("`--help`", "--help")
    report("`demo`, 1,024 images", "demo", "--folder", demo)
    report("`import`", "import", demo / "emoji-inclusive.csv", "--as", "emoji")
    report("`check`", "check", data, "--pack", "emoji")
    report("`embed`", "embed", data)
    report("`classify`, one image", "classify", "emoji", image)
    report("`classify --multi`", "classify", "emoji", image, "--multi")
    report("`explain`", "explain", "emoji", image)
    report("`search`", "search", "emoji", "bread", data)
    report("`add`", "add", "emoji", "bread", "a dusting of flour", runs=1)
    report(
        "`audit --html` after that edit",
        "audit",
        data,
        "--after",
        "emoji",
        "--before",
        "emoji@1",
        "--html",
        scratch / "a.html",
    )
    report("`worth`", "worth", "emoji", data, "--by", "tradition")
    report("`tune`", "tune", "emoji", data, "--by", "tradition", "--as", "tuned", runs=1)
    report("`slices`", "slices", "emoji", data)
    report("`audit --slices`", "audit", data, "--after", "emoji", "--slices")
    report("`improve`", "improve", "emoji", data, "--as", "improved")
    report("`compare`, two packs", "compare", "emoji", "improved", data)
    report("`flips`", "flips", data, "--before", "emoji", "--after", "improved")
    report("`export` as ONNX", "export", "emoji", "-o", scratch / "emoji.onnx")
    report("`doctor --bench`", "doctor", "--bench", runs=1)


def large_commands(scratch, sizes):
    lists, file = synthetic.descriptor_lists(), scratch / "large.json"
    file.write_text(json.dumps(lists))
    report("`import`, 1,000 classes", "import", file, "--as", "large")
    for command in ("show", "log", "blame", "lint"):
        report(f"`{command}`", command, "large")
    for kind in ("pack", "safetensors"):
        report(f"`export` as {kind}", "export", "large", "--format", kind, "-o", scratch / f"out.{kind}")
    for size in sizes:
        data = cached_collection(scratch / f"images {size}", size, flat.read(lists, "menon"))
        time.sleep(2)  # Files younger than this are read again each time.
        audit = ["audit", data, "--after", "large", "--by", "region"]
        report(f"`audit --controls 0`, {size:,} cached images", *audit, "--controls", "0")
        report("`audit`, with 3 controls", *audit)
        if size == sizes[0]:
            report("`audit --json`", *audit, "--json")
            report("`search`", "search", "large", next(iter(lists)), data)
            report("`worth`", "worth", file, data, "--by", "region")
            report("`tune`", "tune", file, data, "--by", "region", "--as", "large-tuned", runs=1)
            report("`improve`", "improve", file, data, "--as", "large-improved", runs=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[100_000, 1_000_000])
    sizes = parser.parse_args().images
    print(f"{hardware()}\n\n| command | first run, s | again, s | peak MB |\n" + "|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(WORKBENCH_CACHE=f"{name}/cache", WORKBENCH_STORE=f"{name}/store.sqlite")
        small_commands(Path(name))
        large_commands(Path(name), sizes)


if __name__ == "__main__":
    main()
