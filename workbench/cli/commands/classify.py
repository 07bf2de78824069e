"""`embed` and `classify`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted, printable
from workbench.cli.option_sets import Running, with_option_sets
from workbench.cli.options import IMAGES_PANEL, Data, Force, Json, Ref
from workbench.cli.output import note, note_skipped, print_json

commands = typer.Typer()


@commands.command(rich_help_panel=IMAGES_PANEL)
@with_option_sets
def embed(
    data: Data,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.npy", help="Save a vector for each image.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Embed images into the cache ahead of time. An interrupted run resumes."""
    with running.study(data, reading) as study:
        result = study.embed(output, force=force)
    note_skipped(result.skipped)
    if as_json:
        print_json(asdict(result))
    else:
        rank = f"Rank {result.rank} of {result.ranks}, " if result.ranks > 1 else ""
        counts = (
            f"{result.embedded:,} embedded, {result.cached:,} already cached, {len(result.skipped):,} skipped"
        )
        print(f"{rank}{counted(result.images, 'image')}: {counts}.")
    if 0 < len(result.skipped) == result.images:
        raise WorkbenchError(f"{data}: no image could be read")


@commands.command(rich_help_panel=IMAGES_PANEL)
@with_option_sets
def classify(
    ref: Ref,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Images, folders or manifests.")],
    *,
    top: Annotated[int, typer.Option(min=1, metavar="K", help="Give the K best classes.")] = 1,
    multi: Annotated[
        bool,
        typer.Option(
            "--multi", help="Find several classes: a line for each, with its left,top,right,bottom."
        ),
    ] = False,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Print each image's path, class and score, separated by tabs."""
    if multi and top > 1 and not as_json:
        raise typer.BadParameter("--multi decides how many classes to print; leave out --top")
    with running.study(reading=reading) as study:
        predictions = study.classify(ref, images, top=top, multi=multi)
    for item in predictions:
        if item.error:
            note(f"skipped {item.path}: {item.error}")
        elif item.objects and not as_json:
            for found in item.objects:
                region = ",".join(map(str, found.region))
                print(printable(item.path), printable(found.label), f"{found.score:.4f}", region, sep="\t")
        elif not as_json:
            guesses = [(item.label, item.score), *((other.label, other.score) for other in item.others)]
            print(
                printable(item.path),
                *(f"{printable(str(label))}\t{score:.4f}" for label, score in guesses),
                sep="\t",
            )
    if as_json:
        print_json([item.to_json() for item in predictions])
    if all(item.error for item in predictions):
        raise WorkbenchError("no image could be read")
