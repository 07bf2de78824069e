"""Our own `pack` format: JSON under pack.schema.json."""

from typing import Any

import schemas
from descriptor_store.documents import FORMAT_VERSION, pack_from_document
from descriptor_store.errors import WorkbenchError
from descriptor_store.pack import Pack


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
