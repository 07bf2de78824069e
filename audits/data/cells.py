"""Typed values, from JSON, Parquet or a DataFrame, as the text that a spreadsheet would hold."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from descriptor_store.common.tables import cell_text


def typed_text(value: object) -> str:
    if type(value) is float:
        return cell_text(value) if value == value else ""
    if isinstance(value, np.floating):
        value = float(str(value))  # A float32 0.1 is not 0.10000000149.
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        value = [item if isinstance(item, dict) else typed_text(item) for item in items]
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    text = cell_text(value).strip()
    is_missing = not isinstance(value, str) and text in ("nan", "NaN", "<NA>", "NaT")
    return "" if is_missing else text


def typed_texts(values: Iterable[Any]) -> list[str]:
    """`typed_text` of each value, without a call for the usual kinds."""
    return [v.strip() if type(v) is str else str(v) if type(v) is int else typed_text(v) for v in values]
