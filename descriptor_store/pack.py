"""The pack model. Every value is immutable and checked when it is made."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from descriptor_store import prompts
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.results import Result, View, register
from descriptor_store.common.text import counted, did_you_mean, fold, listing

DEV_DIGEST_BYTES = 6
FITTED_NUMBER_BYTES = 8
# Cosines lie within ±1, so a larger offset already decides every image; float32 would blur it.
_LARGEST_OFFSET = 100.0


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a descriptor came from. pack.schema.json describes the fields."""

    kind: Literal["person", "llm", "import", "vocabulary"]
    by: str | None = None
    source: str | None = None
    prompt: str | None = None
    reply: str | None = None
    unread: bool = False


@dataclass(frozen=True, slots=True)
class Descriptor:
    """A visible feature in words, with its weight in its variant's mean."""

    text: str
    weight: float = 1.0
    origin: Origin | None = None

    def __post_init__(self) -> None:
        _check_text(self.text, "descriptor")
        if not 0 <= self.weight < math.inf:
            raise WorkbenchError(
                f"the weight of {self.text!r} is {self.weight}; it must be finite, 0 or more"
            )

    @property
    def is_unread(self) -> bool:
        return self.origin is not None and self.origin.unread


@dataclass(frozen=True, slots=True)
class Variant:
    """One way that a class can look. The default variant has no name and goes by its class's."""

    name: str | None = None
    descriptors: tuple[Descriptor, ...] = ()
    offset: float = 0.0

    def __post_init__(self) -> None:
        if self.name is not None:
            _check_text(self.name, "variant name")
        if not abs(self.offset) <= _LARGEST_OFFSET:
            raise WorkbenchError(f"the offset {self.offset} is not within ±{_LARGEST_OFFSET:g}")
        if self.descriptors and not 0 < sum(d.weight for d in self.descriptors) < math.inf:
            raise WorkbenchError("the weights of a variant need a positive, finite sum")


@dataclass(frozen=True, slots=True)
class PackClass:
    """A class. Its default variant comes first. Audits follow `former_names` across a rename."""

    name: str
    variants: tuple[Variant, ...] = (Variant(),)
    former_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_text(self.name, "class name")
        if not self.variants or self.variants[0].name is not None:
            raise WorkbenchError(
                f"the class {self.name!r} must start with its default variant, without a name"
            )
        if len(self.variants) > 1:
            _check_distinct(self.variant_names, f"variant of {self.name!r}")

    @property
    def variant_names(self) -> list[str]:
        return [variant.name or self.name for variant in self.variants]

    @property
    def caption(self) -> str:
        return prompts.caption(self.name)

    def is_caption(self, variant: Variant) -> bool:
        """Whether a variant only puts the class's name in a caption, as `improve` does for a bare name."""
        return bool(variant.name) and not variant.descriptors and variant.name == self.caption

    def variant_index(self, name: str | None) -> int:
        """The position of a variant. None and the class's own name both mean the default one."""
        return 0 if name is None else _index_of(name, self.variant_names, f"variant of {self.name!r} called")


@dataclass(frozen=True, slots=True)
class SplitRule:
    """How dev images are picked: by a salted hash of their content or cluster, or as a column says."""

    by: Literal["content", "cluster", "column"] = "content"
    column: str | None = None
    salt: str = ""

    def __post_init__(self) -> None:
        if self.by != "content" and not self.column:
            raise WorkbenchError(f"a split by {self.by} must name its column")


