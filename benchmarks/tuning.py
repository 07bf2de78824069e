"""Holdout accuracy after `tune` and `improve`: python -m benchmarks.tuning DATA_FOLDER [CASE...]

Each figure is a mean over 8 splits, with its range, beside a linear probe on the same labels.
With --few, no result should be more than a point below its start. With --hide, each class in turn has no
dev images, alone or with the next few, and should stay within about 5 points.
satellite-pool.json was model-written, without sight of the images.
"""

import argparse
import json
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import workbench
from audits.data.labels import Classes, match_labels
from audits.holdout.dev import DevSet
from audits.improve.loop.improving import ImproveOptions, improve_pack
from audits.improve.tuning import tune_pack
from audits.improve.tuning.selection import lesson_of
from audits.improve.tuning.validation import Validation
from audits.study import Study
from descriptor_store.history import Store
from descriptor_store.pack import Pack
from descriptor_store.providers import parse_provider
from tests.llm_server import LLMServer

SPLITS = 8


@dataclass(frozen=True)
class Case:
    """A row of the table. `judged_by` is a column that only the benchmark sees, unless `by` names it too."""

    data: str
    pack: str
    target: str
    by: tuple = ()
    judged_by: tuple = ()
    label: str | None = None
    unprotected: bool = False
    has_pool: bool = False
    only_names: bool = False


NARROW = Case("attire", "attire/narrow.csv", "96, worst 75", judged_by=("culture",), unprotected=True)
INCLUSIVE = Case(
    "attire", "attire/inclusive.csv", "98, worst 95, dance 94", ("culture",), ("culture",), label="dance"
)
CASES = {
    "clothing": Case("clothing", "clothing/names.json", "87"),
    "narrow": NARROW,
    "narrow-protected": replace(NARROW, target="none", unprotected=False),
    "inclusive": INCLUSIVE,
    "inclusive-unprotected": replace(INCLUSIVE, target="none", unprotected=True),
    "eurosat": Case("eurosat", "descriptors/descriptors_eurosat.json", "75", has_pool=True),
    "eurosat-no-llm": Case("eurosat", "descriptors/descriptors_eurosat.json", "none"),
    "pets": Case("pets", "descriptors/descriptors_pets.json", "87"),
    "pets-names": Case("pets", "descriptors/descriptors_pets.json", "none", only_names=True),
    "eurosat-names": Case("eurosat", "descriptors/descriptors_eurosat.json", "none", only_names=True),
    "attire-names": replace(NARROW, target="none", unprotected=False, only_names=True),
}


def satellite_reply(call):
    """The pool of the class that is asked about. It has no variants."""
    pool = json.loads(Path(__file__).with_name("satellite-pool.json").read_text())
    if call.wants_variants:
        return {"variants": []}
    return {"descriptors": next(texts for name, texts in pool.items() if f'of "{name}"' in call.prompt)}


