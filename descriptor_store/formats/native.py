"""Our own `pack` format: JSON under pack.schema.json."""

import json
from collections.abc import Sequence
from typing import Any

import schemas
from descriptor_store.audit_summaries import standing
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import portable_model, portable_source
from descriptor_store.pack import Pack
from descriptor_store.pack_json import FORMAT_VERSION, Document, pack_from_document, pack_to_document

# The items of these lists take a line each, so that a change to one is a change to one line.
_LINE_EACH = ("classes", "variants", "descriptors", "groups", "reasons", "guided_by", "audits")
_MODELS = ("model", "model_before")


def is_pack(document: Any) -> bool:
    # In a flat file every value is a list, also for a class that is called "format".
    return isinstance(document, dict) and isinstance(document.get("format"), str)


def read(document: Any) -> Pack:
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise WorkbenchError(f"this pack has format version {version}; upgrade the workbench to read it")
    try:
        schemas.validate(document, "pack")
    except schemas.SchemaViolation as error:
        raise WorkbenchError(f"not a valid pack {error}") from error
    return pack_from_document(document)


def write(pack: Pack, audits: Sequence[Document] = ()) -> bytes:
    document = pack_to_document(pack)
    classes = document.pop("classes")
    for descriptor in (d for cls in classes for variant in cls["variants"] for d in variant["descriptors"]):
        if "source" in descriptor.get("origin", ()):
            descriptor["origin"]["source"] = portable_source(descriptor["origin"]["source"])
    document["model"] = pack.model and portable_model(pack.model)
    document |= audit_fields(audits)
    return f"{_laid_out(document | {'classes': classes})}\n".encode(errors="backslashreplace")


def audit_fields(audits: Sequence[Document]) -> Document:
    """An export's `audit`, which speaks for the version, and `audits` if it has had several."""
    portable = [
        audit
        | {key: audit[key] | {"name": portable_model(audit[key]["name"])} for key in _MODELS if key in audit}
        for audit in audits
    ]
    fields: Document = {"audit": standing(portable)} if portable else {}
    return fields | {"audits": portable} if len(portable) > 1 else fields


def _laid_out(value: Any, indent: str = "", key: str = "") -> str:
    inner = f"{indent}  "
    if isinstance(value, dict) and any(isinstance(item, list) for item in value.values()):
        lines = [f'{inner}"{name}": {_laid_out(item, inner, name)}' for name, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if value and key in _LINE_EACH:
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
