"""Checking data, and comparing models on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from audits.compare.findings import Audit
from audits.data import read_dataset
from audits.data.check import Checked, check_data
from audits.options import PAPER_MODELS, DataOptions
from descriptor_store.common.progress import silent
from workbench.api.auditing import audit
from workbench.api.settings import Ref, Settings, as_columns, load_pack


def check(
    data: str | Path,
    pack: Ref | None = None,
    *,
    by: str | Sequence[str] = (),
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Checked:
    """Find unreadable files, copies, unknown labels and thin groups. No model is loaded."""
    loaded = None if pack is None else load_pack(pack, **settings)
    return check_data(read_dataset(data, reading), loaded, as_columns(by), settings.get("progress", silent))


def compare_models(
    data: str | Path,
    ref: Ref,
    models: Sequence[str] = PAPER_MODELS,
    *,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> list[Audit]:
    """The paper's comparison: class names against descriptors, for each model. Nothing is recorded."""
    pack = load_pack(ref, **settings)
    each: list[Settings] = [{**settings, "model": model} for model in models]
    return [audit(data, pack, controls=0, reading=reading, **own) for own in each]