class Trials:
    """One case's data, and the figures of each method on it."""

    def __init__(self, case, folder, store, server):
        self.case, self.store, self.pack = case, store, workbench.load_pack(folder / case.pack)
        if case.only_names:
            self.pack = Pack(self.pack.baseline().classes)
        manifest = folder / case.data / "manifest.csv"
        self.study = Study(store, manifest, by=case.by)
        self.engine = self.study.engine(self.pack)
        self.collection = self.study.collection(self.engine)
        self.groupings = Study(store, manifest, by=case.judged_by).collection(self.engine).groupings
        self.labels = match_labels(self.collection.data, Classes(self.pack))
        providers = [parse_provider(f"local:scripted@{server.url}")] if case.has_pool else []
        self.options = ImproveOptions(providers, unprotected=case.unprotected)
        self.figures, self.outcomes = defaultdict(lambda: defaultdict(list)), defaultdict(Counter)

    def split(self, salt):
        return DevSet(self.engine, self.collection, self.pack, salt)

    def only(self, rows):
        """The same data with just these rows as dev."""
        data = self.collection.data
        split = np.where(np.isin(np.arange(len(data)), rows), "dev", "holdout").tolist()
        table = replace(
            data.table, header=[*data.table.header, "split"], columns=[*data.table.columns, split]
        )
        return DevSet(self.engine, replace(self.collection, data=replace(data, table=table)), self.pack)

    def right(self, pack):
        predictions = self.engine.matrix(self.collection.images.vectors).top1(self.engine.prototypes(pack))
        return self.labels.is_right(predictions.classes)

    def learnt(self, dev):
        tuning = tune_pack(dev, self.pack, unprotected=self.case.unprotected)
        return {
            "tune": tuning.pack,
            "improve": improve_pack(self.store, dev, self.pack, self.options).tuning.pack,
        }

    def record(self, method, right, holdout):
        figures = self.figures[method]
        figures["all"].append(right[holdout].mean())
        for grouping in self.groupings:
            named = set(grouping.codes[holdout]) - {grouping.blank}
            figures["worst"].append(min(right[holdout & (grouping.codes == g)].mean() for g in named))
        if label := self.case.label:
            figures[label].append(
                right[holdout & (self.labels.classes == self.pack.class_index(label))].mean()
            )

    def whole(self, salt):
        """All of dev, through the use cases themselves."""
        dev = self.split(salt)
        self.record("start", self.right(self.pack), ~dev.mask)
        tuned = self.study.tune(self.pack, salt=salt, unprotected=self.case.unprotected)
        self.record("tune", self.right(tuned.pack), ~dev.mask)
        start = time.process_time()
        improved = self.study.improve(self.pack, f"pack-{time.time_ns()}", self.options, salt=salt)
        self.outcomes["seconds of CPU"][round(time.process_time() - start)] += 1
        self.outcomes["verdicts"][improved.audit.verdict] += 1
        self.outcomes["steps"][" + ".join(improved.improvement.steps)] += 1
        self.outcomes["descriptors added"][len(improved.unread)] += 1
        self.record("improve", self.right(improved.pack), ~dev.mask)
        self.record("linear probe", self.labels.is_right(self.probe(dev)), ~dev.mask)

    def few(self, salt, count):
        """The change from the start, with `count` labels a class."""
        dev = self.split(salt)
        rows = np.random.default_rng(list(salt.encode())).permutation(dev.rows)
        classes = self.labels.classes[rows]
        kept = np.concatenate([rows[classes == label][:count] for label in np.unique(classes)])
        start = self.right(self.pack)[~dev.mask].mean()
        for method, pack in self.learnt(self.only(kept)).items():
            self.figures[f"{method} on {count} a class"]["change"].append(
                self.right(pack)[~dev.mask].mean() - start
            )

    def hidden(self, salt, count):
        """The change in each class's accuracy when dev has no image of `count` classes, itself among them."""
        dev, start, labels = self.split(salt), self.right(self.pack), np.unique(self.labels.classes)
        for first in range(len(labels)):
            hidden = np.roll(labels, -first)[:count]
            shown = np.flatnonzero(dev.mask & ~np.isin(self.labels.classes, hidden))
            for method, pack in self.learnt(self.only(shown)).items():
                changes = self.right(pack).astype(float) - start
                for label in hidden:
                    change = changes[self.labels.classes == label].mean()
                    self.figures[f"{method}, hidden"][self.pack.classes[label].name].append(change)
                    self.outcomes[f"{method} lost over 5 points"][bool(change < -0.0501)] += 1

    def probe(self, dev):
        """Logistic regression on the embeddings, with tuning's image weights and folds."""

        def fitted(strength, lesson):
            model = LogisticRegression(C=strength, max_iter=500)
            return model.fit(lesson.vectors.astype(np.float32), lesson.labels.classes, lesson.importance)

        def validated(strength):
            return sum(
                whole.importance[back] @ (fitted(strength, rest).predict(dev.vectors[back]) == known[back])
                for back, rest in Validation(dev, whole)
            )

        whole, known = lesson_of(dev, self.pack, True, None), self.labels.classes[dev.rows]
        return fitted(max((1, 10, 100, 1000), key=validated), whole).predict(self.collection.images.vectors)

    def show(self):
        for method, figures in self.figures.items():
            cells = [
                f"{name} {100 * np.mean(x):.1f} ({100 * min(x):.1f} to {100 * max(x):.1f})"
                for name, x in figures.items()
            ]
            print(f"  {method:22}", *cells, sep="  ")
        for name, counts in self.outcomes.items():
            print(f"  {name}: {dict(sorted(counts.items()))}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="holds attire/, clothing/, eurosat/, pets/ and descriptors/"
    )
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--few", type=int, nargs="*", default=[], help="learn from this many labels a class")
    parser.add_argument("--hide", type=int, nargs="?", const=1, help="hide this many classes from dev")
    parser.add_argument("--splits", type=int, default=SPLITS)
    parser.add_argument("--salt", default="final", help="the splits are SALT-0, SALT-1 and so on")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Store(Path(scratch, "store.sqlite")) as store,
        LLMServer(satellite_reply) as server,
    ):
        for name in options.cases or CASES:
            print(f"{name}, target: {CASES[name].target}", flush=True)
            trials = Trials(CASES[name], options.folder, store, server)
            for salt in (f"{options.salt}-{number}" for number in range(options.splits)):
                for count in options.few:
                    trials.few(salt, count)
                if options.hide:
                    trials.hidden(salt, options.hide)
                if not options.few and not options.hide:
                    trials.whole(salt)
            trials.show()


if __name__ == "__main__":
    main()