@dataclass(frozen=True, slots=True)
class DevRecord:
    """Images that guided edits. `images` joins the sorted `DEV_DIGEST_BYTES` prefixes of their SHA-256."""

    data: str
    rule: SplitRule
    images: bytes
    tuned: bool = False
    holdout_opened: bool = False
    # The images' 8-byte perceptual hashes in the same order, and hashes of their clusters' names.
    phashes: bytes = b""
    clusters: bytes = b""
    # What a tuning on these images did: whether classes without images went unprotected, and a sorted mark
    # for each number that it wrote, which tells those from a person's.
    unprotected: bool = False
    fitted: bytes = b""
    # These were seen while the rest of their dev set was still being embedded.
    partial: bool = False

    def __post_init__(self) -> None:
        count, rest = divmod(len(self.images), DEV_DIGEST_BYTES)
        if rest or len(self.phashes) not in (0, 8 * count) or len(self.clusters) % DEV_DIGEST_BYTES:
            raise WorkbenchError("the list of dev images in 'guided_by' is cut short")
        if len(self.fitted) % FITTED_NUMBER_BYTES:
            raise WorkbenchError("the list of fitted numbers in 'guided_by' is cut short")

    @property
    def fitted_marks(self) -> set[bytes]:
        return _pieces(self.fitted, FITTED_NUMBER_BYTES)

    def supersedes(self, other: "DevRecord") -> bool:
        """Whether `other` is a partial record of the same split, with no image that this one lacks."""
        if not other.partial or (self.data, self.rule) != (other.data, other.rule):
            return False
        if self.partial and len(self.images) <= len(other.images):
            return False
        return _pieces(other.images, DEV_DIGEST_BYTES) <= _pieces(self.images, DEV_DIGEST_BYTES)

    def is_same_split(self, other: "DevRecord") -> bool:
        """Whether the two have one holdout. A partial record need only share its rule and an image."""
        smaller, larger = sorted((self, other), key=lambda record: len(record.images))
        if smaller.partial and smaller.rule == larger.rule:
            return not _pieces(smaller.images, DEV_DIGEST_BYTES).isdisjoint(
                _pieces(larger.images, DEV_DIGEST_BYTES)
            )
        return bool(self.images) and self.images == other.images

    def as_seen(self) -> "DevRecord":
        """The record without what a tuning did with the images."""
        return replace(self, tuned=False, unprotected=False, fitted=b"")


@dataclass(frozen=True, slots=True)
class PackRow:
    """A variant as a row of the pack's matrix. `prompts` is its part of `Pack.all_prompts()`."""

    index: int
    class_index: int
    cls: PackClass
    variant: Variant
    prompts: slice

    @property
    def name(self) -> str:
        return self.variant.name or self.cls.name

    @property
    def weights(self) -> list[float]:
        """A weight for each of its prompts."""
        return [descriptor.weight for descriptor in self.variant.descriptors] or [1.0]


@dataclass(frozen=True, slots=True)
class Pack(Result):
    """Classes with their descriptors, and the settings that turn those into prompts and scores."""

    classes: tuple[PackClass, ...] = ()
    template: str = prompts.DEFAULT_TEMPLATE
    model: str | None = None
    normalize: bool = False
    guided_by: tuple[DevRecord, ...] = ()
    # Made by `baseline`, only to be compared with. It is never stored.
    is_baseline: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        prompts.check_template(self.template)
        _check_distinct(self.class_names, "class")
        limits.check_limit(self.descriptor_count, limits.DESCRIPTORS, "descriptors")

    @property
    def class_names(self) -> list[str]:
        return [cls.name for cls in self.classes]

    @property
    def descriptor_count(self) -> int:
        return sum(len(variant.descriptors) for cls in self.classes for variant in cls.variants)

    def class_index(self, name: str) -> int:
        return _index_of(name, self.class_names, "class")

    def prompts(self, cls: PackClass, variant: Variant) -> list[tuple[str, float]]:
        """The prompts that score a variant, with their weights: its descriptors', or its bare name."""
        name = variant.name or cls.name
        described = [(prompts.render(self.template, name, d.text), d.weight) for d in variant.descriptors]
        return described or [(prompts.spoken(name), 1.0)]

    def rows(self) -> list[PackRow]:
        """Every variant of every class, in the order in which they are scored."""
        rows: list[PackRow] = []
        end = 0
        for class_index, cls in enumerate(self.classes):
            for variant in cls.variants:
                start, end = end, end + max(len(variant.descriptors), 1)
                rows.append(PackRow(len(rows), class_index, cls, variant, slice(start, end)))
        return rows

    def current_names(self) -> dict[str, str]:
        """Each name that a class has or had, with the one that it has. A present name beats a former one."""
        former = {name: cls.name for cls in self.classes for name in cls.former_names}
        return former | {cls.name: cls.name for cls in self.classes}

    def map_rows(self, change: Callable[[PackRow], Variant | None]) -> "Pack":
        """The pack with the variant that `change` gives for each row, in order. None removes the row."""
        variants: list[list[Variant]] = [[] for _ in self.classes]
        for row in self.rows():
            if (variant := change(row)) is not None:
                variants[row.class_index].append(variant)
        classes = (replace(cls, variants=tuple(new)) for cls, new in zip(self.classes, variants))
        return replace(self, classes=tuple(classes))

    def all_prompts(self) -> list[str]:
        return [text for row in self.rows() for text, _ in self.prompts(row.cls, row.variant)]

    def baseline(self) -> "Pack":
        """The bare class names, which the paper compares descriptors with."""
        classes = tuple(replace(cls, variants=(Variant(),)) for cls in self.classes)
        return Pack(classes, model=self.model, is_baseline=True)


def _summary(pack: Pack) -> str:
    classes = counted(len(pack.classes), "class", "classes")
    return f"{counted(pack.descriptor_count, 'descriptor')} for {classes}: {listing(pack.class_names)}"


def _descriptor_rows(pack: Pack) -> Iterable[dict[str, object]]:
    for row in pack.rows():
        variant = {"class": row.cls.name, "variant": row.variant.name, "offset": row.variant.offset}
        texts = [{"descriptor": d.text, "weight": d.weight} for d in row.variant.descriptors]
        yield from (variant | text for text in texts or [{}])


register(
    Pack, View(_summary, _descriptor_rows, columns=("class", "variant", "descriptor", "weight", "offset"))
)


def merged_records(records: Iterable[DevRecord]) -> tuple[DevRecord, ...]:
    """One record for each set of dev images, with every flag that it was ever given."""
    kept: dict[object, DevRecord] = {}
    records = list(records)
    largest_first = sorted(records, key=lambda record: (record.partial, -len(record.images)))
    for record in records:
        whole = next((other for other in largest_first if other.supersedes(record)), record)
        key = (whole.data, whole.rule, whole.images)
        first = kept.setdefault(key, whole)
        if record != first:
            kept[key] = replace(
                first,
                tuned=first.tuned or record.tuned,
                holdout_opened=first.holdout_opened or record.holdout_opened,
                unprotected=first.unprotected or record.unprotected,
                fitted=b"".join(sorted(first.fitted_marks | record.fitted_marks)),
            )
    return tuple(kept.values())


def _pieces(joined: bytes, size: int) -> set[bytes]:
    return {joined[start : start + size] for start in range(0, len(joined), size)}


def _check_text(text: str, what: str) -> None:
    if not text or text.isspace():
        raise WorkbenchError(f"a {what} is blank")
    if len(text) > limits.TEXT_CHARACTERS:  # Spares every other text the making of the message.
        limits.check_limit(len(text), limits.TEXT_CHARACTERS, f"characters in the {what} {text[:40]!r}...")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise WorkbenchError(f"the {what} {text!r} is not valid Unicode") from None


def _check_distinct(names: Iterable[str], what: str) -> None:
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise WorkbenchError(f"more than one {what} is called {name!r}; rename or merge them")


def _index_of(name: str, names: list[str], what: str) -> int:
    """The exact name, or else the only one that differs from it in case, spacing or underscores."""
    if name in names:
        return names.index(name)
    alike = [candidate for candidate in names if fold(candidate) == fold(name)]
    if len(alike) > 1:
        raise WorkbenchError(f"{name!r} is ambiguous: there are {listing([repr(other) for other in alike])}")
    if not alike:
        raise WorkbenchError(f"no {what} {name!r}{did_you_mean(name, names)}")
    return names.index(alike[0])
