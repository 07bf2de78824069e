"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

REF_HELP = "pack, pack@3, pack@tag, or a descriptor file."
Ref = Annotated[str, typer.Argument(metavar="REF", help=REF_HELP)]
Everything = Annotated[bool, typer.Option("--all", help="List every row, not only the notable ones.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
StorePath = Annotated[
    Path | None,
    typer.Option("--store", envvar="WORKBENCH_STORE", help="The store's file. Default: in your data folder."),
]
