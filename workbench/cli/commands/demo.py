"""`demo`: find, fix and prove, on emoji."""

import shlex
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from descriptor_store.common.local_paths import anchored_model
from workbench.cli.commands.tui import open_demo
from workbench.cli.option_sets import Running, with_option_sets
from workbench.cli.options import AUDIT_PANEL, Json
from workbench.cli.output import note, output_width, print_json, print_rich, progress_bars, store_words

if TYPE_CHECKING:
    from workbench.demo import DemoFiles

commands = typer.Typer()
_TRADE_OFF = """\
No gain outweighs a class or group that clearly lost, so the verdict is harmed. `worth` shows the cause on
dev, and `audit --allow-loss` records a trade-off that you accept.
"""


@commands.command(rich_help_panel=AUDIT_PANEL)
@with_option_sets
def demo(
    *,
    folder: Annotated[
        Path | None, typer.Option(help="Where to put its files. Default: your data folder.")
    ] = None,
    in_app: Annotated[bool, typer.Option("--tui", help="Open the demo in the app instead.")] = False,
    as_json: Json = False,
    running: Running,
) -> None:
    """Find what a pack fails on emoji, mend it, and audit that. It needs no key and no data of yours."""
    if in_app:
        if as_json:
            raise typer.BadParameter("--tui prints no JSON; give one of the two")
        open_demo(folder, running)
        return
    from rich.text import Text

    from audits.reports.improvement import render_improved
    from audits.reports.slices import render_slices
    from descriptor_store.sharing.importing import import_file
    from workbench.demo import BY, CLUSTER, INTRODUCTION, PACK, prepare

    note(f"{INTRODUCTION}\n")
    with progress_bars() as progress:
        files = prepare(folder, progress)
    # In a store of its own, each run starts alike and no pack of the user's is touched.
    with tempfile.TemporaryDirectory() as scratch:
        apart = replace(running, store=Path(scratch) / "store.sqlite")
        with apart.study(files.manifest, by=[BY], cluster=CLUSTER) as study:
            import_file(study.store, files.start, PACK)
            found = study.slices(PACK)
            improved = study.improve(PACK, PACK)
    # Its next step would name that store, which is gone.
    improved = replace(improved, audit=replace(improved.audit, next_step=None))
    if as_json:
        document = improved.to_json()
        print_json(document.pop("audit") | {"slices": found.to_json(), "improve": document})
    else:
        for title, result in (
            ("Find: which kinds of image does the pack fail?", render_slices(found)),
            ("Fix it on dev, and prove that on the holdout", render_improved(improved, output_width())),
        ):
            print_rich(Text(f" {title} ", "bold reverse"))
            print()
            print_rich(result)
            print()
    if improved.audit.verdict == "harmed":
        note(_TRADE_OFF)
    note("\n  ".join(["The same as commands, to adapt to your own files:", *_commands(files, running)]))
    note("Or do it in the app: workbench demo --tui")


def _commands(files: "DemoFiles", running: Running) -> list[str]:
    from workbench.demo import BY, CLUSTER, PACK

    store = store_words(running.store)
    model = [f"--model={anchored_model(running.model)}"] if running.model else []
    data = [PACK, files.manifest.name, "--cluster", CLUSTER]
    lines = [
        ["import", files.start.name, "--as", PACK],
        ["slices", *data, *model],
        ["improve", *data, "--by", BY, "--as", PACK, *model],
        ["export", PACK, "-o", f"{PACK}.safetensors", *model],
    ]
    folder = shlex.join(["cd", str(files.manifest.parent)])
    return [folder, *(shlex.join(["workbench", *words, *store]) for words in lines)]
