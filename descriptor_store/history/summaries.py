"""The part of an audit's result that is kept with a version and travels in its exports."""

from descriptor_store.common.local_paths import last_part
from descriptor_store.pack_json import Document

_ROW = ("name", "n", "correct_before", "correct_after", "fixed", "broken")
_MOST_GROUPS = 200


def summarize(result: Document) -> Document:
    """An audit's summary, with the least accurate of many groups. Keys are named, so no path gets in."""
    groups = result.get("groups", [])
    return {
        "verdict": result["verdict"],
        "reasons": list(result.get("reasons", [])),
        "by": list(result.get("by", [])),
        **{key: _named(key, result[key]) for key in ("before", "after", "data", "model") if result.get(key)},
        "overall": _row(result["overall"]),
        "groups": [_row(group) for group in sorted(groups, key=_accuracy)[:_MOST_GROUPS]],
        "group_count": len(groups),
        "skipped": len(result.get("skipped", [])),
    }


def _named(key: str, source: Document) -> Document:
    # The slash in a model's name parts its architecture from its weights.
    return {"name": source["name"] if key == "model" else last_part(source["name"]), "hash": source["hash"]}


def _row(row: Document) -> Document:
    return {key: row.get(key) for key in _ROW}


def _accuracy(row: Document) -> float:
    return float(row["correct_after"] / row["n"]) if row["n"] else 1.0
