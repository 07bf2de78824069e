"""Commands that show the store and move about in a pack's history."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Annotated

import typer

from descriptor_store import origins, pack_json, refs
from descriptor_store.audit_summaries import audit_line, standing
from descriptor_store.common.text import printable
from descriptor_store.diff import diff_packs
from descriptor_store.history import Store
from descriptor_store.history.blame import blame as blame_pack
from workbench import pack_text
from workbench.cli.options import (
    PACKS_PANEL,
    Json,
    Message,
    PackName,
    Ref,
    StorePath,
)
from workbench.cli.output import console, note, print_json, print_saved, version_document

commands = typer.Typer()

StoredRef = Annotated[str, typer.Argument(metavar="REF", help="pack, pack@3 or pack@tag.")]
OneClass = Annotated[str | None, typer.Argument(metavar="[CLASS]", help="Only this class.")]
_STYLES = {"+": "green", "-": "red", "~": "yellow"}


@commands.command("list", rich_help_panel=PACKS_PANEL)
def list_packs(store_path: StorePath = None, as_json: Json = False) -> None:
    """List the packs in the store."""
    with Store(store_path) as store:
        packs = [(head, store.load(head)) for head in map(store.head, store.names())]
    if as_json:
        sizes = [{"classes": len(pack.classes), "descriptors": pack.descriptor_count} for _, pack in packs]
        print_json(
            [{"name": head.pack, **version_document(head), **size} for (head, _), size in zip(packs, sizes)]
        )
    elif packs:
        _print_columns(
            [(head.ref, pack_text.size(pack), pack_text.when(head), head.message) for head, pack in packs]
        )
    else:
        note(f"The store {store.path} is empty. Start a pack with `workbench import`, `generate` or `add`.")


@commands.command(rich_help_panel=PACKS_PANEL)
def show(ref: Ref, class_name: OneClass = None, store_path: StorePath = None, as_json: Json = False) -> None:
    """Show a pack's classes, variants and descriptors."""
    with Store(store_path) as store:
        source = refs.resolve(ref, store)
    pack = source.pack
    if class_name is not None:
        pack = replace(pack, classes=(pack.classes[pack.class_index(class_name)],))
    if as_json:
        print_json(pack_json.pack_to_document(pack))
    else:
        _print_lines([f"{source.label}: {pack_text.size(source.pack)}", *pack_text.pack_lines(pack)])


@commands.command(rich_help_panel=PACKS_PANEL)
def log(
    name: PackName,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="Only the latest N.")] = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """List a pack's versions, the latest first, each with all its audits."""
    with Store(store_path) as store:
        versions, audits = store.log(name, limit), store.audits(name)
    if as_json:
        listed = [audits.get(version.number, []) for version in versions]
        print_json(
            [
                version_document(v) | {"audit": standing(a) if a else None, "audits": a}
                for v, a in zip(versions, listed)
            ]
        )
        return
    rows = []
    for v in versions:
        tags = f"[{', '.join(v.tags)}] " if v.tags else ""
        rows.append((v.ref, pack_text.when(v), v.author, tags + v.message))
        rows += [("", "", "", f"audit: {audit_line(audit)}") for audit in reversed(audits.get(v.number, []))]
    _print_columns(rows)


@commands.command(rich_help_panel=PACKS_PANEL)
def diff(
    before: Ref,
    after: Annotated[
        str | None, typer.Argument(metavar="[REF]", help="Without it: what REF changed.")
    ] = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Show what differs between two packs, by class and descriptor."""
    with Store(store_path) as store:
        if after is None:
            version = refs.stored_version(before, store)
            old, new = store.parent(version), store.load(version)
        else:
            old, new = refs.resolve(before, store).pack, refs.resolve(after, store).pack
    difference = diff_packs(old, new)
    if as_json:
        print_json(difference.to_document())
        return
    for mark, line in pack_text.diff_lines(difference):
        text = printable(f"{mark} {line}")
        if console().is_terminal:
            console().print(text, style=_STYLES.get(mark), soft_wrap=True)
        else:
            print(text)
    note(difference.summary())


@commands.command(rich_help_panel=PACKS_PANEL)
def blame(ref: Ref, class_name: OneClass = None, store_path: StorePath = None, as_json: Json = False) -> None:
    """Show where each descriptor came from, and in which version."""
    with Store(store_path) as store:
        source = refs.resolve(ref, store)
        entries = blame_pack(store, source.pack, source.version, class_name)
    if as_json:
        print_json(
            [
                {"class": e.class_name, "variant": e.variant, **asdict(e.descriptor)}
                | {"version": e.since and e.since.number, "time": e.since and e.since.time}
                for e in entries
            ]
        )
        return
    _print_columns(
        [
            (
                e.since.ref if e.since else source.label,
                origins.describe(e.descriptor.origin),
                f"{e.class_name}{f' / {e.variant}' if e.variant else ''}: {e.descriptor.text}",
            )
            for e in entries
        ]
    )


@commands.command(rich_help_panel=PACKS_PANEL)
def revert(
    ref: StoredRef, message: Message = None, store_path: StorePath = None, as_json: Json = False
) -> None:
    """Make a new version with the content of an earlier one. No history is lost."""
    with Store(store_path) as store:
        version = refs.stored_version(ref, store)
        head = store.head(version.pack)
        print_saved(store.revert(version, message), head, as_json)


@commands.command(rich_help_panel=PACKS_PANEL)
def undo(
    ref: StoredRef, message: Message = None, store_path: StorePath = None, as_json: Json = False
) -> None:
    """Take back what one version changed, and keep what later ones did."""
    with Store(store_path) as store:
        version = refs.stored_version(ref, store)
        head = store.head(version.pack)
        print_saved(store.undo(version, message), head, as_json)


@commands.command(rich_help_panel=PACKS_PANEL)
def tag(
    ref: StoredRef,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    move: Annotated[bool, typer.Option("--move", help="Take the tag from the version that has it.")] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Remove the tag.")] = False,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Name a version, so that pack@NAME means it."""
    with Store(store_path) as store:
        version = refs.stored_version(ref, store)
        if delete:
            version = store.untag(version.pack, name)
        else:
            store.tag(version, name, move=move)
        if as_json:
            print_json(version_document(store.version(version.pack, version.number)))
        else:
            print(f"{version.pack}@{name} {'was' if delete else 'is'} {version.ref}")


@commands.command(rich_help_panel=PACKS_PANEL)
def fork(
    ref: Ref,
    name: Annotated[str, typer.Argument(metavar="PACK", help="The new pack's name.")],
    message: Message = None,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Start a new pack from a version of another."""
    from descriptor_store.sharing.forking import fork_pack

    with Store(store_path) as store:
        version = fork_pack(store, refs.resolve(ref, store), name, message)
    print_saved(version, None, as_json)


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def _print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Plain lines that are never cut or wrapped, so that they can be searched."""
    from rich.cells import cell_len

    cells = [[*map(printable, row)] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells)]
    for *leading, last in cells:
        print(
            *(cell + " " * (width - cell_len(cell)) for cell, width in zip(leading, widths)), last, sep="  "
        )
