"""A pack as the files of a text format, and what that format would lose."""

from dataclasses import replace
from pathlib import Path

from descriptor_store.common.text import counted
from descriptor_store.formats import clip_benchmark, flat, native, sheet
from descriptor_store.pack import Pack
from descriptor_store.pack_json import Document
from descriptor_store.prompts import DEFAULT_TEMPLATE

_SENTENCE_FORMATS = ("cupl", "clip-benchmark")


def render(
    pack: Pack, format_name: str, path: Path, audit: Document | None, dataset: str
) -> dict[Path, bytes]:
    if format_name == "clip-benchmark":
        return clip_benchmark.write(pack, path, dataset)
    if format_name == "pack":
        return {path: native.write(pack, audit)}
    if format_name == "csv":
        return {path: sheet.write(pack)}
    return {path: flat.write(flat.sentences(pack) if format_name == "cupl" else flat.fragments(pack))}


def is_tuned(pack: Pack) -> bool:
    return any(record.tuned for record in pack.guided_by)


def losses(pack: Pack, format_name: str) -> list[str]:
    """What the format cannot hold, without which the file predicts differently or hides its tuning."""
    if format_name in ("pack", "safetensors"):
        # A revert to before the tuning keeps its record, but has no fitted numbers and needs no model.
        variants = (variant for cls in pack.classes for variant in cls.variants)
        has_numbers = any(v.offset or any(d.weight != 1 for d in v.descriptors) for v in variants)
        is_adrift = is_tuned(pack) and has_numbers and not pack.model
        return ["the model that it was tuned for (name it with --model)"] if is_adrift else []
    found = [] if format_name == "csv" else _structure(pack)
    are_sentences = format_name in _SENTENCE_FORMATS
    if not are_sentences and flat.sentences(pack) != flat.sentences(replace(pack, template=DEFAULT_TEMPLATE)):
        found.append(f"the template {pack.template!r}")
    # The mean of one unit vector has unit length already.
    has_means = any(
        len({d.text for d in v.descriptors if d.weight}) > 1 for c in pack.classes for v in c.variants
    )
    if has_means and pack.normalize != are_sentences:
        rules = ("plain", "normalised") if are_sentences else ("normalised", "plain")
        found.append("its {} mean (the format means a {} one)".format(*rules))
    if is_tuned(pack):
        found.append("the model and the record of the images that it was tuned with")
    return found


def _structure(pack: Pack) -> list[str]:
    variants = [variant for cls in pack.classes for variant in cls.variants]
    found = []
    if added := len(variants) - len(pack.classes):
        found.append(counted(added, "variant"))
    if any(len({d.weight for d in variant.descriptors if d.weight}) > 1 for variant in variants):
        found.append("weights")
    if len({variant.offset for variant in variants}) > 1:
        found.append("offsets")
    return found
