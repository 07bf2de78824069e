"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
StorePath = Annotated[
    Path | None,
    typer.Option("--store", envvar="WORKBENCH_STORE", help="The store's file. Default: in your data folder."),
]
