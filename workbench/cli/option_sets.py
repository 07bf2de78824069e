"""Sets of options that several commands take whole: for the model, the data and the LLMs."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from audits.options import DataOptions, ModelOptions
from descriptor_store.common.files import named_encoding
from descriptor_store.history import Store
from workbench.cli.options import StorePath
from workbench.cli.output import progress_bars

if TYPE_CHECKING:
    from audits.study import Study
    from descriptor_store.providers import Provider


def _model_option(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Model")


def _provider_option() -> Any:
    text = "openai:MODEL, anthropic:MODEL, local:MODEL or local:MODEL@URL. Repeat it to ask several."
    return typer.Option("--provider", metavar="KIND:MODEL", help=text, show_default=False)


def _data_option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(
        name, metavar=metavar, help=text, rich_help_panel="Reading the data", show_default=False
    )


@dataclass(frozen=True)
class Running:
    """The model's options, and the store."""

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

    @property
    def options(self) -> ModelOptions:
        return ModelOptions(self.model, self.device, self.precision, self.decoder)

    @contextmanager
    def study(
        self,
        data: str | Path | None = None,
        reading: DataOptions | None = None,
        by: list[str] | None = None,
        cluster: str | None = None,
    ) -> Iterator["Study"]:
        """A study whose progress bars last as long as the block."""
        from audits.study import Study

        with Store(self.store) as store, progress_bars() as progress:
            yield Study(
                store,
                data,
                by=by or (),
                cluster=cluster,
                reading=reading,
                running=self.options,
                progress=progress,
            )


@dataclass(frozen=True)
class LLMOptions:
    """Which LLMs to ask, and how."""

    specs: Annotated[list[str], _provider_option()]
    hint: Annotated[str | None, typer.Option(help='The domain of the classes, such as "birds".')] = None
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Ask again, and pay again, where a reply is kept.")
    ] = False
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=64, help="Requests at once for each provider. Default: 8, or 2 for local."),
    ] = None
    max_tokens: Annotated[
        int | None, typer.Option(min=16, help="The longest reply. Default: 16,000, or 2,048 for local.")
    ] = None
    timeout: Annotated[float, typer.Option(min=0.01, max=86_400, help="Seconds to wait for one reply.")] = 180

    def providers(self) -> list["Provider"]:
        from descriptor_store.providers import ProviderOptions, parse_provider

        options = ProviderOptions(self.max_tokens, self.concurrency, self.timeout)
        return [parse_provider(spec, options) for spec in self.specs]


@dataclass(frozen=True)
class OptionalLLMs(LLMOptions):
    """The same, for a command that also works with no LLM."""

    specs: Annotated[list[str], _provider_option()] = ()  # type: ignore[assignment]


def _reading(
    label: Annotated[
        str | None, _data_option("--label", "COLUMN", "The column of labels, or A,B for a column a class.")
    ] = None,
    label_names: Annotated[
        str | None, _data_option("--label-names", "A,B|FILE", "Names for labels that are numbers or codes.")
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
    decimal: Annotated[
        Literal["point", "comma"] | None,
        _data_option("--decimal", "point|comma", "The decimal mark, where 1.200 leaves it open."),
    ] = None,
    vectors: Annotated[
        str | None, _data_option("--vectors", "FILE.npy|COLUMN", "Image vectors that you already have.")
    ] = None,
) -> DataOptions:
    return DataOptions(
        label=label,
        label_names=label_names,
        path_column=path_column,
        image_root=image_root,
        join=join,
        map=renames or (),
        where=where or (),
        bins=bins or (),
        encoding=named_encoding(),
        decimal=decimal,
        vectors=vectors,
    )


_BUILDERS: dict[object, Callable[..., object]] = {
    Running: Running,
    LLMOptions: LLMOptions,
    OptionalLLMs: OptionalLLMs,
    DataOptions: _reading,
}


def with_option_sets(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each set of options, such as a `Running` parameter, as the options that it is built from."""
    declared = inspect.signature(command).parameters.values()
    sets = {p.name: _BUILDERS[p.annotation] for p in declared if p.annotation in list(_BUILDERS)}
    members = {name: inspect.signature(build).parameters for name, build in sets.items()}

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        built = {
            name: build(**{key: values.pop(key) for key in members[name]}) for name, build in sets.items()
        }
        command(**values, **built)

    parameters = [p for p in declared if p.name not in sets]
    parameters += [p for options in members.values() for p in options.values()]
    expanded.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded
