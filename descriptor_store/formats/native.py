"""Our own `pack` format: JSON under pack.schema.json."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import schemas
from descriptor_store.audit_summaries import portable_audit, standing
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import portable_model, portable_source
from descriptor_store.formats.pack_file import Mark, PackFile, Rejection
from descriptor_store.pack import Descriptor, Variant
from descriptor_store.pack_json import FORMAT_VERSION, Document, pack_from_document, pack_to_document

# The items of these lists take a line each, so that a change to one is a change to one line.
_LINE_EACH = ("classes", "variants", "descriptors", "groups", "reasons", "guided_by", "audits", "rejected")


def is_pack(document: Any) -> bool:
    # In a flat file every value is a list, also for a class that is called "format".
    return isinstance(document, dict) and isinstance(document.get("format"), str)


def read(document: Any) -> PackFile:
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise WorkbenchError(f"this pack has format version {version}; upgrade the workbench to read it")
    try:
        schemas.validate(document, "pack")
    except schemas.SchemaViolation as error:
        raise WorkbenchError(f"not a valid pack {error}") from error
    places = [("", document), *((cls["name"], cls) for cls in document["classes"])]
    lineage = (Mark(name, mark) for name, part in places for mark in part.get("lineage", "").split())
    rejections = (_rejection(name, item) for name, part in places for item in part.get("rejected", ()))
    return PackFile(
        pack_from_document(document), _audits(document), frozenset(rejections), frozenset(lineage)
    )


def _rejection(class_name: str, item: Document) -> Rejection:
    Variant(item.get("variant"), (Descriptor(item["text"]),))  # It can be restored, so it must be usable.
    return Rejection(class_name, item.get("variant", ""), item["text"], item.get("source", ""))


def _audits(document: Document) -> list[Document]:
    audits: list[Document] = document.get("audits", [])
    if "audit" in document and document["audit"] not in audits:
        audits = [*audits, document["audit"]]
    try:
        json.dumps(audits, allow_nan=False)
        for time in (audit["time"] for audit in audits if "time" in audit):
            datetime.fromisoformat(time)
    except ValueError as error:
        raise WorkbenchError(f"an audit in it is damaged: {error}") from error
    return audits


def write(file: PackFile) -> bytes:
    pack, document = file.pack, pack_to_document(file.pack)
    classes = document.pop("classes")
    for descriptor in (d for cls in classes for variant in cls["variants"] for d in variant["descriptors"]):
        if "source" in descriptor.get("origin", ()):
            descriptor["origin"]["source"] = portable_source(descriptor["origin"]["source"])
    document["model"] = pack.model and portable_model(pack.model)

    names = set(pack.class_names)
    marks: dict[str, set[str]] = defaultdict(set)
    for mark in file.lineage:  # The marks of a class that is gone move to the top.
        marks[mark.class_name if mark.class_name in names else ""].add(mark.id)
    rejected: dict[str, list[Document]] = defaultdict(list)
    for r in sorted(file.rejections):
        rejected[r.class_name].append(_filled({"variant": r.variant, "text": r.text, "source": r.source}))

    def lineage(place: str) -> Document:
        return {"lineage": " ".join(sorted(marks[place]))}

    head = {key: document.pop(key) for key in ("format", "format_version")} | _filled(lineage(""))
    classes = [
        _filled({"name": cls["name"]} | lineage(cls["name"]) | cls | {"rejected": rejected[cls["name"]]})
        for cls in classes
    ]
    whole = head | document | audit_fields(file.audits) | {"classes": classes}
    return f"{_laid_out(whole)}\n".encode(errors="backslashreplace")


def audit_fields(audits: Sequence[Document]) -> Document:
    """An export's `audit`, which speaks for the version, and `audits` if it has had several."""
    portable = [*map(portable_audit, audits)]
    fields: Document = {"audit": standing(portable)} if portable else {}
    return fields | {"audits": portable} if len(portable) > 1 else fields


def _filled(document: Document) -> Document:
    return {key: value for key, value in document.items() if value}


def _laid_out(value: Any, indent: str = "", key: str = "") -> str:
    inner = f"{indent}  "
    if isinstance(value, dict) and any(isinstance(item, list) for item in value.values()):
        lines = [f'{inner}"{name}": {_laid_out(item, inner, name)}' for name, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if value and key in _LINE_EACH:
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
