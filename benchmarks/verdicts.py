"""How often the gate passes simulated edits: python -m benchmarks.verdicts [AUDITS]"""

import sys

from audits.compare.gate import gate
from tests.audits.compare.simulation import GAINS, HARMLESS, LOSSES

SEEDS = range(1000, 1000 + int(sys.argv[1] if sys.argv[1:] else 200))

for truth in (*GAINS, *HARMLESS, *LOSSES):
    max_loss = 0.05 if truth in HARMLESS else None
    passed = sum(gate(truth.audit(seed), max_loss=max_loss).passed for seed in SEEDS)
    print(f"{passed / len(SEEDS):6.1%} pass, with max_loss={max_loss}: {truth}", flush=True)
