"""Auditing and searching, and the files that leave the app."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textual.app import App

from descriptor_store.common.text import listing
from descriptor_store.formats.writing import WRITABLE
from descriptor_store.refs import CLASS_NAMES
from workbench.tui.dialogs.data import version_options
from workbench.tui.kit.form import Choice, Field, Flag, Form, Text, Values
from workbench.tui.state.attachment import user_path
from workbench.tui.state.session import Session, named

if TYPE_CHECKING:
    from audits.compare.findings import Audit
    from audits.export.exporting import Exported
    from workbench.tui.state.image_sets import ImageSet

_BY_SUFFIX = "By the suffix: .json, .csv, .safetensors or .onnx"
_FORCE = Flag("force", "Force: replace the file, whatever it holds")


def choose_audit(
    app: App[None], session: Session, then: Callable[[str | None, str, bool, bool], object]
) -> None:
    head, reference = session.version, session.reference.label
    earlier = f"{head.pack}@{head.number - 1}" if head.number > 1 else CLASS_NAMES

    def ask(versions: list[tuple[str, str]]) -> None:
        before = reference if reference != head.ref else earlier
        fields: list[Field] = [
            Choice("before", "Before", [("The bare class names", CLASS_NAMES), *versions], before),
            Choice("after", "After", versions, head.ref),
            Flag("slices", "Slices: also group the images by their looks"),
            Flag("across_models", "Across models: run each version on its own model"),
        ]
        intro = "Compare two versions on the attached images, less the dev images that guided either."
        app.push_screen(Form("Audit", fields, dict, picked, intro=intro, focus="submit"))

    def picked(values: Values) -> None:
        before = None if values["before"] == CLASS_NAMES else values["before"]
        then(before, values["after"], values["across_models"], values["slices"])

    session.jobs.latest("page", partial(version_options, session), ask)


def search(
    app: App[None], session: Session, class_name: str | None, then: Callable[["ImageSet"], object]
) -> None:
    study, current = session.study_after_dev(), session.current

    def work(values: Values) -> "ImageSet":
        from workbench.tui.state import image_sets

        descriptors = [text.strip() for text in values["descriptors"].split(";") if text.strip()]
        return image_sets.of_search(study(), current, values["class"], descriptors)

    fields: list[Field] = [
        Text("class", "Class", class_name or "", required=True, suggestions=current.pack.class_names),
        Text("descriptors", "Descriptors", hint="blank: the pack's; or your own; with semicolons"),
    ]
    intro = "Rank the images for a class of the pack, or for one that you describe here."
    app.push_screen(Form("Find images", fields, work, then, intro=intro, button="Find"))


def export(app: App[None], session: Session) -> None:
    def work(values: Values) -> "Exported":
        return session.study().export(
            named(session.store, values["ref"]),
            user_path(values["path"]).absolute(),
            values["format"] or None,
            lossy=values["lossy"],
            dataset=values["dataset"] or None,
            force=values["force"],
        )

    def done(result: "Exported") -> None:
        session.say(f"Wrote {result.label} as {result.format} to {listing([*map(str, result.paths)])}")
        if result.notes:
            app.notify("\n".join(result.notes), title="Exported", timeout=15)

    def ask(versions: list[tuple[str, str]]) -> None:
        fields: list[Field] = [
            Text("path", "File", f"{session.name}.json", required=True, is_path=True),
            Choice("format", "Format", [(_BY_SUFFIX, ""), *zip(WRITABLE, WRITABLE)]),
            Choice("ref", "Version", versions),
            Flag("lossy", "Lossy: write it even if it predicts differently"),
            _FORCE,
        ]
        more = [Text("dataset", "Data set", hint="clip-benchmark: the files' outer key")]
        app.push_screen(Form("Export", fields, work, done, more=more))

    session.jobs.latest("page", partial(version_options, session), ask)


def save_report(app: App[None], session: Session, audit: "Audit") -> None:
    def work(values: Values) -> str:
        from audits.reports.audit.files import ReportFile

        file = ReportFile.named(user_path(values["path"]).absolute(), thumbnails=values["thumbnails"])
        session.study().report(audit, file, force=values["force"])
        warning = ". It lists holdout images, which later audits will mention" if file.shows_holdout else ""
        return f"Wrote {file.path}{warning}"

    fields: list[Field] = [
        Text("path", "File", f"{session.name}-audit.html", required=True, is_path=True),
        Flag("thumbnails", "Put pictures of dev images in the page"),
        _FORCE,
    ]
    intro = "The suffix decides: .html, .md, or .csv with a row for each image."
    app.push_screen(Form("Save the report", fields, work, session.say, intro=intro, button="Save"))
