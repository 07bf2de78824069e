"""Attaching a data set, choosing what the figures compare with, and the pack's settings."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import App

from audits.options import DataOptions
from descriptor_store import changes
from descriptor_store.common.text import counted, fold
from descriptor_store.refs import CLASS_NAMES, Resolved
from workbench.tui.kit.form import Choice, Field, Flag, Form, Text, Values
from workbench.tui.state.attachment import Attachment, user_path
from workbench.tui.state.session import Session, reference_for

_MOST_VERSIONS = 200
_LIKELY_GROUPS = 100
# Each of `DataOptions`' fields, with its label and an example. Lists are typed with semicolons between.
_OPTIONS = {
    "label": ("Label column", "default: label"),
    "label_names": ("Label names", "for numbers or codes: A,B,C, a file or imagenet"),
    "path_column": ("Path column", "default: path"),
    "image_root": ("Image root", "default: the manifest's folder"),
    "join": ("Join", "a file of more columns"),
    "map": ("Map", "label:tee=shirt; group:UK=Britain"),
    "where": ("Where", "split=val; income<500"),
    "bins": ("Bins", "income=200,700 or income=q4"),
    "encoding": ("Encoding", "default: UTF-8; or such as cp1252"),
    "decimal": ("Decimal mark", "point or comma, where 1.200 leaves it open"),
    "vectors": ("Vectors", "a .npy file, or a column of Parquet"),
}
_LISTS, _PATHS = ("map", "where", "bins"), ("image_root", "join", "vectors")


def has_images(app: App[None], session: Session) -> bool:
    """Whether there are images to work on. If not, the user is told why."""
    if not session.attachment.data:
        app.notify("This needs images: attach some first.", severity="warning")
        attach(app, session)
    elif session.data_name is None:
        app.notify(session.problem or "The data is still being read.", severity="warning")
    else:
        return True
    return False


def is_measured(app: App[None], session: Session) -> bool:
    """Whether there are live figures, or will be. If not, the user is told why."""
    if session.data_name and session.problem:
        app.notify(session.problem, severity="warning")
        return False
    return has_images(app, session)


def attach(app: App[None], session: Session) -> None:
    old = session.attachment

    def read(values: Values) -> tuple[Attachment, int, dict[str, int]]:
        options: dict[str, Any] = {name: values[name] or None for name in _OPTIONS}
        options |= {n: tuple(filter(None, map(str.strip, values[n].split(";")))) for n in _LISTS}
        chosen = replace(old, data=str(user_path(values["data"])), reading=DataOptions(**options)).anchored()
        data = session.open_study(chosen).data
        columns = {name: len(set(cells) - {""}) for name, cells in zip(data.table.header, data.table.columns)}
        labels = data.label_columns[:1]
        usable = {name: n for name, n in columns.items() if 0 < n < len(data) and name not in labels}
        return chosen, len(data), usable

    more = [
        Text(name, label, _typed(getattr(old.reading, name)), hint, is_path=name in _PATHS)
        for name, (label, hint) in _OPTIONS.items()
    ]
    field = Text("data", "Data", old.data, "→ completes a path", required=True, is_path=True)
    intro = "A manifest (path, label and any other columns), or a folder of class folders."
    then = partial(_choose_columns, app, session)
    app.push_screen(Form("Attach data", [field], read, then, intro=intro, button="Next", more=more))


def _choose_columns(app: App[None], session: Session, found: tuple[Attachment, int, dict[str, int]]) -> None:
    chosen, images, columns = found
    if not columns:
        session.attach(replace(chosen, by=(), cluster=None))
        return
    options = [("(none)", ""), *((f"{name}  ({counted(n, 'value')})", name) for name, n in columns.items())]
    likely = [name for name, n in columns.items() if 1 < n <= _LIKELY_GROUPS and fold(name) != "split"]
    default = [] if chosen.data == session.attachment.anchored().data else likely[:1]
    first, second, *_ = (*([name for name in chosen.by if name in columns] or default), "", "")

    def picked(values: Values) -> Attachment:
        by = tuple(dict.fromkeys(filter(None, [values["by"], values["second"]])))
        return replace(chosen, by=by, cluster=values["cluster"] or None)

    fields: list[Field] = [
        Choice("by", "Group by", options, first),
        Choice("second", "And by", options, second),
        Choice("cluster", "Cluster", options, chosen.cluster),
    ]
    intro = (
        f"{counted(images, 'image')} in {Path(chosen.data).name}. Groups get figures of their own. "
        "A cluster, such as a household or a site, holds related images."
    )
    app.push_screen(Form("Choose the groups", fields, picked, session.attach, intro=intro, button="Attach"))


def _typed(value: object) -> str:
    return "; ".join(value) if isinstance(value, list | tuple) else str(value or "")


def version_options(session: Session) -> list[tuple[str, str]]:
    """This pack's recent and tagged versions, then the other packs. For a job: it reads the store."""
    store = session.store
    log = store.log(session.name)
    versions = log[:_MOST_VERSIONS] + [v for v in log[_MOST_VERSIONS:] if v.tags or v.number == 1]
    versions += [store.head(name) for name in store.names() if name != session.name]
    return [(" ".join([v.ref, *(f"#{tag}" for tag in v.tags), "", v.message]), v.ref) for v in versions]


def choose_reference(app: App[None], session: Session) -> None:
    def resolved(values: Values) -> Resolved | None:
        return reference_for(session.store, session.current, values["since"]) if values["since"] else None

    def ask(versions: list[tuple[str, str]]) -> None:
        options = [("Now, and later wherever a sitting starts", ""), ("The bare class names", CLASS_NAMES)]
        field = Choice("since", "Compare with", options + versions, session.remembered.get("since"))
        intro = "The figures show two changes: from the last edit, and from this reference."
        app.push_screen(
            Form("Reference", [field], resolved, session.compare_with, intro=intro, button="Compare")
        )

    session.jobs.latest("page", partial(version_options, session), ask)


def configure(app: App[None], session: Session) -> None:
    pack = session.pack

    def checked(values: Values) -> changes.Change:
        now = {"template": pack.template, "model": pack.model or "", "normalize": pack.normalize}
        edit = changes.configure(**{name: value for name, value in values.items() if value != now[name]})
        edit.apply(pack)
        return edit

    def save(edit: changes.Change) -> None:
        session.write(partial(session.editor.edit, edit))

    fields: list[Field] = [
        Text("template", "Template", pack.template, required=True),
        Text("model", "Model", pack.model or "", "default: ViT-B/32", is_path=True),
        Flag("normalize", "Scale prototypes to unit length", pack.normalize),
    ]
    intro = "A template may use {name}, {clause} and {descriptor}."
    app.push_screen(Form("Pack settings", fields, checked, save, intro=intro, button="Save"))
