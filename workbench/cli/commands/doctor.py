"""`doctor` and `cache`."""

from typing import Annotated, Literal

import typer

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import printable
from workbench.cli.option_sets import Running, with_option_sets
from workbench.cli.options import Json
from workbench.cli.output import print_json, progress_bars

commands = typer.Typer()
_PANEL = "Installation"


@commands.command(rich_help_panel=_PANEL)
@with_option_sets
def doctor(
    *,
    bench: Annotated[
        bool, typer.Option("--bench", help="Check and time the device, and print a report to share.")
    ] = False,
    as_json: Json = False,
    running: Running,
) -> None:
    """Show the device, the scoring kernel, the cache, the store and the providers."""
    if bench:
        from workbench.device_report import device_report

        with progress_bars() as progress:
            facts = device_report(running.options, progress)
    elif running.model:
        raise WorkbenchError("only --bench runs a model; add it, or leave out --model")
    else:
        from descriptor_store.history import Store
        from workbench.doctor import examine

        with Store(running.store) as opened:
            facts = examine(opened, running.options)
    if as_json:
        print_json({fact.topic: {"detail": fact.detail, "ok": fact.ok} for fact in facts})
    else:
        for fact in facts:
            print(f"{fact.topic:10}{'' if fact.ok else 'PROBLEM: '}{printable(fact.detail)}")
    raise typer.Exit(0 if all(fact.ok for fact in facts) else 1)


@commands.command(rich_help_panel=_PANEL)
def cache(
    action: Annotated[Literal["show", "clear"], typer.Argument(help="clear empties it.")] = "show",
    *,
    as_json: Json = False,
) -> None:
    """Show or clear the embedding cache. Clearing it loses nothing but time."""
    from audits.cache import cache_folder, cache_sizes, clear_cache

    sizes = cache_sizes()
    if action == "clear":
        clear_cache()
    if as_json:
        print_json({"folder": str(cache_folder()), "bytes": sizes, "cleared": action == "clear"})
        return
    verb = "Cleared " if action == "clear" else ""
    print(printable(f"{verb}{cache_folder()}: {sum(sizes.values()) / 1e6:,.1f} MB"))
    for section, size in sizes.items():
        print(f"  {section:8}{size / 1e6:10,.1f} MB")
