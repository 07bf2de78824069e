"""What a binary export says about itself."""

import json

from audits.models.backend import Model
from descriptor_store import pack_json
from descriptor_store.common.local_paths import portable_model
from descriptor_store.formats.native import audit_fields
from descriptor_store.pack import Pack
from descriptor_store.pack_json import Document


def metadata_of(pack: Pack, audits: list[Document], model: Model) -> dict[str, str]:
    """The model, the classes, the dev records, and the audits that were made with this model."""
    with_this_model = [audit for audit in audits if audit.get("model", {}).get("hash") == model.hash]
    return {
        "model": portable_model(model.name),
        "model_hash": model.hash,
        "pack_hash": pack_json.pack_hash(pack),
        "classes": json.dumps(pack.class_names),
        "variants": json.dumps([row.name for row in pack.rows()]),
        "guided_by": json.dumps([*map(pack_json.dev_record_to_document, pack.guided_by)]),
        **{key: json.dumps(value) for key, value in audit_fields(with_this_model).items()},
    }
