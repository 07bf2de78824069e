"""Holdout accuracy after tuning: python benchmarks/tuning.py MANIFEST PACK [--by COLUMN] [--class CLASS]

Each figure is a mean over 8 splits, with its range, beside a linear probe on the same labels.
Targets for the attire data: 97% overall, 92% for the worst group, 90% for `dance`. For EuroSAT: 60%.
With --few, the mean after tuning should be no lower than the untuned pack's.
"""

import argparse
import time
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

import workbench
from audits.data.labels import Classes, match_labels
from audits.holdout.dev import DevSet
from audits.improve.tuning import tune_pack
from audits.improve.tuning.fitting import importance
from audits.improve.tuning.selection import deal_folds
from audits.study import Study
from descriptor_store.history import Store


def probe(dev, labels):
    """Logistic regression on the embeddings, with tuning's image weights and folds."""
    vectors, known = dev.collection.images.vectors.astype(np.float32), labels[dev.rows]
    groups = dev.groupings[-1].codes if dev.groupings else np.zeros_like(known)
    weights, folds = importance(known, groups), deal_folds(dev.families, known, groups)

    def fitted(strength, chosen):
        model = LogisticRegression(C=strength, max_iter=500)
        return model.fit(vectors[dev.rows[chosen]], known[chosen], weights[chosen])

    def validated(strength):
        return sum(
            weights[back] @ (fitted(strength, ~back).predict(vectors[dev.rows[back]]) == known[back])
            for back in (folds == fold for fold in np.unique(folds))
        )

    return fitted(max((1, 10, 100, 1000), key=validated), folds >= 0).predict(vectors)


def fewer(dev, pack, count, seed):
    """The same data with only `count` of its dev images as dev."""
    data = dev.collection.data
    kept = np.isin(np.arange(len(data)), np.random.default_rng(seed).permutation(dev.rows)[:count])
    split = np.where(kept, "dev", "holdout").tolist()
    table = replace(data.table, header=[*data.table.header, "split"], columns=[*data.table.columns, split])
    return DevSet(dev.engine, replace(dev.collection, data=replace(data, table=table)), pack)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("pack")
    parser.add_argument("--by", default=())
    parser.add_argument("--class", dest="label")
    parser.add_argument("--few", type=int, nargs="*", default=[], help="also tune on this many dev images")
    parser.add_argument("--salt", default="report", help="the splits are SALT-0 to SALT-7")
    options = parser.parse_args()
    pack = workbench.load_pack(options.pack)
    study = Study(Store(), options.manifest, by=options.by)
    engine = study.engine(pack)
    collection = study.collection(engine)
    labels = match_labels(collection.data, Classes(pack))
    figures, chosen, seconds = defaultdict(lambda: defaultdict(list)), defaultdict(Counter), []

    def predict(own):
        return engine.top1(collection.images.vectors, engine.prototypes(own)).classes

    def record(method, predictions, holdout):
        right, own = labels.is_right(predictions), figures[method]
        own["all"].append(right[holdout].mean())
        for grouping in collection.groupings:
            named = set(grouping.codes[holdout]) - {grouping.blank}
            own["worst group"].append(min(right[holdout & (grouping.codes == g)].mean() for g in named))
        if options.label:
            own[options.label].append(
                right[holdout & (labels.classes == pack.class_index(options.label))].mean()
            )

    for number in range(8):
        dev = DevSet(engine, collection, pack, f"{options.salt}-{number}")
        holdout = ~dev.mask & collection.images.readable
        record("untuned", predict(pack), holdout)
        for count in [*options.few, None]:
            method = f"tuned on {count}" if count else "tuned"
            start = time.process_time()
            tuning = tune_pack(fewer(dev, pack, count, number) if count else dev, pack)
            seconds += [] if count else [time.process_time() - start]
            chosen[method][tuning.setting] += 1
            record(method, predict(tuning.pack), holdout)
        record("linear probe", probe(dev, labels.classes), holdout)

    for method, own in figures.items():
        cells = [
            f"{name} {100 * np.mean(x):.1f} ({100 * min(x):.1f}-{100 * max(x):.1f})"
            for name, x in own.items()
        ]
        print(f"{method:14}", *cells, dict(chosen[method]) or "", sep="  ")
    print(f"{np.mean(seconds):.1f} s of CPU for each tuning on all of dev")


if __name__ == "__main__":
    main()
