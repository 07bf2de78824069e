"""The part of an audit's result that is kept with a version and travels in its exports."""

from descriptor_store.common.local_paths import last_part, portable_model
from descriptor_store.common.text import counted
from descriptor_store.pack_json import Document

_ROW = ("name", "n", "correct_before", "correct_after", "fixed", "broken")
_INPUTS = ("before", "after", "data", "model", "model_before")
_MOST_GROUPS = 200


def summarize(result: Document) -> Document:
    """An audit's summary, with the least accurate of many groups. Keys are named, so no path gets in."""
    groups = result.get("groups", [])
    return {
        "verdict": result["verdict"],
        "reasons": list(result.get("reasons", [])),
        "by": list(result.get("by", [])),
        **{key: list(result[key]) for key in ("filters", "allowances") if result.get(key)},
        **{key: _named(key, result[key]) for key in _INPUTS if result.get(key)},
        "overall": _row(result["overall"]),
        "groups": [*map(_row, sorted(groups, key=_accuracy)[:_MOST_GROUPS])],
        "group_count": len(groups),
        "skipped": len(result.get("skipped", [])),
    }


def standing(audits: list[Document]) -> Document:
    """The audit that speaks for a version: its latest, but no later one hides a `harmed`."""
    return ([audit for audit in audits if audit["verdict"] == "harmed"] or audits)[-1]


def is_same_audit(one: Document, other: Document) -> bool:
    ignored = dict.fromkeys(("time", "imported"))
    return one | ignored == other | ignored


def portable_audit(audit: Document) -> Document:
    """A summary as a file holds it. To whoever reads the file, every audit is an imported one."""
    models = [key for key in ("model", "model_before") if key in audit]
    renamed = {key: audit[key] | {"name": portable_model(audit[key]["name"])} for key in models}
    return {key: value for key, value in (audit | renamed).items() if key != "imported"}


def audit_line(audit: Document) -> str:
    """A summary in a line: the verdict, and the baseline, data, filters and allowances behind it."""
    row = audit["overall"]
    before, after = (row[key] / (row["n"] or 1) for key in ("correct_before", "correct_after"))
    against = f" against {audit['before']['name']}" if "before" in audit else ""
    data = f" of {audit['data']['name']}" if "data" in audit else ""
    parts = [
        f"{audit['verdict']}{against}",
        f"{before:.1%} -> {after:.1%} on {counted(row['n'], 'image')}{data}",
    ]
    parts += audit.get("filters", [])
    parts += [f"by {column}" for column in audit.get("by", [])]
    if models := [portable_model(audit[key]["name"]) for key in ("model_before", "model") if key in audit]:
        parts.append(f"model {' -> '.join(models)}")
    for allowed in audit.get("allowances", []):
        parts.append(f"allowing {allowed['name'] or 'any class'} to lose {100 * allowed['loss']:g} points")
    return ", ".join(parts) + (" (imported)" if audit.get("imported") else "")


def _named(key: str, source: Document) -> Document:
    # The slash in a model's name parts its architecture from its weights.
    return {
        "name": source["name"] if key.startswith("model") else last_part(source["name"]),
        "hash": source["hash"],
    }


def _row(row: Document) -> Document:
    return {key: row.get(key) for key in _ROW}


def _accuracy(row: Document) -> float:
    return float(row["correct_after"] / row["n"]) if row["n"] else 1.0
