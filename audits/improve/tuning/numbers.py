"""Telling a person's weights and offsets from those that a tuning wrote."""

import json
import struct
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from descriptor_store.pack import DevRecord, Pack, PackRow, Variant

# A class, a variant and a descriptor's text for a weight, or None for the variant's offset.
Key = tuple[str, str | None, str | None]

_OFFSET_DIGITS = 4
_KEY_BYTES = 4


def offset_key(row: PackRow) -> Key:
    return row.cls.name, row.variant.name, None


def weight_keys(row: PackRow) -> list[Key]:
    return [(row.cls.name, row.variant.name, descriptor.text) for descriptor in row.variant.descriptors]


def rounded_offset(offset: float) -> float:
    return round(float(offset), _OFFSET_DIGITS) + 0.0  # Not -0.0.


def marks(pack: Pack, held: Collection[Key]) -> bytes:
    """A fitted pack's numbers, as `DevRecord.fitted` lists them."""
    return b"".join(sorted({_mark(key, value) for key, value, _ in _numbers(pack) if key not in held}))


def set_by_a_person(pack: Pack) -> frozenset[Key]:
    """The numbers that no tuning wrote, but for weights of 1 and offsets of 0 that were never touched."""
    fitted = _fitted_marks(pack.guided_by)
    numbers = [(key, _mark(key, value), is_default) for key, value, is_default in _numbers(pack)]
    if not fitted and any(record.tuned for record in pack.guided_by):
        return frozenset()  # Format 1 began without marks, and such a tuning wrote nearly every number.
    # After a return to an untuned version, the defaults are nobody's choice.
    is_tuned = any(mark in fitted and not is_default for _, mark, is_default in numbers)
    once_fitted = {mark[:_KEY_BYTES] for mark in fitted} if is_tuned else set()
    return frozenset(
        key
        for key, mark, is_default in numbers
        if mark not in fitted and (not is_default or mark[:_KEY_BYTES] in once_fitted)
    )


def are_all_fitted(pack: Pack, tunings: Sequence[DevRecord], held: Collection[Key]) -> bool:
    """Whether these tunings wrote every number that a person did not."""
    fitted = _fitted_marks(tunings)
    return bool(fitted) and all(
        key in held or _mark(key, value) in fitted for key, value, _ in _numbers(pack)
    )


def untuned(pack: Pack, tunings: Sequence[DevRecord], held: Collection[Key]) -> Pack:
    """The pack without what these tunings learnt. A weight of 0 stays."""
    fitted = _fitted_marks(tunings)
    is_unmarked = any(not record.fitted for record in tunings)

    def number(key: Key, value: float, default: float) -> float:
        return default if key not in held and (is_unmarked or _mark(key, value) in fitted) else value

    def untuned_variant(row: PackRow) -> Variant:
        descriptors = tuple(
            replace(descriptor, weight=number(key, descriptor.weight, float(descriptor.weight > 0)))
            for key, descriptor in zip(weight_keys(row), row.variant.descriptors)
        )
        return Variant(row.variant.name, descriptors, number(offset_key(row), row.variant.offset, 0.0))

    return pack.map_rows(untuned_variant)


def _fitted_marks(records: Sequence[DevRecord]) -> set[bytes]:
    return {mark for record in records for mark in record.fitted_marks}


def _numbers(pack: Pack) -> Iterator[tuple[Key, float, bool]]:
    """Each number with its key, and whether it is the default."""
    for row in pack.rows():
        yield offset_key(row), row.variant.offset, row.variant.offset == 0
        for key, descriptor in zip(weight_keys(row), row.variant.descriptors):
            yield key, descriptor.weight, descriptor.weight == 1


def _mark(key: Key, value: float) -> bytes:
    checksums = (zlib.crc32(json.dumps(part).encode()) for part in (key, float(value) + 0.0))
    return struct.pack(">II", *checksums)
