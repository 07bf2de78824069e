"""Sets of options that the commands which run a model have in common."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import typer

from audits.options import DataOptions
from workbench.cli.options import StorePath
from workbench.cli.output import progress_bars

if TYPE_CHECKING:
    from workbench.api.settings import Settings

REF_HELP = "pack, pack@3, pack@tag, or a descriptor file."
Ref = Annotated[str, typer.Argument(metavar="REF", help=REF_HELP)]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A manifest, or a folder of class folders.")]
By = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="The column of groups. Several are also crossed.")
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of households, sites or other related images."),
]


def _model_option(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Model")


def _data_option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(
        name, metavar=metavar, help=text, rich_help_panel="Reading the data", show_default=False
    )


@dataclass(frozen=True)
class Running:
    model: Annotated[
        str | None,
        _model_option("NAME", "An open_clip name or a folder. Default: the pack's, else ViT-B/32."),
    ] = None
    device: Annotated[str | None, _model_option("NAME", "cpu, cuda, cuda:N or mps. Default: the best.")] = (
        None
    )
    precision: Annotated[
        Literal["fp32", "bf16", "fp16"] | None,
        _model_option(None, "For images. Default: fp16 on CUDA, else fp32."),
    ] = None
    decoder: Annotated[
        Literal["pillow", "mixed"] | None,
        _model_option(None, "mixed lets a CUDA device decode half of the JPEGs, to slightly other pixels."),
    ] = None
    store: StorePath = None

    @contextmanager
    def settings(self) -> Iterator["Settings"]:
        """The API's keywords, with progress bars that last as long as the block."""
        with progress_bars() as progress:
            yield cast("Settings", vars(self) | {"progress": progress})


def _reading(
    label: Annotated[str | None, _data_option("--label", "COLUMN", "The column of labels.")] = None,
    label_names: Annotated[
        str | None, _data_option("--label-names", "A,B|FILE", "Names for the labels 0, 1, ...")
    ] = None,
    path_column: Annotated[
        str | None, _data_option("--path-column", "COLUMN", "The column of paths.")
    ] = None,
    image_root: Annotated[
        Path | None, _data_option("--image-root", "FOLDER", "Where paths start, if not at the manifest.")
    ] = None,
    join: Annotated[
        Path | None, _data_option("--join", "FILE", "More columns, matched on key or path.")
    ] = None,
    renames: Annotated[list[str] | None, _data_option("--map", "COLUMN:OLD=NEW", "Rename a value.")] = None,
    where: Annotated[
        list[str] | None, _data_option("--where", "TEST", "Keep rows such as split=test or income<500.")
    ] = None,
    bins: Annotated[
        list[str] | None, _data_option("--bins", "COLUMN=EDGES", "Bin numbers: income=200,700 or income=q4.")
    ] = None,
) -> DataOptions:
    return DataOptions(
        label, label_names, path_column, image_root, join, renames or (), where or (), bins or ()
    )


_BUILDERS: dict[object, Callable[..., object]] = {Running: Running, DataOptions: _reading}


def with_option_sets(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each `Running` or `DataOptions` parameter as the options that it is built from."""
    own = inspect.signature(command).parameters.values()
    sets = {p.name: _BUILDERS[p.annotation] for p in own if p.annotation in (Running, DataOptions)}
    members = {name: inspect.signature(build).parameters for name, build in sets.items()}

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        built = {
            name: build(**{key: values.pop(key) for key in members[name]}) for name, build in sets.items()
        }
        command(**values, **built)

    parameters = [p for p in own if p.name not in sets] + [
        p for own in members.values() for p in own.values()
    ]
    expanded.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded
