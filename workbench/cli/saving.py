"""What the commands that make a version share."""

from dataclasses import asdict
from typing import Annotated

import typer

from descriptor_store.common.text import printable
from descriptor_store.history import Version
from descriptor_store.pack_json import Document
from workbench.cli.output import note, print_json

PACKS_PANEL = "Packs and their history"
PackName = Annotated[str, typer.Argument(metavar="PACK", help="A pack in the store.")]
Message = Annotated[str | None, typer.Option("--message", "-m", help="What `log` says about the version.")]


def version_document(version: Version) -> Document:
    fields = asdict(version)
    return {"ref": version.ref, "version": fields.pop("number"), **fields}


def print_saved(version: Version, earlier: Version | None, as_json: bool) -> None:
    """`earlier` is the pack's latest version before the command ran."""
    is_new = version != earlier
    if not is_new:
        note(f"Nothing changed; the latest version is still {version.ref}.")
    if as_json:
        print_json(version_document(version) | {"changed": is_new})
    elif is_new:
        print(printable(f"{version.ref}  {version.message}"))
