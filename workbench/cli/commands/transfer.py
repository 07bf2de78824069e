"""Commands that bring descriptor files in and write them out."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from descriptor_store.common.text import listing
from descriptor_store.history import Store
from descriptor_store.history.importing import import_file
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
    classes: Annotated[Path | None, typer.Option(help="clip-benchmark: a class list, or imagenet.")] = None,
    dataset: Dataset = None,
    message: Message = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Make a descriptor file a new pack, or a pack's next version."""
    source = f"{format_name}:{file.removeprefix(f'{format_name}:')}" if format_name else file
    with Store(store_path) as store:
        head = store.find(name)
        version, difference = import_file(
            store, source, name, message=message, classes=classes, dataset=dataset
        )
    if difference:
        note(difference.summary())
    print_saved(version, head, as_json)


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
