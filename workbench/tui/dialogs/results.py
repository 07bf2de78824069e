"""Auditing, tuning and searching, and the files that leave the app."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import App

from audits.export import FORMATS, Exported
from audits.export import export as export_pack
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import listing
from descriptor_store.history.versions import check_name
from descriptor_store.refs import Resolved
from workbench.tui.dialogs.data import version_options
from workbench.tui.kit.form import Choice, Field, Flag, Form, Text, Values
from workbench.tui.kit.jobs import checkpoint, current_job
from workbench.tui.state.attachment import user_path
from workbench.tui.state.session import CLASS_NAMES, Session, named
from workbench.tui.tabs.audit import Audited

if TYPE_CHECKING:
    from audits.improve.tuning import Tuning
    from workbench.tui.state.shelves import Shelf


def choose_audit(app: App[None], session: Session, then: Callable[[str | None, str], object]) -> None:
    head, reference = session.version, session.reference.label
    earlier = f"{head.pack}@{head.number - 1}" if head.number > 1 else CLASS_NAMES

    def ask(versions: list[tuple[str, str]]) -> None:
        before = reference if reference != head.ref else earlier
        fields: list[Field] = [
            Choice("before", "Before", [("The bare class names", CLASS_NAMES), *versions], before),
            Choice("after", "After", versions, head.ref),
        ]
        intro = "Compare two versions on the attached images, less the dev images that guided either."
        app.push_screen(Form("Audit", fields, dict, picked, intro=intro, focus="submit"))

    def picked(values: Values) -> None:
        then(None if values["before"] == CLASS_NAMES else values["before"], values["after"])

    session.jobs.latest("page", partial(version_options, session), ask)


def audit(session: Session, before: str | None, after: str, then: Callable[[Audited], object]) -> None:
    store, bench = session.store, session.bench
    assert bench

    def work() -> Audited:
        from workbench.api.auditing import audit_collection

        earlier, later = named(store, before) if before else None, named(store, after)
        collection = bench.collection_for([side.pack for side in (earlier, later) if side])
        result = audit_collection(store, collection, later, earlier)
        return Audited(result, (earlier or Resolved(result.images.packs[0], result.before.name), later))

    session.jobs.latest("audit", work, then, title="Auditing")


def tune(app: App[None], session: Session) -> None:
    store, reading, current = session.store, session.reading, session.current
    assert reading

    def checked(values: Values) -> str:
        check_name(name := values["name"], "pack")
        if name != session.name and store.find(name):
            raise WorkbenchError(f"there is already a pack {name!r}; choose this pack or a new name")
        return str(name)

    def start(name: str) -> None:
        def work() -> "Tuning":
            from audits.improve.tuning import tune_pack
            from workbench.api.improving import with_guidance

            pack = with_guidance(store, current).pack
            return tune_pack(reading.dev, pack, progress=checkpoint, cancel=current_job().stop)

        session.jobs.latest("tuning", work, partial(save, name), title="Tuning")

    def save(name: str, tuning: "Tuning") -> None:
        if not tuning.changed:
            told = ["No setting did better on the dev images that it had not seen.", *tuning.notes]
            app.notify("\n".join(told), title="Not tuned", severity="warning")
            return

        def write() -> str:
            from workbench.api.improving import save_tuning

            saving = partial(save_tuning, store, name, current, tuning)
            return session.editor.write(saving) if name == session.name else f"Saved {saving().ref}"

        session.write(write, lambda: app.notify(_expectation(tuning), title="Tuned", timeout=15))

    intro = (
        f"Fit the weights and offsets of @{session.version.number} on dev. Cross-validation picks how, "
        "or not at all. The result is this pack's next version, or a new pack under another name."
    )
    app.push_screen(
        Form("Tune", [Text("name", "Save as", session.name, required=True)], checked, start, intro=intro)
    )


def _expectation(tuning: "Tuning") -> str:
    from audits.reports.audit.sentences import percent

    row = tuning.expected.overall
    figures = f"{percent(row.accuracy_before, 1)} → {percent(row.accuracy_after, 1)}"
    expected = f"On dev images kept back from the fit: {figures}. The live figures now flatter it; audit it."
    return "\n".join([expected, *tuning.notes])


def search(
    app: App[None], session: Session, class_name: str | None, then: Callable[["Shelf"], object]
) -> None:
    bench, current = session.bench, session.current
    assert bench

    def work(values: Values) -> "Shelf":
        from workbench.tui.state import shelves

        descriptors = [text.strip() for text in values["descriptors"].split(";") if text.strip()]
        return shelves.of_search(bench, current, values["class"], descriptors)

    fields: list[Field] = [
        Text("class", "Class", class_name or "", required=True, suggestions=current.pack.class_names),
        Text("descriptors", "Descriptors", hint="blank: the pack's; or your own; with semicolons"),
    ]
    intro = "Rank the images for a class of the pack, or for one that you describe here."
    app.push_screen(Form("Find images", fields, work, then, intro=intro, button="Find"))


def export(app: App[None], session: Session) -> None:
    guard = _Overwriting()

    def work(values: Values) -> Exported:
        return export_pack(
            values["ref"],
            guard.checked(values["path"]),
            values["format"] or None,
            store=session.store,
            lossy=values["lossy"],
            model=session.settings.get("model"),
            progress=checkpoint,
        )

    def done(result: Exported) -> None:
        session.say(f"Wrote {result.label} as {result.format} to {listing([*map(str, result.paths)])}")
        if result.notes:
            app.notify("\n".join(result.notes), title="Exported", timeout=15)

    def ask(versions: list[tuple[str, str]]) -> None:
        fields: list[Field] = [
            Text("path", "File", f"{session.name}.json", required=True, is_path=True),
            Choice(
                "format",
                "Format",
                [("By the suffix: .csv, .safetensors, else pack", ""), *zip(FORMATS, FORMATS)],
            ),
            Choice("ref", "Version", versions),
            Flag("lossy", "Lossy: write it even if it predicts differently"),
        ]
        app.push_screen(Form("Export", fields, work, done))

    session.jobs.latest("page", partial(version_options, session), ask)


def save_report(app: App[None], session: Session, audited: Audited) -> None:
    guard = _Overwriting()

    def work(values: Values) -> str:
        from workbench.api.auditing import report

        path = guard.checked(values["path"])
        opened = report(audited.audit, path, thumbnails=values["thumbnails"], store=session.store.path)
        return f"Wrote {path}" + (
            ". It lists holdout images, which later audits will mention" if opened else ""
        )

    fields: list[Field] = [
        Text("path", "File", f"{session.name}-audit.html", required=True, is_path=True),
        Flag("thumbnails", "Put pictures of dev images in the page"),
    ]
    intro = "The suffix decides: .html, .md, or .csv with a row for each image."
    app.push_screen(Form("Save the report", fields, work, session.say, intro=intro, button="Save"))


class _Overwriting:
    """A file that exists is replaced only when it is asked for twice."""

    def __init__(self) -> None:
        self._warned: Path | None = None

    def checked(self, typed: str) -> Path:
        path = user_path(typed).absolute()
        if os.path.isfile(path) and path != self._warned:  # noqa: PTH113 (never raises)
            self._warned = path
            raise WorkbenchError(f"{path} exists. Submit again to replace it.")
        return path
