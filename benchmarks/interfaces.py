"""The same work from the command line, from Python with a CSV, and from Python with a DataFrame."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import pandas as pd

import workbench
from benchmarks import synthetic
from benchmarks.commands import cached_collection, run
from benchmarks.harness import best_of, hardware
from descriptor_store.formats import flat

REPEATS = 2  # The first may have prompts to encode.


def report(name, size, command, call, *inputs):
    times = [min(run(*command)[0] for _ in range(REPEATS))] if command else [None]
    times += [best_of(REPEATS, lambda given=given: call(given))[0] for given in inputs]
    times += [None] * (3 - len(times))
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
    report("`compare`", size, ["compare", before, after, csv, *by], compare, *both)
    report("`flips`", size, ["flips", csv, *edit], flips, *both)
    report("`class_scores`", size, None, scores, *both)
    report("`embed -o`", size, ["embed", csv, "-o", vectors, "--force"], embed, *both)
    command = ["audit", bare, *edit, "--controls", 0, "--vectors", vectors]
    report("`audit --vectors`, no files", size, command, from_vectors, bare, frame.drop(columns="path"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[1_000, 100_000])
    sizes = parser.parse_args().images
    print(
        f"{hardware()}\n\n| work | rows | command, s | Python, CSV | Python, DataFrame |\n" + "|---" * 5 + "|"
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
        for size in sizes:
            csv = cached_collection(Path(name, f"images {size}"), size, flat.read(lists, "menon"))
            time.sleep(2)  # Files younger than this are read again each time.
            time_data(csv, base, ours)


if __name__ == "__main__":
    main()
