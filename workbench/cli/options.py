"""Arguments and options that several commands share, and the headings of `--help`."""

from pathlib import Path
from typing import Annotated

import typer

AUDIT_PANEL = "Audit and understand"
IMAGES_PANEL = "Images"
PACKS_PANEL = "Packs and their history"
LLM_PANEL = "Writing with LLMs"
REF_HELP = "pack, pack@3, pack@tag, or a descriptor file."


def _once(refs: list[str] | None) -> list[str] | None:
    """The option is declared as a list, or a second value would replace the first unseen."""
    if refs and len(refs) > 1:
        raise typer.BadParameter("give it once; `workbench compare REF... DATA` sets several side by side")
    return refs


Ref = Annotated[str, typer.Argument(metavar="REF", help=REF_HELP)]
PackName = Annotated[str, typer.Argument(metavar="PACK", help="A pack in the store.")]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A manifest, or a folder of class folders.")]
By = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="The column of groups. Several are also crossed.")
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of households, sites or other related images."),
]
After = Annotated[list[str], typer.Option(metavar="REF", help=f"The edited pack: {REF_HELP}", callback=_once)]
Before = Annotated[
    list[str] | None,
    typer.Option(metavar="REF", help="The pack before. Default: the bare class names.", callback=_once),
]
AcrossModels = Annotated[
    bool, typer.Option("--across-models", help="Run each pack on its own model, to judge that change.")
]
Message = Annotated[str | None, typer.Option("--message", "-m", help="What `log` says about the version.")]
Everything = Annotated[bool, typer.Option("--all", help="List every row, not only the notable ones.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a file that is not an earlier output.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
StorePath = Annotated[
    Path | None,
    typer.Option("--store", envvar="WORKBENCH_STORE", help="The store's file. Default: in your data folder."),
]
