"""The same work from the command line, from Python with a CSV, and from Python with a DataFrame."""

import argparse
import json
import os
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd

import workbench
from audits.cache import cache_folder
from benchmarks import synthetic
from benchmarks.commands import cached_collection, run
from benchmarks.harness import best_of, hardware
from descriptor_store.formats import flat


def report(name, size, command, call, *inputs):
    """A command's first run finds only the images in the cache. Python's time is the better of two."""
    times = [None, None]
    if command:
        shutil.rmtree(cache_folder() / "prompts", ignore_errors=True)
        for file in cache_folder().glob("images/*/*.npz"):
            file.unlink()
        times = [run(*command)[0] for _ in times]
    times += [best_of(2, lambda given=given: call(given))[0] for given in inputs]
    times += [None] * (4 - len(times))
    cells = " | ".join("" if seconds is None else f"{seconds:.2f}" for seconds in times)
    print(f"| {name} | {size:,} | {cells} |", flush=True)


def time_data(csv, before, after):
    frame = pd.read_csv(csv)
    frame["path"] = [str(csv.parent / path) for path in frame.path]
    vectors, bare = csv.with_name("vectors.npy"), csv.with_name("no files.csv")
    frame.drop(columns="path").to_csv(bare, index=False)
    by, edit = ["--by", "region"], ["--after", after, "--before", before, "--by", "region"]
    size, both = len(frame), (csv, frame)

    def audit(data, **options):
        return workbench.audit(data, after, before, by="region", controls=0, **options)

    def compare(data):
        return workbench.compare(data, [before, after], by="region")

    def flips(data):
        return workbench.flips(data, after, before, by="region")

    def scores(data):
        return workbench.class_scores(after, data)

    def embed(data):
        return workbench.embed(data, output=vectors, force=True)

    def from_vectors(data):
        return audit(data, reading=workbench.DataOptions(vectors=vectors))

    report("`audit --controls 0`", size, ["audit", csv, *edit, "--controls", 0], audit, *both)
    parquet = csv.with_suffix(".parquet")
    frame.to_parquet(parquet)
    report("the same from Parquet", size, ["audit", parquet, *edit, "--controls", 0], audit, parquet)
    result = audit(csv)
    report("`Audit.to_frame`", size, None, lambda _: result.to_frame(), csv)
    report("`image_frame`", size, None, lambda _: workbench.image_frame(result), csv)
    command = ["audit", csv, *edit, "--controls", 0, "--slices"]
    report("`audit --slices`", size, command, partial(audit, slices=True), *both)
    report("`slices`", size, ["slices", after, csv], partial(workbench.slices, after), *both)
    report("`compare`", size, ["compare", before, after, csv, *by], compare, *both)
    report("`flips`", size, ["flips", csv, *edit], flips, *both)
    report("`class_scores`", size, None, scores, *both)
    report("`image_vectors`", size, None, workbench.image_vectors, *both)
    report("`embed -o`", size, ["embed", csv, "-o", vectors, "--force"], embed, *both)
    command = ["audit", bare, *edit, "--controls", 0, "--vectors", vectors]
    report("`audit --vectors`, no files", size, command, from_vectors, bare, frame.drop(columns="path"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[1_000, 100_000])
    sizes = parser.parse_args().images
    print(
        f"{hardware()}\n\n| work | rows | command | again | Python | Python, DataFrame |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(WORKBENCH_CACHE=f"{name}/cache", WORKBENCH_STORE=f"{name}/store.sqlite")
        lists = synthetic.descriptor_lists()
        first, *_, last = lists
        base, ours, theirs, merged = (
            Path(name, f"{side}.json") for side in ("base", "ours", "theirs", "merged")
        )
        base.write_text(json.dumps(lists))
        ours.write_text(json.dumps(lists | {first: [*lists[first], "a dusting of flour"]}))
        theirs.write_text(json.dumps(lists | {last: [*lists[last], "a woven pattern"]}))
        report(
            "`merge`",
            sum(map(len, lists.values())),
            ["merge", base, ours, theirs, "-o", merged],
            lambda path: workbench.merge(base, ours, theirs, path),
            merged,
        )
        graph = Path(name, "pack.onnx")
        command = ["export", base, "-o", graph, "--force"]
        report("`export` as ONNX", 5800, command, partial(workbench.export, base, force=True), graph)
        for size in sizes:
            csv = cached_collection(Path(name, f"images {size}"), size, flat.read(lists, "menon"))
            time.sleep(2)  # Files younger than this are read again each time.
            time_data(csv, base, ours)


if __name__ == "__main__":
    main()
