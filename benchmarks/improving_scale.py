"""Worth, tuning and `improve` on made-up vectors: python -m benchmarks.improving_scale

Targets, with 1,000 classes, 5,800 descriptors and 17,000 dev images on 2 cores: tuning within 2 minutes,
worth within 10 seconds, and neither needs as much memory as the images-by-descriptors matrix, 390 MB.
`improve` has 10 minutes, which must also cover the prompts that it counts, as a real model encodes them.
"""

import os
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from audits.holdout.dev import DevSet
from audits.improve.loop.improving import ImproveOptions, improve_pack
from audits.improve.tuning import tune_pack
from audits.improve.worth import appraise
from descriptor_store.history import Store
from tests.synthetic import World


def measured(name, work):
    tracemalloc.start()
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    seconds = f"{time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"
    print(f"{name}: {seconds}, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at the peak", flush=True)
    tracemalloc.stop()
    return result


def main():
    world = World(classes=1000, variants=1, descriptors=(6, 6, 6, 6, 5), images=51_000, width=512, noise=0.5)
    dev = DevSet(world.engine, world.collection(by=()), world.pack)
    print(f"{world.pack.descriptor_count:,} descriptors, {len(dev.rows):,} dev images")
    measured("worth", lambda: appraise(dev, dev.score(world.pack)))
    tuning = measured("tune", lambda: tune_pack(dev, world.pack))
    before, after = (np.mean(world.right(pack)[~dev.mask]) for pack in (world.pack, tuning.pack))
    print(f"holdout: {before:.1%} → {after:.1%}, with the setting {tuning.setting!r}")
    known, cpu = len(world.engine.model.prompts), time.process_time()
    with Store(Path(os.environ["WORKBENCH_CACHE"], "store.sqlite")) as store:
        tuning = improve_pack(store, dev, world.pack, ImproveOptions()).tuning
    prompts = len(world.engine.model.prompts) - known
    print(f"improve: {time.process_time() - cpu:.1f} s of CPU, and {prompts:,} new prompts")
    print(f"holdout: {np.mean(world.right(tuning.pack)[~dev.mask]):.1%}, by {tuning.setting}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["WORKBENCH_CACHE"]:
        main()
