"""Commands that change a pack. Each makes one version."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from descriptor_store import edits
from descriptor_store.common.local_paths import anchored_model
from descriptor_store.common.text import did_you_mean, listing
from descriptor_store.history import Store
from descriptor_store.history.stale import edit_or_conflict
from descriptor_store.history.store import Change
from descriptor_store.pack import Pack
from workbench.cli.options import Json, StorePath
from workbench.cli.output import note
from workbench.cli.saving import Message, PackName, print_saved

commands = typer.Typer()
_PANEL = "Editing"

ClassName = Annotated[str, typer.Argument(metavar="CLASS")]
Text = Annotated[str | None, typer.Argument(metavar="[TEXT]", help="A descriptor, as `show` prints it.")]
VariantName = Annotated[
    str | None, typer.Option("--variant", metavar="NAME", help="A variant of the class, not its default one.")
]


@commands.command(rich_help_panel=_PANEL)
def add(
    name: Annotated[str, typer.Argument(metavar="PACK", help="A pack in the store, or a new one.")],
    class_name: ClassName,
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...", help="Descriptors.")] = None,
    variant: VariantName = None,
    weight: Annotated[float, typer.Option(help="How much each counts in its variant's mean.")] = 1.0,
    new: Annotated[bool, typer.Option("--new", help="A name close to an existing one is no typo.")] = False,
    message: Message = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Add descriptors. The pack, class and variant are made if they are new."""
    if weight != 1 and not texts:
        raise typer.BadParameter("--weight goes with TEXT; `edit` changes the weight of one that exists")
    made = []

    def change(old: Pack) -> Pack:
        pack = edits.ensure(old, class_name, variant, unlike=not new)
        if len(pack.classes) > len(old.classes):
            made.append(f"the class {class_name!r}")
        if variant and pack != edits.ensure(old, class_name):
            made.append(f"the variant {variant!r}")
        for text in texts or ():
            pack = edits.add_descriptor(pack, class_name, text, variant=variant, weight=weight)
        return pack

    added = f"{listing([*map(repr, texts)])} to " if texts else ""
    with Store(store_path) as store:
        head, others = store.find(name), store.names()
        version = store.edit(
            name, change, message or f"Add {added}{_place(class_name, variant)}", create=True
        )
    if version.number == 1 and head is None:
        made.insert(0, f"the pack {name!r}{did_you_mean(name, others)}")
    if made:
        note(f"Made {listing(made)}.")
    print_saved(version, head, as_json)


@commands.command(rich_help_panel=_PANEL)
def edit(
    name: PackName,
    class_name: ClassName,
    text: Text = None,
    new_text: Annotated[str | None, typer.Argument(metavar="[NEW_TEXT]", help="Its new wording.")] = None,
    variant: VariantName = None,
    weight: Annotated[float | None, typer.Option(help="The descriptor's new weight.")] = None,
    offset: Annotated[float | None, typer.Option(help="The variant's new offset.")] = None,
    message: Message = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Reword a descriptor or set its weight, or set a variant's offset."""
    if (text is None) != (new_text is None and weight is None) or (text is None and offset is None):
        raise typer.BadParameter("give TEXT with NEW_TEXT or --weight, or give --offset")

    def change(pack: Pack) -> Pack:
        if text is not None and weight is not None:
            pack = edits.set_weight(pack, class_name, text, weight, variant=variant)
        if text is not None and new_text is not None:
            pack = edits.edit_descriptor(pack, class_name, text, new_text, variant=variant)
        return pack if offset is None else edits.set_offset(pack, class_name, offset, variant=variant)

    changes = {repr(text): new_text, f"the weight of {text!r}": weight, "the offset": offset}
    summary = f"Change {_changes(changes)} in {_place(class_name, variant)}"
    _save(store_path, name, change, message or summary, as_json)


@commands.command(rich_help_panel=_PANEL)
def remove(
    name: PackName,
    class_name: ClassName,
    text: Text = None,
    variant: VariantName = None,
    message: Message = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Remove a descriptor. Without TEXT, remove the variant or the whole class."""

    def change(pack: Pack) -> Pack:
        if text is not None:
            return edits.remove_descriptor(pack, class_name, text, variant=variant)
        if variant is not None:
            return edits.remove_variant(pack, class_name, variant)
        return edits.remove_class(pack, class_name)

    what = f"{text!r} from" if text is not None else "the class" if variant is None else "the variant"
    _save(store_path, name, change, message or f"Remove {what} {_place(class_name, variant)}", as_json)


@commands.command(rich_help_panel=_PANEL)
def rename(
    name: PackName,
    class_name: ClassName,
    new_name: Annotated[str, typer.Argument(metavar="NEW_NAME")],
    variant: VariantName = None,
    message: Message = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Rename a class, or one of its variants. The name is part of the prompts, so scores change."""

    def change(pack: Pack) -> Pack:
        if variant is None:
            return edits.rename_class(pack, class_name, new_name)
        return edits.rename_variant(pack, class_name, variant, new_name)

    _save(store_path, name, change, message or f"Rename {_place(class_name, variant)} to {new_name}", as_json)


@commands.command(rich_help_panel=_PANEL)
def move(
    name: PackName,
    class_name: ClassName,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A descriptor, as `show` prints it.")],
    variant: VariantName = None,
    to_class: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the same class.")] = None,
    to_variant: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the default one.")] = None,
    message: Message = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Move a descriptor, with its weight and origin, to another variant or class."""
    if variant is None and to_class is None and to_variant is None:
        raise typer.BadParameter("give --to-variant or --to-class")

    def change(pack: Pack) -> Pack:
        return edits.move_descriptor(
            pack, class_name, text, variant=variant, to_class=to_class, to_variant=to_variant
        )

    summary = (
        f"Move {text!r} from {_place(class_name, variant)} to {_place(to_class or class_name, to_variant)}"
    )
    _save(store_path, name, change, message or summary, as_json)


@commands.command("set", rich_help_panel=_PANEL)
def set_fields(
    name: PackName,
    template: Annotated[str | None, typer.Option(help="Such as 'a photo of a {name}, {clause}'.")] = None,
    model: Annotated[str | None, typer.Option(help="The pack's CLIP model; '' for none.")] = None,
    normalize: Annotated[
        bool | None, typer.Option("--normalize/--no-normalize", help="Scale prototypes to unit length.")
    ] = None,
    message: Message = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Set a pack's prompt template, its model or its kind of mean."""
    if template is None and model is None and normalize is None:
        raise typer.BadParameter("give --template, --model or --normalize")

    def change(pack: Pack) -> Pack:
        pack = pack if template is None else edits.set_template(pack, template)
        pack = pack if model is None else edits.set_model(pack, anchored_model(model))
        return pack if normalize is None else edits.set_normalize(pack, normalize)

    summary = f"Set {_changes({'the template': template, 'the model': model, 'normalize': normalize})}"
    _save(store_path, name, change, message or summary, as_json)


def _save(store_path: Path | None, name: str, change: Change, message: str, as_json: bool) -> None:
    with Store(store_path) as store:
        head = store.head(name)
        print_saved(edit_or_conflict(store, name, change, message), head, as_json)


def _place(class_name: str, variant: str | None) -> str:
    return f"{class_name} / {variant}" if variant else class_name


def _changes(values: Mapping[str, object]) -> str:
    return listing([f"{what} to {value!r}" for what, value in values.items() if value is not None])
