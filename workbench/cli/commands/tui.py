"""`tui`, which is also what `workbench` and `workbench PACK` run."""

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from audits.models.devices import cores
from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import did_you_mean
from descriptor_store.history import Store
from workbench.cli.option_sets import Running, with_option_sets
from workbench.cli.options import By, Cluster
from workbench.cli.output import has_terminal, note, progress_bars

if TYPE_CHECKING:
    from workbench.tui.state.attachment import Attachment

commands = typer.Typer()
_QUIET_EXIT_SECONDS = 1.0


def check_terminal() -> None:
    if not has_terminal():
        raise WorkbenchError("the app needs a terminal; in a script, use the commands that --help lists")


@commands.command(
    rich_help_panel="The app", context_settings={"ignore_unknown_options": True, "allow_extra_args": True}
)
@with_option_sets
def tui(
    ctx: typer.Context,
    pack: Annotated[
        str | None, typer.Argument(metavar="[PACK]", help="Default: choose or make one there.")
    ] = None,
    *,
    data: Annotated[
        Path | None, typer.Option("--data", metavar="DATA", help="Labelled images. Default: the pack's last.")
    ] = None,
    by: By = None,
    cluster: Cluster = None,
    reading: DataOptions,
    running: Running,
) -> None:
    """Open the workbench in the terminal. `workbench` and `workbench PACK` do the same."""
    from workbench.tui.state.attachment import Attachment

    with Store(running.store) as store:
        # Unknown options come this far, so that `workbench lst --json` is told of `list`, not of `--json`.
        is_option = pack is not None and pack.startswith("-")
        if pack is not None and not is_option:
            if ctx.obj and not store.find(pack):
                if pack in ctx.obj:
                    ctx.find_root().fail(f"Options go after the command: workbench {pack} ...")
                ctx.find_root().fail(_unknown(pack, [*ctx.obj, *store.names()], "command or pack"))
            store.head(pack)
        if extra := [pack] if is_option else ctx.args:
            known = [name for parameter in ctx.command.params for name in parameter.opts]
            ctx.fail(_unknown(str(extra[0]), known, "option or argument"))
        check_terminal()
        open_app(store, pack, running, Attachment(str(data or ""), tuple(by or ()), cluster, reading))


def open_demo(folder: Path | None, running: Running) -> None:
    from workbench.tui.state.starting import set_up_demo

    check_terminal()
    _leave_room_for_edits()  # Drawing the demo's images brings in NumPy.
    with Store(running.store) as store:
        with progress_bars() as progress:
            pack = set_up_demo(store, folder, progress)
        open_app(store, pack, running)


def open_app(store: Store, pack: str | None, running: Running, given: "Attachment | None" = None) -> None:
    _leave_room_for_edits()
    from workbench.tui.app import Workbench

    _start_resource_tracker()
    app = Workbench(store, pack, given, running.options)
    app.run()
    app.jobs.drop()
    gc.freeze()  # Or the exit would spend a second on torch's objects.
    if not app.jobs.wait(_QUIET_EXIT_SECONDS):
        note("Finishing what is under way, so that nothing is lost. Ctrl-C ends it now.")
        app.jobs.wait()
    for message in app.jobs.unheard:
        note(f"error: {message}")
    if app.return_code or app.jobs.unheard:
        raise typer.Exit(1)


def _leave_room_for_edits() -> None:
    """An edit runs beside other jobs. Threads that spin for a busy core would make it ten times as slow."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if "OMP_NUM_THREADS" not in os.environ:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", str(max(1, cores() // 2)))
    sys.setswitchinterval(0.0005)  # Encoding a prompt waits this long for a busy thread, 200 times over.


def _start_resource_tracker() -> None:
    """A model's download makes a lock, for which macOS starts a tracker. That needs the real stderr."""
    import multiprocessing.resource_tracker

    if sys.platform != "win32" and multiprocessing.get_all_start_methods()[0] != "fork":
        multiprocessing.resource_tracker.ensure_running()


def _unknown(name: str, known: list[str], what: str) -> str:
    return f"No such {what} {name!r}{did_you_mean(name, known)}."
