"""A pack as the files of a text format, what that format would lose, and what those files may replace."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import parse_json, read_text
from descriptor_store.common.limits import DESCRIPTOR_FILE_BYTES
from descriptor_store.common.outputs import Output
from descriptor_store.common.tables import WORKBOOK_SUFFIXES
from descriptor_store.common.text import counted, listing
from descriptor_store.formats import BINARY, READABLE, clip_benchmark, flat, native, read_pack, sheet
from descriptor_store.formats.pack_file import PackFile
from descriptor_store.pack import Pack
from descriptor_store.pack_json import Document, class_from_document, pack_hash
from descriptor_store.prompts import DEFAULT_TEMPLATE

WRITABLE = (*READABLE, *BINARY)
LOSSLESS = ("pack", *BINARY)
_BY_SUFFIX = {"": "pack", ".json": "pack", ".pack": "pack", ".csv": "csv"} | {f".{b}": b for b in BINARY}
_SENTENCE_FORMATS = ("cupl", "clip-benchmark")


def format_for(path: Path, chosen: str | None) -> str:
    """The chosen format, else the one that the suffix names."""
    suffix = path.suffix.lower()
    if suffix in (".tsv", *WORKBOOK_SUFFIXES):
        raise WorkbenchError(f"no format writes {suffix} files; spreadsheets open {path.with_suffix('.csv')}")
    if chosen is None and suffix not in _BY_SUFFIX:
        raise WorkbenchError(
            f"{path}: no format writes {suffix} files; end the name in .json, .csv, .safetensors or .onnx, "
            "or choose one with --format"
        )
    if chosen not in (None, *WRITABLE):
        raise WorkbenchError(f"no format {chosen!r}; there are {listing(WRITABLE, len(WRITABLE))}")
    return chosen or _BY_SUFFIX[suffix]


def render(file: PackFile, format_name: str, path: Path, dataset: str) -> dict[Path, bytes]:
    pack = file.pack
    if format_name == "clip-benchmark":
        return clip_benchmark.write(pack, path, dataset)
    if format_name == "pack":
        return {path: native.write(file)}
    if format_name == "csv":
        return {path: sheet.write(pack)}
    return {path: flat.write(flat.sentences(pack) if format_name == "cupl" else flat.fragments(pack))}


def outputs(
    pack: Pack, files: dict[Path, bytes], format_name: str, stored: Callable[[], list[Document]] | None
) -> list[Output]:
    """An export's files. `stored` gives every state that a stored pack's classes have had."""
    main = next(iter(files))

    def old_pack() -> Pack:
        return sheet.read(main) if format_name == "csv" else read_pack(f"{format_name}:{main}")

    def looks_earlier(path: Path, old: bytes) -> bool:
        # A spreadsheet saves a user's own sheet in the very bytes that we write, so ask the store instead.
        if old == files[path] or (stored and format_name in ("csv", "menon")):
            return old == files[path]
        earlier = old_pack()
        if format_name == "pack":
            return True
        dataset = next(iter(parse_json(read_text(main, DESCRIPTOR_FILE_BYTES)))) if len(files) > 1 else ""
        is_alike = not set(earlier.class_names).isdisjoint(pack.class_names)
        return is_alike and old == render(PackFile(earlier), format_name, main, dataset)[path]

    def holds_nothing_new(path: Path, old: bytes) -> bool:
        if old == files[path] or stored is None or len(files) > 1:
            return old == files[path]
        earlier, held = old_pack(), {pack_hash(Pack((class_from_document(cls),))) for cls in stored()}
        if format_name == "csv" and not sheet.holds_only_a_pack(main):
            return False
        if format_name == "pack" and (earlier.template, earlier.normalize) != (pack.template, pack.normalize):
            return False
        return all(pack_hash(Pack((cls,))) in held for cls in earlier.classes)

    kind = f"{format_name} export"
    return [
        Output(path, kind, partial(looks_earlier, path), partial(holds_nothing_new, path)) for path in files
    ]


def is_tuned(pack: Pack) -> bool:
    return any(record.tuned for record in pack.guided_by)


def losses(pack: Pack, format_name: str) -> list[str]:
    """What the format cannot hold, without which the file predicts differently or hides its tuning."""
    if format_name in LOSSLESS:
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
