"""The ways to get a pack to work on."""

from dataclasses import dataclass
from pathlib import Path

from descriptor_store import changes
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.formats.class_lists import check_class_names, read_class_names
from descriptor_store.history import Store, Version
from descriptor_store.pack import Pack
from descriptor_store.sharing.importing import import_file
from workbench.tui.state.attachment import Attachment, user_path

DEMO_PACK = "emoji-demo"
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


def set_up_demo(store: Store, folder: Path | None = None) -> str:
    """Store the demo: a narrow and an inclusive version, with their data. Edits to an earlier demo stay."""
    from workbench.demo import prepare

    files = prepare(folder)
    with store.transaction():
        if store.find(DEMO_PACK) is None:
            for tag, path in (("narrow", files.narrow), ("inclusive", files.inclusive)):
                store.tag(import_file(store, path, DEMO_PACK).version, tag)
            store.remember(DEMO_PACK, since=f"{DEMO_PACK}@1")
        attachment = Attachment(str(files.manifest), (files.by,), files.cluster)
        store.remember(DEMO_PACK, attachment=attachment.to_setting())
    return DEMO_PACK


def new_pack(store: Store, name: str, typed: str, file: str) -> str:
    names = read_class_names(user_path(file)) if file else []
    numbered = [(f"{file}, item {number}", name) for number, name in enumerate(names, 1)]
    numbered += [(f"line {number}", line) for number, line in enumerate(typed.splitlines(), 1)]
    if not (names := check_class_names(numbered)):
        raise WorkbenchError("type some class names, one a line, or name a file of them")
    change = changes.add_classes(names)
    return store.fork(change.apply(Pack()), name, change.message).pack
