"""Packs, diffs and versions as lines of text."""

from collections.abc import Iterator
from datetime import datetime

from descriptor_store.common.text import counted
from descriptor_store.diff import ClassDiff, PackDiff, VariantDiff
from descriptor_store.history import Version
from descriptor_store.pack import DEV_DIGEST_BYTES, Descriptor, Pack

_MARKS = {"added": "+", "removed": "-", "changed": "~"}


def size(pack: Pack) -> str:
    return f"{counted(len(pack.classes), 'class', 'classes')}, {counted(pack.descriptor_count, 'descriptor')}"


def when(version: Version) -> str:
    return f"{datetime.fromisoformat(version.time).astimezone():%Y-%m-%d %H:%M}"


def _descriptor(descriptor: Descriptor) -> str:
    weight = f"  (weight {descriptor.weight:g})" if descriptor.weight != 1 else ""
    return descriptor.text + weight + ("  (unread)" if descriptor.is_unread else "")


def pack_lines(pack: Pack) -> Iterator[str]:
    yield f"template: {pack.template}" + ("  (normalised mean)" if pack.normalize else "")
    if pack.model:
        yield f"model: {pack.model}"
    for record in pack.guided_by:
        images = counted(len(record.images) // DEV_DIGEST_BYTES, "labelled image")
        opened = "; holdout images were opened" if record.holdout_opened else ""
        use = "tuned on" if record.tuned else "guided by"
        risk = "; classes without images were left unprotected" if record.unprotected else ""
        yield f"{use}: {images} of data set {record.data[:12]}{opened}{risk}"
    for cls in pack.classes:
        yield ""
        for variant in cls.variants:
            offset = f"  (offset {variant.offset:+g})" if variant.offset else ""
            yield (f"  variant: {variant.name}" if variant.name else cls.name) + offset
            indent = "    " if variant.name else "  "
            yield from [f"{indent}- {_descriptor(d)}" for d in variant.descriptors] or [
                f"{indent}(bare name)"
            ]


def diff_lines(difference: PackDiff) -> Iterator[tuple[str, str]]:
    for setting in difference.settings:
        yield "~", f"{setting.name}: {setting.before} -> {setting.after}"
    if difference.reordered:
        yield "~", "order of classes"
    for cls in difference.classes:
        yield _heading(cls, cls.name)
        if cls.reordered:
            yield "~", "  order of variants"
        for variant in cls.variants:
            if variant.name:
                mark, name = _heading(variant, variant.name)
                yield mark, f"  variant: {name}"
            indent = "    " if variant.name else "  "
            yield from ((mark, indent + line) for mark, line in _variant_lines(variant))


def _heading(part: ClassDiff | VariantDiff, name: str) -> tuple[str, str]:
    if part.renamed_from:
        return "~", f"{part.renamed_from} -> {name}"
    return " " if part.kind == "changed" else _MARKS[part.kind], name


def _variant_lines(variant: VariantDiff) -> Iterator[tuple[str, str]]:
    if variant.offsets:
        yield "~", "offset {:g} -> {:g}".format(*variant.offsets)
    if variant.reordered:
        yield "~", "order of descriptors"
    for d in variant.descriptors:
        if d.before and d.after and d.before.text == d.after.text:
            yield "~", f"{d.after.text}  (weight {d.before.weight:g} -> {d.after.weight:g})"
        else:
            yield from ((mark, _descriptor(side)) for mark, side in (("-", d.before), ("+", d.after)) if side)
