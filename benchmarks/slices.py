"""Whether slices find known groups unaided: python -m benchmarks.slices MANIFEST PACK COLUMN [GROUP...]

A GROUP is found if it makes up 80% of one of the three weakest slices. The column is used only to mark the
result. Target on the attire data with narrow.csv: `culture Spain "United Kingdom"` are both found.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from audits.study import Study
from descriptor_store.history import Store

WEAKEST, PURITY = 3, 0.8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("manifest", "pack", "column"):
        parser.add_argument(name)
    parser.add_argument("groups", nargs="*")
    parser.add_argument("--salts", nargs="+", default=[f"split {number}" for number in range(8)])
    options, found = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder) / "store.sqlite") as store:
        study = Study(store, options.manifest)
        groups = study.data.table.column(options.column)
        for salt in (None, *options.salts):
            pure, cells = set(), []
            for weak in study.slices(options.pack, salt=salt).slices[:WEAKEST]:
                [(group, count)] = Counter(groups[row] for row in weak.rows).most_common(1)
                cells.append(f"{group or '(blank)'} {count / weak.n:.0%} pure, {weak.correct}/{weak.n} right")
                if count >= PURITY * weak.n:
                    pure.add(group)
            print(f"{salt or 'default':<8}", " | ".join(cells))
            if salt:
                found.update([*pure, *(["all"] if pure >= set(options.groups) else [])])
    for group in (*options.groups, "all") if options.groups else ():
        print(f"{group}: found with {found[group]} of {len(options.salts)} salts")


if __name__ == "__main__":
    main()
