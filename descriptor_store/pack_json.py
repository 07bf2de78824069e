"""Packs as JSON values under pack.schema.json, with defaults left out, and their content hashes."""

import hashlib
import json
from base64 import b64decode, b64encode
from dataclasses import asdict, fields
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
    """A hash of all that decides a pack's predictions, so that file formats and origins do not matter."""

    def scored(variant: Variant) -> list[object]:
        # Adding 0.0 turns -0.0 into 0.0.
        weighted = [[descriptor.text, float(descriptor.weight) + 0.0] for descriptor in variant.descriptors]
        return [variant.name, float(variant.offset) + 0.0, weighted]

    classes = [[cls.name, [scored(variant) for variant in cls.variants]] for cls in pack.classes]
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
    variants = [_variant_to_document(variant) for variant in cls.variants]
    return _filled(name=cls.name, former_names=list(cls.former_names), variants=variants)


def class_from_document(document: Document) -> PackClass:
    with located(f"class {document['name']!r}"):
        variants = tuple(map(_variant_from_document, document["variants"]))
    return PackClass(document["name"], variants, tuple(document.get("former_names", ())))


def dev_record_to_document(record: DevRecord) -> Document:
    phashes, clusters = b64encode(record.phashes).decode(), b64encode(record.clusters).decode()
    return {
        "data": record.data,
        "rule": _filled(**asdict(record.rule)),
        **_filled(tuned=record.tuned, holdout_opened=record.holdout_opened, unprotected=record.unprotected),
        **_filled(partial=record.partial),
        "images": b64encode(record.images).decode(),
        **_filled(looks=phashes, clusters=clusters, fitted=b64encode(record.fitted).decode()),
    }


def dev_record_from_document(document: Document) -> DevRecord:
    try:
        return DevRecord(
            data=document["data"],
            rule=SplitRule(**document["rule"]),
            images=b64decode(document.get("images", "")),
            tuned=document.get("tuned", False),
            holdout_opened=document.get("holdout_opened", False),
            phashes=b64decode(document.get("looks", "")),
            clusters=b64decode(document.get("clusters", "")),
            unprotected=document.get("unprotected", False),
            fitted=b64decode(document.get("fitted", "")),
            partial=document.get("partial", False),
        )
    except ValueError as error:
        raise WorkbenchError(f"the list of dev images in 'guided_by' is damaged: {error}") from error


def _variant_to_document(variant: Variant) -> Document:
    descriptors = [_descriptor_to_document(descriptor) for descriptor in variant.descriptors]
    return _filled(name=variant.name, offset=float(variant.offset)) | {"descriptors": descriptors}


def _variant_from_document(document: Document) -> Variant:
    descriptors = tuple(map(_descriptor_from_document, document["descriptors"]))
    return Variant(document.get("name"), descriptors, _float(document.get("offset", 0)))


def _descriptor_to_document(descriptor: Descriptor) -> Document:
    document: Document = {"text": descriptor.text}
    if descriptor.weight != 1:
        document["weight"] = float(descriptor.weight)
    if origin := descriptor.origin:
        document["origin"] = _filled(**{field.name: getattr(origin, field.name) for field in fields(Origin)})
    return document


def _descriptor_from_document(document: Document) -> Descriptor:
    origin = Origin(**document["origin"]) if "origin" in document else None
    return Descriptor(document["text"], _float(document.get("weight", 1)), origin)


def _float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        raise WorkbenchError("a weight or an offset is too large") from None


def _filled(**values: object) -> Document:
    return {name: value for name, value in values.items() if value}
