"""An audit and an edit on a GPU, transfers included: python -m benchmarks.device_audit

Both sides start from float16 vectors in the host's memory, with every prompt encoded. The peer is a careful
torch script: it sends the vectors once through pinned memory, keeps them on the device, multiplies in
float16 and counts there. It computes no interval, test or hash, and records nothing. Target: 2x.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace

import numpy as np
import torch

from audits.compare.audit import AuditOptions, run_audit, with_controls
from audits.compare.predictions import Side
from audits.engine import Engine
from audits.holdout.dev import DevSet
from audits.models.devices import Runtime
from audits.study import Study
from benchmarks.harness import best_of, hardware
from benchmarks.synthetic import unit_vectors
from descriptor_store import edits
from descriptor_store.history import Store
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant
from tests.synthetic import MadeUpModel, collection_of

CLASSES, GROUPS, BLOCK = 1000, 12, 1 << 16
# The peer's scores are rounded to float16, which decides some near ties otherwise.
MOST_DISAGREEMENT = 0.005


class Peer:
    def __init__(self, vectors, labels, groups, device):
        self.device = device
        self.images = torch.empty(vectors.shape, dtype=torch.float16, device=device)
        for start in range(0, len(vectors), BLOCK):
            block = torch.from_numpy(vectors[start : start + BLOCK])
            block = block.pin_memory() if device.startswith("cuda") else block
            self.images[start : start + BLOCK].copy_(block, non_blocking=True)
        self.labels = torch.from_numpy(labels).to(device)
        self.cells = self.labels * GROUPS + torch.from_numpy(groups).to(device)

    def right(self, prototypes):
        """The number of right answers in each class and group."""
        rows, classes = (
            torch.from_numpy(a).to(self.device) for a in (prototypes.vectors, prototypes.classes)
        )
        winners = torch.cat([(block @ rows.T).argmax(1) for block in self.images.split(BLOCK)])
        counts = torch.zeros(CLASSES * GROUPS, dtype=torch.int64, device=self.device)
        return counts.index_add_(0, self.cells, (classes[winners] == self.labels).long()).cpu().numpy()


def pack_of(variants):
    def variant(number, kind):
        return Variant(f"kind {kind} of c{number}" if kind else None, (Descriptor("a mark"),))

    kinds = range(variants // CLASSES)
    return Pack(tuple(PackClass(f"c{n}", tuple(variant(n, kind) for kind in kinds)) for n in range(CLASSES)))


def time_size(count, variants, device, store):
    """Each row's name, our time and right answers, and the peer's."""
    engine, before = Engine(MadeUpModel(512), device=device), pack_of(variants)
    after = edits.add_descriptor(before, "c0", "one more")
    old, new = engine.prototypes(before), engine.prototypes(after)
    labels, groups = np.arange(count) % CLASSES, np.random.default_rng(0).integers(0, GROUPS, count)
    vectors = unit_vectors(count, 0)
    for start in range(0, count, BLOCK):
        vectors[start : start + BLOCK] += old.vectors[old.class_starts[labels[start : start + BLOCK]]] / 6
    split = ["dev"] * (count - 1) + ["test"]
    collection = collection_of(
        engine, vectors, ["group"], label=[f"c{n}" for n in labels], group=groups, split=split
    )
    study, options = Study(store), AuditOptions()
    packs = [new, old, new, new, new, engine.prototypes(after.baseline())]  # Controls cost as the pack does.

    def our_audit():
        unsent = replace(collection, images=replace(collection.images))
        sides = (Side(study.resolve(pack), engine, unsent) for pack in (before, after))
        audit = with_controls(run_audit(store, *sides, options, study.invocation), engine, options)
        return audit.overall.correct_after

    def our_scoring():
        matrix = engine.matrix(vectors)
        found = [matrix.top1(prototypes).classes for prototypes in packs]
        return (found[0] == labels).sum()

    def peer_audit():
        peer = Peer(vectors, labels, groups, device)
        found = [*map(peer.right, packs)]
        return found[0].sum()

    theirs = best_of(3, peer_audit)
    yield "an audit with 3 controls", best_of(3, our_audit), theirs
    yield "its transfer and scoring alone", best_of(3, our_scoring), theirs
    dev, peer = DevSet(engine, collection, before), Peer(vectors, labels, groups, device)
    scored = dev.score(before)
    ours = best_of(5, lambda: dev.figures(scored, dev.score(after, scored)).overall.correct_after)
    yield "an edit, with its figures", ours, best_of(5, lambda: peer.right(new).sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda", help="cpu only tries this script out")
    parser.add_argument("--images", type=int, default=1_000_000)
    options = parser.parse_args()
    Runtime.scoring_device = options.device  # Or a CPU would score with NumPy.
    card = torch.cuda.get_device_name(options.device) if options.device.startswith("cuda") else options.device
    print(f"{hardware()}, {card}, {options.images:,} images\n")
    print("| work | variants | ours, ms | peer, ms | ratio | target |\n" + "|---" * 6 + "|")
    all_agree = True
    with tempfile.TemporaryDirectory() as scratch, Store(f"{scratch}/store.sqlite") as store:
        os.environ["WORKBENCH_CACHE"] = scratch
        for variants in (1000, 5000):
            for name, ours, theirs in time_size(options.images, variants, options.device, store):
                agrees = abs(ours[1] - theirs[1]) <= MOST_DISAGREEMENT * options.images
                all_agree &= agrees
                ratio = theirs[0] / ours[0]
                target = "none" if card == "cpu" else f"2x, {'met' if ratio >= 2 else 'missed'}"
                times = f"{1000 * ours[0]:,.0f} | {1000 * theirs[0]:,.0f} | {ratio:.2f}x"
                print(f"| {name} | {variants:,} | {times} | {target}{'' if agrees else ', DISAGREES'} |")
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
