"""Generate, expand and suggest. The LLMs answer in the background, and their proposals wait in Review."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from textual.app import App

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted
from workbench.tui.kit.form import Field, Flag, Form, Text, Values
from workbench.tui.kit.jobs import checkpoint, current_job
from workbench.tui.state.session import Session
from workbench.tui.state.starting import APP_SETTINGS

if TYPE_CHECKING:
    from audits.improve.suggest import Suggested
    from descriptor_store.authoring.generate import Authored
    from descriptor_store.providers import Provider, Run

# Given the providers, the chosen class (None for all), the form's values and the shared keywords.
Ask = Callable[[Sequence["Provider"], str | None, Values, dict[str, Any]], "Authored | Suggested"]
_MOST_FAILURES = 3


class Asking:
    """`arrived` is told the class of the first proposal."""

    def __init__(self, app: App[None], session: Session, arrived: Callable[[str], object]) -> None:
        self._app, self._session, self._arrived = app, session, arrived
        self._providers = ""

    def generate(self, class_name: str | None) -> None:
        def ask(
            providers: Sequence["Provider"], cls: str | None, _: Values, common: dict[str, Any]
        ) -> "Authored":
            from descriptor_store.authoring.generate import generate

            return generate(
                self._session.store,
                self._session.name,
                providers,
                [cls] if cls else None,
                progress=checkpoint,
                **common,
            )

        self._open("Generate", "Ask LLMs what the class looks like in a photo.", class_name, [], ask)

    def expand(self, class_name: str | None) -> None:
        def ask(
            providers: Sequence["Provider"], cls: str | None, values: Values, common: dict[str, Any]
        ) -> "Authored":
            from descriptor_store.authoring.expand import expand

            groups = values["groups"].split(",") if values["groups"] else []
            return expand(
                self._session.store,
                self._session.name,
                providers,
                [cls] if cls else None,
                groups,
                progress=checkpoint,
                **common,
            )

        groups = Text("groups", "For groups", hint="Japanese, Indian; blank lets the LLMs pick")
        self._open(
            "Expand",
            "Ask LLMs for variants of the class, for the groups that it misses.",
            class_name,
            [groups],
            ask,
        )

    def suggest(self) -> None:
        session, study = self._session, self._session.study
        assert study

        def ask(
            providers: Sequence["Provider"], cls: str | None, _: Values, common: dict[str, Any]
        ) -> "Suggested":
            return study.suggest(session.name, providers, only=cls, **common)

        intro = "Ask LLMs to mend the worst cells on dev. They see names and descriptors, never an image."
        self._open("Suggest", intro, None, [], ask)

    def _open(self, title: str, intro: str, class_name: str | None, own: list[Field], ask: Ask) -> None:
        session, pack = self._session, self._session.pack
        if session.jobs.is_busy("llm"):
            self._app.notify(
                "LLMs are still answering. Wait for them, or stop them with ctrl+c.", severity="warning"
            )
            return

        def checked(values: Values) -> tuple[list["Provider"], str | None, Values]:
            from descriptor_store.providers import parse_provider

            if not (specs := values["providers"].replace(",", " ").split()):
                raise WorkbenchError("name at least one provider, such as openai:MODEL")
            chosen = pack.classes[pack.class_index(values["class"])].name if values["class"] else None
            return [*map(parse_provider, specs)], chosen, values

        def start(found: tuple[list["Provider"], str | None, Values]) -> None:
            providers, cls, values = found
            self._remember(values, providers)

            def work() -> "Authored | Suggested":
                common = {"hint": values["hint"] or None, "fresh": values["fresh"]}
                return ask(providers, cls, values, common | {"cancel": current_job().stop})

            session.jobs.latest("llm", work, self._finish, title=title, stops_itself=True)

        known = self._providers or session.remembered.get("providers", "")
        everything = f"blank: all {counted(len(pack.classes), 'class', 'classes')}"
        fields: list[Field] = [
            Text(
                "providers", "Providers", known, "openai:MODEL anthropic:MODEL local:MODEL@URL", required=True
            ),
            Text("class", "Class", class_name or "", everything, suggestions=pack.class_names),
            *own,
            Text("hint", "Domain", session.remembered.get("hint", ""), "optional, such as birds"),
            Flag("fresh", "Ask again, and pay again, where a reply is kept"),
        ]
        self._app.push_screen(Form(title, fields, checked, start, intro=intro))

    def _remember(self, values: Values, providers: Sequence["Provider"]) -> None:
        """A URL may hold a password or a key, and then it lasts only as long as this sitting."""
        session, self._providers = self._session, values["providers"]
        specs = values["providers"].replace(",", " ").split()
        kept = " ".join(spec for spec, provider in zip(specs, providers) if not provider.endpoint.secrets)
        session.remember(providers=kept, hint=values["hint"])
        session.jobs.in_order(lambda: session.store.remember(APP_SETTINGS, providers=kept))

    def _finish(self, result: "Authored | Suggested") -> None:
        queued = result.queued
        self._session.say(("Stopped. " if result.run.cancelled else "") + queued.summary)
        if failures := _failures(result.run):
            self._app.notify(failures, title="Some requests failed", severity="error")
        self._session.load_proposals()
        if queued.proposals:
            self._arrived(queued.proposals[0].class_name)


def _failures(run: "Run[Any]") -> str:
    lines = run.failure_lines()
    if len(lines) > _MOST_FAILURES:
        lines[_MOST_FAILURES:] = [f"and {counted(len(lines) - _MOST_FAILURES, 'other message')}"]
    return "\n".join([*lines, "Good replies are kept: asking again sends only the rest."] if lines else [])
