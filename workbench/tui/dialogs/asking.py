"""Generate, expand and suggest. The LLMs answer in the background, and their proposals wait in Review."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.app import App

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted
from workbench.tui.dialogs import providers
from workbench.tui.kit.form import Field, Form, Text, Values
from workbench.tui.kit.jobs import checkpoint, current_job
from workbench.tui.state.session import Session

if TYPE_CHECKING:
    from audits.improve.suggest import Suggested
    from descriptor_store.authoring.generate import Authored
    from descriptor_store.providers import Provider


@dataclass(frozen=True)
class _Order:
    """A filled-in form. No `class_name` means all classes."""

    providers: list["Provider"]
    class_name: str | None
    values: Values

    @property
    def class_names(self) -> list[str] | None:
        return [self.class_name] if self.class_name else None

    def keywords(self) -> dict[str, Any]:
        """What all three take, in a job."""
        return {
            "hint": self.values["hint"] or None,
            "fresh": self.values["fresh"],
            "cancel": current_job().stop,
        }


Ask = Callable[[_Order], "Authored | Suggested"]


class Asking:
    """The forms that ask LLMs. `arrived` is told the class of the first proposal."""

    def __init__(self, app: App[None], session: Session, arrived: Callable[[str], object]) -> None:
        self._app, self._session, self._arrived = app, session, arrived

    def generate(self, class_name: str | None) -> None:
        store, name = self._session.store, self._session.name

        def ask(order: _Order) -> "Authored":
            from descriptor_store.authoring.generate import generate

            return generate(
                store, name, order.providers, order.class_names, progress=checkpoint, **order.keywords()
            )

        self._open("Generate", "Ask LLMs what the class looks like in a photo.", class_name, [], ask)

    def expand(self, class_name: str | None) -> None:
        store, name = self._session.store, self._session.name

        def ask(order: _Order) -> "Authored":
            from descriptor_store.authoring.expand import expand

            groups = order.values["groups"].split(",") if order.values["groups"] else []
            return expand(
                store,
                name,
                order.providers,
                order.class_names,
                groups,
                progress=checkpoint,
                **order.keywords(),
            )

        groups = Text("groups", "For groups", hint="Japanese, Indian; blank lets the LLMs pick")
        intro = "Ask LLMs for variants of the class, for the groups that it misses."
        self._open("Expand", intro, class_name, [groups], ask)

    def suggest(self) -> None:
        study, name = self._session.study_after_dev(), self._session.name

        def ask(order: _Order) -> "Suggested":
            return study().suggest(name, order.providers, only=order.class_name, **order.keywords())

        intro = "Ask LLMs to mend the worst cells on dev. They see names and descriptors, never an image."
        self._open("Suggest", intro, None, [], ask)

    def _open(self, title: str, intro: str, class_name: str | None, extra: list[Field], ask: Ask) -> None:
        session, pack = self._session, self._session.pack
        if session.jobs.is_busy("llm"):
            self._app.notify(
                "LLMs are still answering. Wait for them, or stop them with ctrl+c.", severity="warning"
            )
            return

        def checked(values: Values) -> _Order:
            if not (parsed := providers.parse_providers(values)):
                raise WorkbenchError("name at least one provider, such as openai:MODEL")
            chosen = pack.classes[pack.class_index(values["class"])].name if values["class"] else None
            return _Order(parsed, chosen, values)

        def start(order: _Order) -> None:
            providers.remember_providers(session, order.values, order.providers)
            session.jobs.latest("llm", partial(ask, order), self._finish, title=title, stops_itself=True)

        everything = f"blank: all {counted(len(pack.classes), 'class', 'classes')}"
        fields: list[Field] = [
            Text("providers", "Providers", providers.known_specs(session), providers.SPECS, required=True),
            Text("class", "Class", class_name or "", everything, suggestions=pack.class_names),
            *extra,
            providers.domain_field(session),
            providers.FRESH,
        ]
        self._app.push_screen(Form(title, fields, checked, start, intro=intro, more=providers.LIMITS))

    def _finish(self, result: "Authored | Suggested") -> None:
        queued = result.queued
        self._session.say(("Stopped. " if result.run.cancelled else "") + queued.summary)
        providers.tell_of_failures(self._app, result.run)
        self._session.load_proposals()
        if queued.proposals:
            self._arrived(queued.proposals[0].class_name)
