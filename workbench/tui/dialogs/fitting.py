"""Tune and improve. Both learn from dev in the background, and save one version that undo takes back."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textual.app import App

from descriptor_store.common.text import counted
from workbench.tui.dialogs import providers
from workbench.tui.kit.form import Field, Flag, Form, Text, Values
from workbench.tui.kit.jobs import current_job
from workbench.tui.state.attachment import user_path
from workbench.tui.state.session import Session

if TYPE_CHECKING:
    from audits.compare.findings import Audit
    from audits.improve.loop.improving import ImproveOptions
    from audits.improve.tuning import Tuning
    from audits.improve.tuning.saving import Tuned
    from audits.reports.improvement import Improved

_OVERWRITE = Flag("overwrite", "Overwrite: even if that pack holds other text")
_UNPROTECTED = Flag("unprotected", "Unprotected: let classes without dev images lose")
_TOAST_SECONDS = 15


def tune(app: App[None], session: Session) -> None:
    study, current = session.study_after_dev(), session.current

    def start(values: Values) -> None:
        def work() -> "Tuned":
            return study().tune(
                current,
                values["name"],
                overwrite=values["overwrite"],
                unprotected=values["unprotected"],
                cancel=current_job().stop,
            )

        session.jobs.latest("tuning", work, done, title="Tuning")

    def done(tuned: "Tuned") -> None:
        version, tuning = tuned.version, tuned.tuning
        assert version
        if tuning.changed:
            session.write(partial(session.editor.adopt, version))
            app.notify(_expectation(tuning), title="Tuned", timeout=_TOAST_SECONDS)
        else:
            told = f"No setting did better on the dev images that it had not seen. {version.ref} is untuned."
            app.notify("\n".join([told, *tuning.notes]), title="Not tuned", severity="warning")

    intro = (
        f"Fit the weights and offsets of @{session.version.number} on dev. Cross-validation picks how, "
        "or not at all. The result is this pack's next version, or a new pack under another name."
    )
    fields: list[Field] = [Text("name", "Save as", session.name, required=True), _OVERWRITE, _UNPROTECTED]
    if _is_free(app, session):
        app.push_screen(Form("Tune", fields, dict, start, intro=intro))


def improve(app: App[None], session: Session, audited: Callable[["Audit", list[str]], object]) -> None:
    study, current = session.study_after_dev(), session.current

    def checked(values: Values) -> tuple[Values, "ImproveOptions"]:
        from audits.improve.loop.improving import ImproveOptions
        from audits.improve.tuning.saving import check_target
        from audits.improve.vocabulary import read_entries

        check_target(session.store, values["name"], current, values["overwrite"])
        return values, ImproveOptions(
            providers=providers.parse_providers(values),
            send_images=values["send_images"],
            hint=values["hint"] or None,
            fresh=values["fresh"],
            words=read_entries(user_path(values["vocabulary"])) if values["vocabulary"] else (),
            unprotected=values["unprotected"],
        )

    def start(order: tuple[Values, "ImproveOptions"]) -> None:
        values, options = order

        def work() -> "Improved":
            return study().improve(
                current, values["name"], options, overwrite=values["overwrite"], cancel=current_job().stop
            )

        if options.providers:
            providers.remember_providers(session, values, options.providers)
        # It stops itself, so that paid replies are kept, and a version that is saved gets its audit.
        session.jobs.latest("improving", work, done, title="Improving", stops_itself=True)

    def done(result: "Improved") -> None:
        if result.improvement.tuning.changed:
            session.write(partial(session.editor.adopt, result.version))
        audited(result.audit, _outcome(result, session.name))
        providers.tell_of_failures(app, result.improvement.run)

    intro = (
        f"Choose a template, text and numbers for @{session.version.number} on dev, save the result, and "
        "audit it once on the holdout. It needs no LLM."
    )
    # The providers start blank: Enter alone must not spend money, or send an image.
    last = providers.known_specs(session)
    fields: list[Field] = [
        Text("name", "Save as", session.name, required=True),
        Text("providers", "Providers", hint=f"optional: {last or providers.SPECS}", suggestions=[last]),
        Flag("send_images", "Send images: show providers a few dev images"),
        _UNPROTECTED,
    ]
    more: list[Field] = [
        _OVERWRITE,
        Text("vocabulary", "Vocabulary", hint="a file of more words, one a line", is_path=True),
        providers.domain_field(session),
        providers.FRESH,
        *providers.LIMITS,
    ]
    if _is_free(app, session):
        app.push_screen(Form("Improve", fields, checked, start, intro=intro, more=more))


def _is_free(app: App[None], session: Session) -> bool:
    """Whether no fit is running. Two at once would set the same numbers, and the later one be refused."""
    if is_busy := session.jobs.is_busy("tuning") or session.jobs.is_busy("improving"):
        app.notify("The pack is still being fitted. Wait, or stop that with ctrl+c.", severity="warning")
    return not is_busy


def _expectation(tuning: "Tuning") -> str:
    from audits.reports.audit.sentences import percent

    row = tuning.expected.overall
    figures = f"{percent(row.accuracy_before, 1)} → {percent(row.accuracy_after, 1)}"
    expected = f"On dev images kept back from the fit: {figures}. The live figures now flatter it; audit it."
    return "\n".join([expected, *tuning.notes])


def _outcome(result: "Improved", open_pack: str) -> list[str]:
    lines = ["Improve found nothing that clearly beats the pack as it is."]
    if result.improvement.tuning.changed:
        lines = [f"Improve learnt from dev: {', '.join(result.improvement.steps)}."]
    if captions := len(result.captions):
        lines.append(f"{counted(captions, 'bare class name')} gained a caption as a variant.")
    if result.version.pack != open_pack:
        lines.append(f"It is saved as {result.version.ref}: ctrl+o opens it.")
    if unread := len(result.unread):
        lines.append(f"Nobody has read {counted(unread, 'added descriptor')}: W walks you through.")
    if result.waiting:
        lines.append(f"Lint holds back {counted(len(result.waiting), 'proposal')} in Review.")
    return [*lines, *result.notes]
