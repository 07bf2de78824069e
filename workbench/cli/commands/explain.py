"""`explain` and `search`."""

from pathlib import Path
from typing import Annotated

import typer

from audits.options import DataOptions
from descriptor_store.formats import DESCRIPTOR_SUFFIXES
from workbench.cli.option_sets import Running, with_option_sets
from workbench.cli.options import AUDIT_PANEL, REF_HELP, By, Force, Json, Ref
from workbench.cli.output import note, note_skipped, output_width, print_json, print_rich

commands = typer.Typer()


@commands.command(rich_help_panel=AUDIT_PANEL)
@with_option_sets
def explain(
    ref: Ref,
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="An image file.")],
    *,
    rival: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS", help="The class to compare with. Default: bare names' pick, else the runner-up."
        ),
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw the image and the chart, as PNG or JPEG.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
    running: Running,
) -> None:
    """Show why an image gets its class, and why not another."""
    from audits.reports.explain.terminal import explanation_chart

    with running.study() as study:
        result = study.explain(ref, image, rival=rival, picture=picture, force=force)
    if rival is not None and result.rival and result.rival_kind != "chosen":
        note(f"{result.winner.label!r} is the prediction, so the rival is {result.rival.label!r}.")
    if as_json:
        print_json({"path": str(image), **result.to_json()})
    else:
        print_rich(explanation_chart(result, output_width()))
    if picture:
        note(f"Wrote {picture}")


@commands.command(rich_help_panel=AUDIT_PANEL)
@with_option_sets
def search(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[REF] CLASS DATA",
            help=f"REF is {REF_HELP} Without one, CLASS is any name. DATA is a folder or a manifest.",
        ),
    ],
    *,
    descriptors: Annotated[
        list[str] | None,
        typer.Option(
            "--descriptor", "-d", metavar="TEXT", help="Search by this, not by the pack's. Repeatable."
        ),
    ] = None,
    no_name: Annotated[
        bool, typer.Option("--no-name", help="Keep the name out of the prompts: the model never saw it.")
    ] = False,
    by: By = None,
    top: Annotated[int, typer.Option(min=1, metavar="K", help="Give the K best images.")] = 20,
    open_holdout: Annotated[
        bool, typer.Option("--open-holdout", help="Rank holdout images too. Later audits will mention it.")
    ] = False,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw a contact sheet, as PNG or JPEG.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Rank images, labelled or not, for a class or for descriptors that you type."""
    from audits.reports.explain.terminal import search_results

    if len(words) not in (2, 3):
        raise typer.BadParameter("give REF CLASS DATA, or CLASS DATA; put a name with spaces in quotes")
    *ref, name, data = words
    if not ref and Path(name).suffix.lower() in DESCRIPTOR_SUFFIXES:
        raise typer.BadParameter(f"{name} looks like a REF; give a CLASS and DATA after it")
    with running.study(data, reading, by) as study:
        result = study.search(
            ref[0] if ref else None,
            name,
            descriptors=descriptors or (),
            with_name=not no_name,
            top=top,
            sheet=sheet,
            open_holdout=open_holdout,
            force=force,
        )
    note_skipped(result.skipped)
    if as_json:
        print_json(result.to_json())
    else:
        print_rich(search_results(result))
    if result.only_dev:
        note("--open-holdout ranks all images, and later audits then mention it.")
    if descriptors and not no_name and not ref:
        note(f"If the model is unlikely to know the name {name!r}, try --no-name.")
    if sheet:
        note(f"Wrote {sheet}")
