"""Commands that change a pack. Each makes one version."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from descriptor_store import changes
from descriptor_store.changes import Change, Place
from descriptor_store.common.text import did_you_mean, listing
from descriptor_store.diff import diff_packs
from descriptor_store.history import Store
from workbench.cli.options import Json, Message, PackName, StorePath
from workbench.cli.output import note, print_saved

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
    change = changes.add(Place(class_name, variant), texts or (), weight, refuse_typos=not new)
    with Store(store_path) as store:
        head, others = store.find(name), store.names()
        version = changes.save(store, name, replace(change, message=message or change.message), create=True)
        added = diff_packs(store.parent(version), store.load(version)).classes if version != head else ()
    made = [] if head else [f"the pack {name!r}{did_you_mean(name, others)}"]
    for cls in added:
        made += [f"the class {class_name!r}"] if cls.kind == "added" else []
        made += [f"the variant {v.name!r}" for v in cls.variants if v.name and v.kind == "added"]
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
    change = changes.edit(Place(class_name, variant, text), text=new_text, weight=weight, offset=offset)
    _save(store_path, name, change, message, as_json)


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
    _save(store_path, name, changes.remove(Place(class_name, variant, text)), message, as_json)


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
    _save(store_path, name, changes.rename(Place(class_name, variant), new_name), message, as_json)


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
    change = changes.move(Place(class_name, variant, text), Place(to_class or class_name, to_variant))
    _save(store_path, name, change, message, as_json)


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
    _save(store_path, name, changes.configure(template, model, normalize), message, as_json)


def _save(store_path: Path | None, name: str, change: Change, message: str | None, as_json: bool) -> None:
    with Store(store_path) as store:
        head = store.head(name)
        print_saved(
            changes.save(store, name, replace(change, message=message or change.message)), head, as_json
        )
