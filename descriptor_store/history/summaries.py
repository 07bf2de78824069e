"""The part of an audit's result that is kept with a version and travels in its exports."""

from typing import Any

from descriptor_store.documents import Document, portable_model

_ROW = ("name", "n", "correct_before", "correct_after", "fixed", "broken")
_MOST_GROUPS = 200


def summarize(result: Document) -> Document:
    """Picks keys by name, so that no local path or per-image row gets in. See pack.schema.json."""
    groups = result.get("groups", [])
    return {
        "verdict": result["verdict"],
        "reasons": list(result.get("reasons", [])),
        "by": list(result.get("by", [])),
        **{key: _named(result[key]) for key in ("before", "after", "data", "model") if result.get(key)},
        "overall": _row(result["overall"]),
        "groups": [*map(_row, sorted(groups, key=_accuracy)[:_MOST_GROUPS])],
        "group_count": len(groups),
        "skipped": len(result.get("skipped", [])),
    }


def _named(source: Document) -> Document:
    return {"name": portable_model(source["name"]), "hash": source["hash"]}


def _row(row: Document) -> dict[str, Any]:
    return {key: row.get(key) for key in _ROW}


def _accuracy(row: Document) -> float:
    return float(row["correct_after"] / row["n"]) if row["n"] else 1.0
