"""`audit`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from audits.options import DataOptions
from descriptor_store.common.text import printable
from workbench.cli.option_sets import Running, with_option_sets
from workbench.cli.options import (
    AUDIT_PANEL,
    AcrossModels,
    After,
    Before,
    By,
    Cluster,
    Data,
    Everything,
    Force,
    Json,
)
from workbench.cli.output import (
    clear_bars,
    note,
    output_width,
    print_json,
    print_rich,
    surviving_a_closed_pipe,
)

if TYPE_CHECKING:
    from audits.compare.findings import Audit

commands = typer.Typer()
_GATE = "Gate for CI (a limit implies --gate)"


def _report_option(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Reports")


def _share_option(text: str, parser: Callable[[str], float]) -> Any:
    return typer.Option(metavar="SHARE", parser=parser, help=text, rich_help_panel=_GATE)


def _share(text: str) -> float:
    """A share of 1, from any of `0.05`, `5%` and `5`."""
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise typer.BadParameter(f"write {text!r} as a percentage from 0% to 100%")
    return number / 100 if text.endswith("%") or number > 1 else number


def _loss(text: str) -> float:
    """Someone who writes 0.25 may mean a quarter of a point, and must not get a gate that allows 25."""
    share = _share(text)
    if not text.endswith("%") and 0.1 <= float(text) <= 1:
        raise typer.BadParameter(f"{text} is ambiguous; write {text}% or {100 * share:g}%")
    return share


def _allowed(rules: list[str]) -> dict[str | None, float]:
    """Each row's allowed loss, from rules such as `dance=30`."""
    allowed: dict[str | None, float] = {}
    for rule in rules:
        row, _, points = rule.rpartition("=")
        if (row.strip() or None) in allowed:
            raise typer.BadParameter(f"--allow-loss gives {row or 'any class'} two limits")
        allowed[row.strip() or None] = _share(f"{points.removesuffix('%')}%")
    return allowed


@commands.command(rich_help_panel=AUDIT_PANEL)
@with_option_sets
def audit(
    data: Data,
    *,
    after: After,
    before: Before = None,
    by: By = None,
    slices: Annotated[bool, typer.Option("--slices", help="Also group the images by their looks.")] = False,
    cluster: Cluster = None,
    controls: Annotated[int, typer.Option(min=0, metavar="N", help="Random-text controls to run.")] = 3,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the controls and the bootstrap.")] = 0,
    across_models: AcrossModels = False,
    everything: Everything = False,
    html: Annotated[Path | None, _report_option("FILE", "Save one page to send on.")] = None,
    thumbnails: Annotated[
        bool, _report_option(None, "Put the example photos in the page.", "--thumbnails")
    ] = False,
    open_holdout: Annotated[
        bool, _report_option(None, "Take the page's examples from all audited images.", "--open-holdout")
    ] = False,
    markdown: Annotated[Path | None, _report_option("FILE", "Save Markdown for a pull request.")] = None,
    csv: Annotated[Path | None, _report_option("FILE", "Save each image's predictions.")] = None,
    force: Force = False,
    gate: Annotated[
        bool, typer.Option("--gate", help="Exit with 3 if harmed, 4 if inconclusive.", rich_help_panel=_GATE)
    ] = False,
    min_overall: Annotated[
        float | None, _share_option("Floor for overall accuracy: 0.9 or 90%.", _share)
    ] = None,
    min_worst: Annotated[float | None, _share_option("Floor for the worst group.", _share)] = None,
    min_class: Annotated[float | None, _share_option("Floor for the worst class.", _share)] = None,
    max_loss: Annotated[
        float | None, _share_option("Pass only, and also, if no group can have lost over this: 2%.", _loss)
    ] = None,
    allow_loss: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[ROW=]POINTS",
            help="Let a confirmed loss of up to this pass. Without a row: in any class, but in no group.",
            rich_help_panel=_GATE,
        ),
    ] = None,
    as_json: Json = False,
    reading: DataOptions,
    running: Running,
) -> None:
    """Say who gained from an edit, who lost, and whether it is more than chance."""
    from audits.compare.audit import AuditOptions
    from audits.reports.audit.files import ReportFile

    paths = {"html": html, "markdown": markdown, "csv": csv}
    reports = [ReportFile.named(path, name, thumbnails, open_holdout) for name, path in paths.items() if path]
    if (thumbnails or open_holdout) and not html:
        raise typer.BadParameter("--thumbnails and --open-holdout are for the page; add --html FILE")
    if min_worst is not None and not by and not slices:
        raise typer.BadParameter("--min-worst needs groups; add --by COLUMN or --slices")
    given = {"min_overall": min_overall, "min_worst": min_worst, "min_class": min_class, "max_loss": max_loss}
    limits = {name: share for name, share in given.items() if share is not None}
    options = AuditOptions(
        controls=controls,
        seed=seed,
        allow_loss=_allowed(allow_loss or []),
        across_models=across_models,
        limits=limits if gate or limits or allow_loss else None,
        slices=slices,
    )
    with running.study(data, reading, by, cluster) as study:
        result = study.audit(
            after[0],
            before[0] if before else None,
            options=options,
            reports=reports,
            force=force,
            on_verdict=lambda early: _show_verdict(early, as_json, controls),
        )
    for file in reports:
        warning = " It shows holdout images: edits made after reading it are guided by them."
        note(f"Saved {file.path}.{warning if file.shows_holdout else ''}")
    with surviving_a_closed_pipe():
        _show(result, as_json, everything)
    if result.gate:
        note(str(result.gate))
        raise typer.Exit(result.gate.exit_code)


def _show_verdict(result: "Audit", as_json: bool, controls: int) -> None:
    """The top of the report, which need not wait for the controls."""
    from rich.console import Group

    from audits.reports.audit import terminal

    clear_bars()
    if not as_json:
        with surviving_a_closed_pipe():
            print_rich(Group(*terminal.verdict(result)))
    elif controls:
        note(f"{result.verdict}: {result.headline}")


def _show(result: "Audit", as_json: bool, everything: bool) -> None:
    if as_json:
        print_json(result.to_json())
        return
    from audits.reports.audit import terminal

    print_rich(terminal.details(result, output_width(), everything=everything))
    if step := result.next_step:  # Printed as it is, since a wrapped command cannot be pasted.
        print(f"\nNext\n  {printable(step.purpose)}\n  {step.line}")
