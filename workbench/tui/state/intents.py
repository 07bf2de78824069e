"""Places in a pack, and the edits that a key can start there."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from descriptor_store import edits
from descriptor_store.common.local_paths import anchored_model
from descriptor_store.common.tables import parse_number
from descriptor_store.history.store import Change
from descriptor_store.pack import Pack, PackClass


@dataclass(frozen=True)
class Spot:
    """A descriptor; without `text`, a variant; the default variant stands for its class."""

    cls: str
    variant: str | None = None
    text: str | None = None
    index: int | None = None

    @property
    def place(self) -> str:
        return f"{self.cls} / {self.variant}" if self.variant else self.cls

    def texts_in(self, pack: Pack) -> list[str]:
        cls = pack.classes[pack.class_index(self.cls)]
        return [d.text for d in cls.variants[cls.variant_index(self.variant)].descriptors]

    def which(self, pack: Pack) -> edits.Which:
        """The position, which tells repeats apart, if the pack still has this text there; else the text."""
        assert self.text is not None
        is_there = self.index is not None and self.texts_in(pack)[self.index : self.index + 1] == [self.text]
        return self.index if is_there and self.index is not None else self.text


def spots_of(cls: PackClass) -> list[Spot]:
    return [
        spot
        for v in cls.variants
        for spot in (
            Spot(cls.name, v.name),
            *(Spot(cls.name, v.name, d.text, index) for index, d in enumerate(v.descriptors)),
        )
    ]


@dataclass(frozen=True)
class Edit:
    """`lands` is where the cursor goes once it is saved."""

    change: Change
    message: str
    lands: Spot | None = None


@dataclass(frozen=True)
class Intent:
    """An edit that waits for a line of text."""

    title: str
    initial: str
    edit: Callable[[str], Edit]


def add_descriptor(at: Spot) -> Intent:
    def edit(text: str) -> Edit:
        return Edit(
            lambda pack: edits.add_descriptor(pack, at.cls, text, variant=at.variant),
            f"Add {text!r} to {at.place}",
            Spot(at.cls, at.variant, text),
        )

    return Intent(f"New descriptor of {at.variant or at.cls}", "", edit)


def add_variant(at: Spot) -> Intent:
    def edit(name: str) -> Edit:
        made = Spot(at.cls, name)
        return Edit(lambda pack: edits.add_variant(pack, at.cls, name), f"Add {made.place}", made)

    return Intent(f"New variant, such as Japanese {at.cls}", "", edit)


def add_class() -> Intent:
    return Intent(
        "New class", "", lambda name: Edit(lambda p: edits.add_class(p, name), f"Add {name}", Spot(name))
    )


def reword(at: Spot) -> Intent:
    def edit(text: str) -> Edit:
        renamed = f"Rename {at.place} to {text}"
        if at.text is not None:
            return Edit(
                lambda pack: edits.edit_descriptor(pack, at.cls, at.which(pack), text, variant=at.variant),
                f"Change {at.text!r} to {text!r} in {at.place}",
                replace(at, text=text),
            )
        if (variant := at.variant) is not None:
            return Edit(lambda p: edits.rename_variant(p, at.cls, variant, text), renamed, Spot(at.cls, text))
        return Edit(lambda pack: edits.rename_class(pack, at.cls, text), renamed, Spot(text))

    title = "Edit the descriptor" if at.text else "Rename the variant" if at.variant else "Rename the class"
    return Intent(title, at.text or at.variant or at.cls, edit)


def reweigh(at: Spot, pack: Pack) -> Intent:
    """A descriptor's weight, or a variant's offset."""
    cls = pack.classes[pack.class_index(at.cls)]
    variant = cls.variants[cls.variant_index(at.variant)]

    def weight(text: str) -> Edit:
        value = parse_number(text, "weight")
        return Edit(
            lambda pack: edits.set_weight(pack, at.cls, at.which(pack), value, variant=at.variant),
            f"Change the weight of {at.text!r} to {value:g} in {at.place}",
        )

    def offset(text: str) -> Edit:
        value = parse_number(text, "offset")
        return Edit(
            lambda pack: edits.set_offset(pack, at.cls, value, variant=at.variant),
            f"Change the offset to {value:g} in {at.place}",
        )

    if at.index is None:
        return Intent("The variant's offset, such as -0.005", f"{variant.offset:g}", offset)
    return Intent("The descriptor's weight", f"{variant.descriptors[at.index].weight:g}", weight)


def remove(at: Spot) -> Edit:
    if at.text is not None:
        return Edit(
            lambda pack: edits.remove_descriptor(pack, at.cls, at.which(pack), variant=at.variant),
            f"Remove {at.text!r} from {at.place}",
        )
    if (variant := at.variant) is not None:
        return Edit(
            lambda pack: edits.remove_variant(pack, at.cls, variant), f"Remove the variant {at.place}"
        )
    return Edit(lambda pack: edits.remove_class(pack, at.cls), f"Remove the class {at.cls}")


def move(at: Spot, to: Spot) -> Edit:
    def change(pack: Pack) -> Pack:
        return edits.move_descriptor(
            pack, at.cls, at.which(pack), variant=at.variant, to_class=to.cls, to_variant=to.variant
        )

    return Edit(change, f"Move {at.text!r} from {at.place} to {to.place}", replace(to, text=at.text))


def shift(at: Spot, step: int) -> Edit:
    """One place up or down in its variant."""

    def change(pack: Pack) -> Pack:
        which, texts = at.which(pack), at.texts_in(pack)
        index = which if isinstance(which, int) else texts.index(which) if which in texts else 0
        return edits.move_descriptor(
            pack, at.cls, which, variant=at.variant, to_variant=at.variant, position=index + step
        )

    return Edit(
        change, f"Move {at.text!r} {'up' if step < 0 else 'down'} in {at.place}", replace(at, index=None)
    )


def configure(template: str, model: str, normalize: bool) -> Edit:
    def change(pack: Pack) -> Pack:
        pack = edits.set_normalize(edits.set_template(pack, template), normalize)
        return edits.set_model(pack, anchored_model(model))

    return Edit(change, "Set the template, model and kind of mean")
