"""Several versions side by side, and the flips between two."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from rich.console import RenderableType
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.refs import CLASS_NAMES
from workbench.tui.dialogs.data import version_options
from workbench.tui.kit.form import Choice, Field, Flag, Form, Text, Values
from workbench.tui.state.attachment import user_path
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Session, named

if TYPE_CHECKING:
    from audits.compare.flips import Flipped
    from audits.compare.versions import Compared

_OFFERED_VERSIONS = 3
_MARGINS = 6


class ChartPage(ModalScreen[None]):
    """A chart as the command line prints it. `draw` is given the width."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Close")]

    def __init__(self, title: str, draw: Callable[[int], RenderableType]) -> None:
        super().__init__()
        self._title, self._draw = title, draw

    def compose(self) -> ComposeResult:
        with VerticalScroll(id="page", classes="dialog") as page:
            page.border_title, page.border_subtitle = self._title, "↑↓ scroll · esc close"
            yield Static(self._draw(self.app.size.width - _MARGINS))


def compare(app: App[None], session: Session) -> None:
    store, study, head = session.store, session.study_after_dev(), session.version

    def work(values: Values) -> "Compared":
        names, models = (
            [part.strip() for part in values[field].split(",") if part.strip()]
            for field in ("versions", "models")
        )
        if len(names) < 2 and not models:
            raise WorkbenchError("name at least two versions, or the models to try one on")
        return study().compare([named(store, name) for name in names], models)

    def show(result: "Compared") -> None:
        from audits.reports.choosing import render_compared

        reworded = replace(result, notes=[*map(reword, result.notes)])
        app.push_screen(ChartPage("Versions", partial(render_compared, reworded)))

    recent = range(max(1, head.number - _OFFERED_VERSIONS + 1), head.number + 1)
    fields: list[Field] = [
        Text("versions", "Versions", ", ".join(f"{head.pack}@{n}" for n in recent), required=True),
        Text("models", "Models", hint="blank: each version's own; or several, with commas"),
    ]
    intro = "Set each version against the first, on the attached images that guided none of them."
    app.push_screen(Form("Compare versions", fields, work, show, intro=intro, button="Compare"))


def flips(app: App[None], session: Session) -> None:
    store, study, head = session.store, session.study_after_dev(), session.version

    def work(values: Values) -> tuple["Flipped", Values]:
        output, labels = (
            user_path(values[field]).absolute() if values[field] else None for field in ("output", "labels")
        )
        result = study().flips(
            named(store, values["after"]),
            None if values["before"] == CLASS_NAMES else named(store, values["before"]),
            output=output,
            labels=labels,
            across_models=values["across_models"],
            force=values["force"],
        )
        return replace(result, notes=[*map(reword, result.notes)]), values

    def show(done: tuple["Flipped", Values]) -> None:
        from audits.reports.choosing import render_flipped

        result, values = done
        if values["output"]:
            session.say(f"Wrote {values['output']}. Fill in its labels, then give it as “Labelled”")
        chart = render_flipped(result, everything=values["everything"], way_to_all="“All pairs”")
        app.push_screen(ChartPage("Flips", lambda _: chart))

    def ask(versions: list[tuple[str, str]]) -> None:
        earlier = f"{head.pack}@{head.number - 1}"
        fields: list[Field] = [
            Choice("before", "Before", [("The bare class names", CLASS_NAMES), *versions], earlier),
            Choice("after", "After", versions, head.ref),
            Text("output", "Write sheet", hint="optional, such as to-label.csv", is_path=True),
            Text("labels", "Labelled", hint="that sheet, once it is filled in", is_path=True),
        ]
        more: list[Field] = [
            Flag("everything", "All pairs: list every pair of classes, in each group"),
            Flag("across_models", "Across models: run each version on its own model"),
            Flag("force", "Force: replace a file that is no sheet of flips"),
        ]
        intro = "Count the predictions that differ. Label only those images to see who gained."
        app.push_screen(Form("Flips", fields, work, show, intro=intro, more=more, focus="output"))

    session.jobs.latest("page", partial(version_options, session), ask)
