"""How long commands keep a person waiting, beside other code: python -m benchmarks.waiting OTHER [PART ...]

OTHER is a checkout of release 0.1.0. Each side has a cache and a store of its own.

dev      `worth`, `slices`, `suggest` and `tune` on 1,500 images that the cache lacks. Target: about 3x.
verdict  The first audit of a new pack of 1,000 classes, on 100,000 cached images.
edit     An audit after one edit, on a million cached images. Target: 2.5x.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import synthetic
from benchmarks.harness import hardware
from benchmarks.tui import CODE, generated_pack, photo_data
from tests.llm_server import LLMServer

# Each side fills its own cache, whose format is its own.
_FILL = """
import sys, pathlib
from benchmarks import commands, synthetic
from descriptor_store.formats import flat
pack = flat.read(synthetic.descriptor_lists(), "menon")
commands.cached_collection(pathlib.Path(sys.argv[1]), int(sys.argv[2]), pack)
"""


class Side:
    def __init__(self, code, folder):
        self.code, self.folder = code, folder
        folder.mkdir(parents=True, exist_ok=True)
        self.store = folder / "store.sqlite"
        self.store.unlink(missing_ok=True)
        self.environment = os.environ | {
            "PYTHONPATH": str(code),
            "PYTHONUNBUFFERED": "1",
            "WORKBENCH_CACHE": str(folder / "cache"),
            "WORKBENCH_STORE": str(self.store),
        }

    def python(self, *arguments):
        """The seconds until the first line of output, and until the end."""
        command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
        with tempfile.TemporaryFile("w+") as errors:
            with subprocess.Popen(
                command, cwd=self.code, env=self.environment, stdout=subprocess.PIPE, stderr=errors
            ) as process:
                process.stdout.readline()
                first = time.perf_counter() - start
                process.stdout.read()
            if process.returncode:
                errors.seek(0)
                sys.exit(f"{' '.join(command)} failed in {self.code}:\n{errors.read()}")
        return first, time.perf_counter() - start

    def run(self, *arguments):
        return self.python("-m", "workbench", *arguments)

    def load(self, name, lists):
        (self.folder / "pack.json").write_text(json.dumps(lists))
        self.run("import", self.folder / "pack.json", "--as", name)

    def forget(self, *sections):
        for section in sections:
            shutil.rmtree(self.folder / "cache" / section, ignore_errors=True)

    def audit_of(self, images):
        """The words of an audit of this many cached images."""
        manifest = self.folder / str(images) / "manifest.csv"
        if not manifest.exists():
            self.python("-c", _FILL, manifest.parent, images)
            time.sleep(2)  # Files younger than this are read again each time.
        return ["audit", manifest, "--by", "region"]


def report(name, ours, theirs):
    print(f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f}x |", flush=True)


def time_dev(sides, folder):
    pack = generated_pack(10)
    data = [photo_data(folder, pack, 1500), "--by", "region"]
    for side in sides:
        side.load("small", {cls.name: [d.text for d in cls.variants[0].descriptors] for cls in pack.classes})
        side.run("classify", "small", data[0].with_name("0.jpg"))

    def cold(side, command, *options):
        side.forget("files", "images")
        return side.run(command, "small", *options)[1]

    def answer(call):
        texts = {"descriptors": ["a red comb"]}
        return {"variants": [{"name": "wild kind", **texts}]} if call.wants_variants else texts

    worth = [cold(side, "worth", *data) for side in sides]
    report("`worth`, 1,500 uncached", *worth)
    report("`slices`, beside the other's `worth`", cold(sides[0], "slices", data[0]), worth[1])
    with LLMServer(answer) as server:
        provider = ["--provider", f"local:scripted@{server.url}"]
        report("`suggest`", *(cold(side, "suggest", *data, *provider) for side in sides))
    report("`tune`", *(cold(side, "tune", *data, "--as", "tuned") for side in sides))


def time_verdict(sides, _):
    times = []
    for side in sides:
        audit = side.audit_of(100_000)
        side.load("new", synthetic.descriptor_lists())
        side.run(*audit, "--after", "new", "--controls", 0)  # This hashes the files.
        side.forget("prompts")
        for file in side.folder.glob("cache/images/*/*.npz"):
            file.unlink()
        times.append(side.run(*audit, "--after", "new"))
    report("a new pack of 1,000 classes, until the verdict", *(first for first, _ in times))
    report("the same, until the end", *(last for _, last in times))


def time_edit(sides, _):
    lists, times = synthetic.descriptor_lists(), []
    for side in sides:
        audit = [*side.audit_of(1_000_000), "--after", "large"]
        side.load("large", lists)
        side.run(*audit, "--controls", 0)
        fresh, known = [], []
        for number, name in enumerate([*lists][:3], 1):
            side.run("add", "large", name, f"a dusting of {time.time_ns() % 10**6} grains")
            fresh.append(side.run(*audit, "--before", f"large@{number}")[1])
            known.append(side.run(*audit, "--before", f"large@{number}")[1])
        times.append((min(fresh), min(known)))
    report("an audit after one edit, a million images", *(fresh for fresh, _ in times))
    report("the same again, with no text to encode", *(known for _, known in times))


def main():
    parts = {"dev": time_dev, "verdict": time_verdict, "edit": time_edit}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument("parts", nargs="*", default=[*parts], help=", ".join(parts))
    parser.add_argument("--folder", type=Path, help="keep the data and the caches here, for the next run")
    options = parser.parse_args()
    print(f"{hardware()}\n\n| work | ours, s | other, s | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts:
            folder = (options.folder or Path(scratch)).absolute() / part
            parts[part](
                [Side(CODE, folder / "ours"), Side(options.other.absolute(), folder / "other")], folder
            )


if __name__ == "__main__":
    main()
