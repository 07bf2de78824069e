"""JSON manifests as a record for each image: JSON Lines, a list, COCO's annotations or CoOp's splits."""

import io
import re
from typing import Any

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import parse_json

_JSON_LINES = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\S")


def read_records(text: str) -> dict[int, dict[str, Any]]:
    """The records by their line, or their place in the document."""
    records = (
        _lines(text) if _JSON_LINES.match(text) else dict(enumerate(_document(parse_json(text)), start=1))
    )
    for place, record in records.items():
        if not isinstance(record, dict):
            raise WorkbenchError(f'record {place} is not an object such as {{"path": ..., "label": ...}}')
        if "annotations" in record and isinstance(record.get("data"), dict):
            raise WorkbenchError("this is Label Studio's full JSON; export the project as CSV or JSON-MIN")
    return records


def _lines(text: str) -> dict[int, Any]:
    # pandas' parser would round or refuse long integers, and let a repeated key replace the first.
    records = {}
    for line, row in enumerate(io.StringIO(text, newline=None), start=1):
        try:
            if row.strip():
                records[line] = parse_json(row)
        except WorkbenchError as error:
            raise WorkbenchError(f"line {line}: {error}") from error
    return records


def _document(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("images"), list) and document.keys() & {"annotations", "categories"}:
        try:
            return _coco(document)
        except (KeyError, TypeError) as error:
            raise WorkbenchError(f"not a whole COCO file: an entry lacks or misuses {error}") from error
    if all(isinstance(items, list) for items in document.values()):
        return [_in_split(split, item) for split, items in document.items() for item in items]
    return [document]


def _in_split(split: str, item: Any) -> Any:
    match item:
        case [str(path), int(), str(label)]:  # CoOp
            return {"path": path, "label": label, "split": split}
        case dict():
            return {"split": split} | item
    return item


def _coco(document: dict[str, Any]) -> list[dict[str, Any]]:
    names = {category["id"]: category["name"] for category in document.get("categories", ())}
    labels: dict[object, dict[str, None]] = {image["id"]: {} for image in document["images"]}
    if len(labels) < len(document["images"]) or len(names) < len(document.get("categories", ())):
        raise WorkbenchError("two images or two categories have the same id; give each its own")
    for annotation in document.get("annotations", ()) if names else ():
        for part in annotation.get("segments_info", [annotation]) if isinstance(annotation, dict) else [{}]:
            image, category = annotation["image_id"], part["category_id"]
            if image not in labels or category not in names:
                raise WorkbenchError(f"the image {image!r} or its category {category!r} is not listed")
            labels[image][names[category]] = None
    lists = {image: [*found] for image, found in labels.items()}
    return [
        image | {"label": found if len(found := lists[image["id"]]) > 1 else next(iter(found), None)}
        for image in document["images"]
    ]
