"""Commands that bring descriptor files in, merge them and write them out."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from descriptor_store.common.text import listing
from descriptor_store.history import Store
from descriptor_store.history.database import default_path
from descriptor_store.sharing.importing import import_file
from workbench.cli.option_sets import Running
from workbench.cli.options import (
    PACKS_PANEL,
    Force,
    Json,
    Message,
    Ref,
    StorePath,
)
from workbench.cli.output import note, print_json, print_saved

commands = typer.Typer()

InputFormat = Literal["pack", "csv", "menon", "cupl", "clip-benchmark"]
OutputFormat = Literal[InputFormat, "safetensors", "onnx"]
Dataset = Annotated[str | None, typer.Option(metavar="NAME", help="clip-benchmark: the files' outer key.")]


@commands.command("import", rich_help_panel=PACKS_PANEL)
def import_(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A descriptor file, or FORMAT:FILE.")],
    name: Annotated[
        str, typer.Option("--as", metavar="PACK", help="A new pack, or one to add a version to.")
    ],
    format_name: Annotated[
        InputFormat | None, typer.Option("--format", help="Default: told from the file.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Merge from this version. A pack file shows its own.")
    ] = None,
    replacing: Annotated[bool, typer.Option("--replace", help="Take the file as it is, unmerged.")] = False,
    classes: Annotated[Path | None, typer.Option(help="clip-benchmark: a class list, or imagenet.")] = None,
    dataset: Dataset = None,
    message: Message = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Make a descriptor file a new pack, or a pack's next version, merged with what was saved since."""
    source = f"{format_name}:{file.removeprefix(f'{format_name}:')}" if format_name else file
    with Store(store_path) as store:
        done = import_file(
            store,
            source,
            name,
            message=message,
            classes=classes,
            dataset=dataset,
            base=base,
            replacing=replacing,
        )
    for line in done.lines():
        note(line)
    print_saved(done.version, done.previous, as_json, base=done.base, removed=done.removed, notes=done.notes)


@commands.command(rich_help_panel=PACKS_PANEL)
def merge(
    base: Annotated[
        str, typer.Argument(metavar="BASE", help="The file that both were made from; may be empty.")
    ],
    ours: Annotated[str, typer.Argument(metavar="OURS", help="One edited file. It decides the format.")],
    theirs: Annotated[str, typer.Argument(metavar="THEIRS", help="The other edited file.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", readable=False, help="May be OURS.")
    ],
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Merge two edits of one descriptor file. Serves as a git merge driver."""
    from descriptor_store.sharing.merging import merge_files

    done = merge_files(base, ours, theirs, output, store=default_path(), force=force)
    for line in done.notes:
        note(f"note: {line}")
    if as_json:
        described = {"path": str(done.path), "format": done.format, "notes": done.notes}
        print_json(described | {"difference": done.difference.to_document()})
    else:
        note(f"Merged as {done.format}. From theirs: {done.difference.summary()}.")


@commands.command(rich_help_panel=PACKS_PANEL)
def export(
    ref: Ref,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", readable=False, help="The file to write.")
    ],
    format_name: Annotated[
        OutputFormat | None,
        typer.Option("--format", help="Default: by the suffix, which is .json for pack."),
    ] = None,
    lossy: Annotated[bool, typer.Option("--lossy", help="Write it even if it predicts differently.")] = False,
    force: Force = False,
    model: Annotated[
        str | None, typer.Option(help="Default: the pack's model, else the audited one.")
    ] = None,
    dataset: Dataset = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Write a pack to a file that predicts as the pack does."""
    if str(output) == "-":
        raise typer.BadParameter("-o takes a file's name; for a pipe, give /dev/stdout")
    with Running(model=model, store=store_path).study() as study:
        done = study.export(ref, output, format_name, lossy=lossy, dataset=dataset, force=force)
    paths = [*map(str, done.paths)]
    for line in done.notes:
        note(f"note: {line}")
    if as_json:
        print_json(asdict(done) | {"paths": paths})
    else:
        note(f"Wrote {done.label} as {done.format} to {listing(paths)}.")
