"""The ways to get a pack to work on."""

from dataclasses import dataclass
from pathlib import Path

from audits.options import DataOptions
from descriptor_store import changes
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.text import fold
from descriptor_store.formats.class_ids import is_id
from descriptor_store.formats.class_lists import check_class_names, read_class_names
from descriptor_store.history import Store, Version
from descriptor_store.pack import Pack
from descriptor_store.sharing.importing import import_file
from workbench.tui.state.attachment import Attachment, user_path

DEMO_PACK = "catalogue-demo"
# No pack can have this name, so its settings are the app's own.
APP_SETTINGS = ""


@dataclass(frozen=True)
class Listed:
    head: Version
    pack: Pack
    opened: str


def list_packs(store: Store) -> list[Listed]:
    """The store's packs, the one that was opened last first."""
    found = []
    for name in store.names():
        head, settings = store.head(name), store.settings(name)
        found.append(Listed(head, store.load(head), settings.get("opened", "")))
    return sorted(found, key=lambda listed: listed.opened, reverse=True)


def set_up_demo(store: Store, folder: Path | None = None, progress: Progress = silent) -> str:
    """Store the demo's starting pack with its data. An earlier demo stays as it is, edits and all."""
    from workbench import demo

    files = demo.prepare(folder, progress)
    with store.transaction():
        if is_new := store.find(DEMO_PACK) is None:
            import_file(store, files.start, DEMO_PACK)
            store.remember(DEMO_PACK, since=f"{DEMO_PACK}@1")
        if is_new or folder:
            attachment = Attachment(str(files.manifest.absolute()), (demo.BY,), demo.CLUSTER)
            store.remember(DEMO_PACK, attachment=attachment.to_setting())
    return DEMO_PACK


def new_pack(store: Store, name: str, typed: str, file: str, data: str) -> str:
    """A pack of bare class names. A data set that gave its labels is also attached to it."""
    names = read_class_names(user_path(file)) if file else []
    numbered = [(f"{file}, item {number}", name) for number, name in enumerate(names, 1)]
    numbered += [(f"line {number}", line) for number, line in enumerate(typed.splitlines(), 1)]
    if data:
        given = {fold(text) for _, text in numbered}
        numbered += [(data, label) for label in _labels_of(user_path(data)) if fold(label) not in given]
    if not (names := check_class_names(numbered)):
        raise WorkbenchError("type some class names, one a line, or name a file of them or a data set")
    change = changes.add_classes(names)
    with store.transaction():
        pack = store.fork(change.apply(Pack()), name, change.message).pack
        if data:
            store.remember(pack, attachment=Attachment(data).to_setting())
    return pack


def _labels_of(path: Path) -> list[str]:
    """A data set's distinct labels. Those that differ only in case or spacing are one class."""
    from audits.data import read_dataset
    from audits.data.labels import label_items

    data = read_dataset(path, DataOptions())
    with located(path):
        if len(data.label_columns) != 1:
            raise WorkbenchError(
                "no single column holds the labels; type the class names, then attach it with d"
            )
        cells = dict.fromkeys(data.table.column(data.label_columns[0]))
        labels = {fold(label): label for cell in reversed(cells) for label in label_items(cell)}
        if labels and all(map(is_id, labels)):
            raise WorkbenchError(
                "its labels are ids; give the classes' names in words, then attach it with d"
            )
    return [labels[key] for key in sorted(labels)]
