"""Packs as JSON values under pack.schema.json, with defaults left out, and their content hashes."""

import base64
import hashlib
import json
from dataclasses import asdict
from typing import Any

from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.pack import Descriptor, DevRecord, Origin, Pack, PackClass, SplitRule, Variant
from descriptor_store.prompts import DEFAULT_TEMPLATE

FORMAT = "descriptor-pack"
FORMAT_VERSION = 1

Document = dict[str, Any]


def canonical_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def content_hash(value: object) -> str:
    return hashlib.sha256(canonical_json(value)).hexdigest()


def pack_hash(pack: Pack) -> str:
    """Names everything that decides a pack's predictions, so that file formats and origins do not matter."""
    classes = [
        [
            c.name,
            [
                # Adding 0.0 turns -0.0 into 0.0.
                [v.name, float(v.offset) + 0.0, [[d.text, float(d.weight) + 0.0] for d in v.descriptors]]
                for v in c.variants
            ],
        ]
        for c in pack.classes
    ]
    return content_hash([pack.template, pack.normalize, classes])


def pack_to_document(pack: Pack) -> Document:
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "model": pack.model,
        "template": pack.template,
        "normalize": pack.normalize,
        "guided_by": [dev_record_to_document(record) for record in pack.guided_by],
        "classes": [class_to_document(cls) for cls in pack.classes],
    }


def pack_from_document(document: Document) -> Pack:
    """The pack in a document that follows the schema."""
    return Pack(
        classes=tuple(map(class_from_document, document["classes"])),
        template=document.get("template", DEFAULT_TEMPLATE),
        model=document.get("model"),
        normalize=document.get("normalize", False),
        guided_by=tuple(map(dev_record_from_document, document.get("guided_by", ()))),
    )


def class_to_document(cls: PackClass) -> Document:
    variants = [
        _filled(name=v.name, offset=float(v.offset))
        | {"descriptors": [*map(_descriptor_document, v.descriptors)]}
        for v in cls.variants
    ]
    return _filled(name=cls.name, former_names=list(cls.former_names), variants=variants)


def class_from_document(document: Document) -> PackClass:
    with located(f"class {document['name']!r}"):
        variants = tuple(
            Variant(v.get("name"), tuple(map(_descriptor, v["descriptors"])), _float(v.get("offset", 0)))
            for v in document["variants"]
        )
    return PackClass(document["name"], variants, tuple(document.get("former_names", ())))


def dev_record_to_document(record: DevRecord) -> Document:
    return {
        "data": record.data,
        "rule": _filled(**asdict(record.rule)),
        **_filled(tuned=record.tuned, holdout_opened=record.holdout_opened),
        "images": base64.b64encode(record.images).decode(),
        **_filled(
            looks=base64.b64encode(record.phashes).decode(),
            clusters=base64.b64encode(record.clusters).decode(),
        ),
    }


def dev_record_from_document(document: Document) -> DevRecord:
    try:
        images, *more = (base64.b64decode(document.get(key, "")) for key in ("images", "looks", "clusters"))
    except ValueError as error:
        raise WorkbenchError(f"the list of dev images in 'guided_by' is damaged: {error}") from error
    flags = document.get("tuned", False), document.get("holdout_opened", False)
    return DevRecord(document["data"], SplitRule(**document["rule"]), images, *flags, *more)


def _descriptor_document(descriptor: Descriptor) -> Document:
    document: Document = {"text": descriptor.text}
    if descriptor.weight != 1:
        document["weight"] = float(descriptor.weight)
    if origin := descriptor.origin:
        document["origin"] = _filled(**{field: getattr(origin, field) for field in Origin.__match_args__})
    return document


def _descriptor(document: Document) -> Descriptor:
    origin = Origin(**document["origin"]) if "origin" in document else None
    return Descriptor(document["text"], _float(document.get("weight", 1)), origin)


def _float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        raise WorkbenchError("a weight or an offset is too large") from None


def _filled(**fields: object) -> Document:
    return {name: value for name, value in fields.items() if value}
