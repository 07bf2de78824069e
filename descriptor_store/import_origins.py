"""The origins of descriptors that come from a file."""

from dataclasses import replace

from descriptor_store.common.local_paths import portable_model
from descriptor_store.origins import current_author
from descriptor_store.pack import Origin, Pack, PackClass, Variant
from descriptor_store.pairing import pair_classes, pair_variants


def as_imported(pack: Pack, file_name: str, old: Pack | None = None) -> Pack:
    """Give every descriptor an origin. What a sheet cannot say is kept from the version that it replaces."""
    old = old or Pack()
    imported = Origin("import", by=current_author(), source=file_name)
    pairs = pair_classes(old.classes, pack.classes)
    classes = tuple(
        _with_origins(cls, old.classes[pairs[index]] if index in pairs else None, imported)
        for index, cls in enumerate(pack.classes)
    )
    return replace(pack, classes=classes, model=_model(pack, old))


def without_origins(pack: Pack) -> Pack:
    def bare(variant: Variant) -> Variant:
        return replace(variant, descriptors=tuple(replace(d, origin=None) for d in variant.descriptors))

    return replace(
        pack, classes=tuple(replace(c, variants=tuple(map(bare, c.variants))) for c in pack.classes)
    )


def _model(new: Pack, old: Pack) -> str | None:
    """The model to keep. A pack's export names a local model without its path, which must not be lost."""
    return old.model if old.model and new.model in (None, portable_model(old.model)) else new.model


def _with_origins(cls: PackClass, old: PackClass | None, imported: Origin) -> PackClass:
    old_variants = old.variants if old else ()
    in_class = {d.text: d.origin for variant in old_variants for d in variant.descriptors}
    pairs = pair_variants(old_variants, cls.variants)
    variants = []
    for index, variant in enumerate(cls.variants):
        earlier = old_variants[pairs[index]].descriptors if index in pairs else ()
        in_variant: dict[str, list[Origin | None]] = {}  # A text may stand in a variant twice.
        for d in earlier:
            in_variant.setdefault(d.text, []).append(d.origin)
        descriptors = []
        for d in variant.descriptors:
            kept = in_variant[d.text].pop(0) if in_variant.get(d.text) else d.origin or in_class.get(d.text)
            descriptors.append(replace(d, origin=kept or d.origin or imported))
        variants.append(replace(variant, descriptors=tuple(descriptors)))
    return PackClass(cls.name, tuple(variants), cls.former_names or _former_names(cls, old))


def _former_names(cls: PackClass, old: PackClass | None) -> tuple[str, ...]:
    return tuple(name for name in (*old.former_names, old.name) if name != cls.name) if old else ()
