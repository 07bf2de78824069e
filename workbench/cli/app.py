"""The `workbench` command. It loads a command's module only when that command is called or listed."""

import importlib
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from audits.models.fallbacks import notes_to
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import text_encoding
from descriptor_store.common.text import did_you_mean
from workbench.cli.output import has_terminal, note

_MODULES = {
    "tui": "tui",
    "demo": "demo",
    "audit": "audit",
    "explain": "explain search",
    "classify": "embed classify",
    "improve": "slices improve worth suggest tune",
    "check": "check",
    "choose": "compare flips",
    "transfer": "import export merge",
    "history": "list show log diff blame revert undo tag fork",
    "edit": "add edit remove rename move set",
    "generate": "generate expand",
    "review": "review reply",
    "lint": "lint",
    "doctor": "doctor cache",
}
# Each command with its module in `commands/`, in the order of `--help`.
COMMANDS = {command: module for module, commands in _MODULES.items() for command in commands.split()}
_READ_NO_FILE = (
    "demo list log revert undo tag add edit remove rename move set expand review reply doctor cache"
)
_text_files = typer.Typer(add_completion=False)


def _use_encoding(ctx: typer.Context, name: str | None) -> None:
    ctx.with_resource(text_encoding(name))


@_text_files.command()
def _text_file_options(
    encoding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For text files that are not UTF-8, such as cp1252.",
            callback=_use_encoding,
            expose_value=False,
        ),
    ] = None,
) -> None:
    """Never runs: it declares the option that every command which reads a file is given."""


class _Commands(TyperGroup):
    """Reads whatever does not start with a command, or with an option of the group's own, as `tui`'s."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in COMMANDS and cmd_name not in self.commands:
            module = importlib.import_module(f"workbench.cli.commands.{COMMANDS[cmd_name]}")
            for name, command in typer.main.get_group(module.commands).commands.items():
                if name not in _READ_NO_FILE.split():
                    command.params += typer.main.get_command(_text_files).params
                self.commands[name] = command
        return self.commands.get(cmd_name)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {name for parameter in self.get_params(ctx) for name in parameter.opts}
        is_tui = args[0].partition("=")[0] not in {*COMMANDS, *options} if args else has_terminal()
        if is_tui and not ctx.resilient_parsing:
            ctx.obj = list(COMMANDS)  # Tells `tui` that its pack may be a mistyped command.
            if len(args) > 1 and not any(word.startswith("-") for word in args[:2]):
                ctx.fail(f"No such command {args[0]!r}{did_you_mean(args[0], COMMANDS)}.")
            args = ["tui", *args]
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=_Commands,
    help="Curate, audit and export the descriptors of a zero-shot CLIP classifier.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # They print local variables, and a key could be one.
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"descriptor-workbench {version('descriptor-workbench')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show every name.
    try:
        with notes_to(lambda text: note(f"note: {text}")):
            app(prog_name="workbench")
    except WorkbenchError as error:
        note(f"error: {error}")
        sys.exit(1)
