"""The first screen: a pack to open, or a way to get one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.widgets import Static

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import text_encoding
from descriptor_store.formats import READABLE
from descriptor_store.history import Store
from descriptor_store.sharing.importing import Imported, import_file
from workbench import pack_text
from workbench.tui.kit import paint
from workbench.tui.kit.bars import KeyBar, StatusLine
from workbench.tui.kit.form import Choice, Field, Flag, Form, Lines, Text, Values
from workbench.tui.kit.jobs import Jobs, checkpoint
from workbench.tui.kit.rows import Rows
from workbench.tui.state import starting
from workbench.tui.state.attachment import user_path
from workbench.tui.state.starting import Listed


@dataclass(frozen=True)
class _Way:
    key: str
    action: str
    title: str
    about: str


_WAYS = (
    _Way("d", "demo", "Try the demo", "find and mend failures; needs no key and no data"),
    _Way("i", "import", "Import a file", "a sheet, a pack, or published descriptors"),
    _Way("n", "new", "Start a new pack", "from class names"),
)
_ENCODING = Text("encoding", "Encoding", hint="default: UTF-8; or such as cp1252")


class Start(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(way.key, way.action, way.action.capitalize(), tooltip=way.title) for way in _WAYS),
        Binding("q", "app.quit", "Quit", tooltip="Leave the workbench"),
    ]

    def __init__(self, store: Store, jobs: Jobs, open_pack: Callable[[str], object]) -> None:
        super().__init__()
        self._store, self._jobs, self._open_pack = store, jobs, open_pack
        self._revision: int | None = None
        self.rows: Rows[Listed | _Way | str] = Rows(_draw, selectable=lambda item: not isinstance(item, str))

    def compose(self) -> ComposeResult:
        title = paint.plain("Descriptor workbench", paint.HEADING)
        motto = paint.plain(
            "Curate the words of a zero-shot classifier, and see whom each edit helps.", paint.MUTED
        )
        with Container(id="stage"), Vertical(id="welcome"):
            yield Static(title + "\n" + motto, id="title")
            yield self.rows.add_class("pane")
        yield StatusLine(self._jobs)
        yield KeyBar()

    def on_mount(self) -> None:
        self._look()
        self.set_interval(1, self._look)

    def action_demo(self) -> None:
        self._jobs.latest(
            "open",
            partial(starting.set_up_demo, self._store, None, checkpoint),
            self._open_pack,
            title="Drawing the demo",
        )

    def action_import(self) -> None:
        store = self._store

        def work(values: Values) -> Imported:
            file = user_path(values["file"])
            name = values["name"] or file.stem
            if not values["name"] and store.find(name):
                raise WorkbenchError(
                    f"there is already a pack {name!r}; type that name to add a version, or another"
                )
            source = f"{values['format']}:{file}" if values["format"] else str(file)
            classes = user_path(values["classes"]) if values["classes"] else None
            with text_encoding(values["encoding"] or None):
                return import_file(
                    store,
                    source,
                    name,
                    classes=classes,
                    dataset=values["dataset"] or None,
                    base=values["base"] or None,
                    replacing=values["replace"],
                )

        def done(result: Imported) -> None:
            self._open_pack(result.version.pack)
            if result.removed or result.notes:
                severity: SeverityLevel = "warning" if result.removed else "information"
                self.app.notify("\n".join(result.lines()), title="Imported", severity=severity, timeout=30)

        fields: list[Field] = [
            Text("file", "File", hint="→ completes a path", required=True, is_path=True),
            Text("name", "As pack", hint="default: the file's name"),
            Choice("format", "Format", [("Told from the file", ""), *zip(READABLE, READABLE)]),
        ]
        more: list[Field] = [
            Text("classes", "Class names", hint="clip-benchmark: their file", is_path=True),
            Text("dataset", "Data set", hint="clip-benchmark: the files' outer key"),
            _ENCODING,
            Text("base", "Made from", hint="a version to merge from, such as birds@3"),
            Flag("replace", "Replace: take the file as it is, unmerged"),
        ]
        self.app.push_screen(Form("Import", fields, work, done, more=more))

    def action_new(self) -> None:
        def work(values: Values) -> str:
            with text_encoding(values["encoding"] or None):
                return starting.new_pack(
                    self._store, values["name"], values["classes"], values["file"], values["data"]
                )

        fields: list[Field] = [
            Text("name", "Pack", hint="a name for it", required=True),
            Lines("classes", "Classes", "one name a line"),
            Text("file", "Or a file", hint="text, a table, JSON, YAML; or imagenet", is_path=True),
            Text("data", "Or labels of", hint="a manifest, or a folder of class folders", is_path=True),
        ]
        self.app.push_screen(
            Form("New pack", fields, work, self._open_pack, button="Create", more=[_ENCODING])
        )

    @on(Rows.Selected)
    async def _choose(self, event: Rows.Selected) -> None:
        if isinstance(event.item, Listed):
            self._open_pack(event.item.head.pack)
        elif isinstance(event.item, _Way):
            await self.run_action(event.item.action)

    def _look(self) -> None:
        store = self._store
        if (revision := store.revision()) != self._revision:
            self._revision = revision
            self._jobs.latest("packs", partial(starting.list_packs, store), self._list)

    def _list(self, packs: list[Listed]) -> None:
        items: list[Listed | str] = ["Open a pack", *packs, "", "Or"] if packs else ["There are no packs yet"]
        self.rows.styles.height = min(len(items) + len(_WAYS) + 2, 30)
        self.rows.show([*items, *_WAYS], from_top=len(items) + len(_WAYS) != len(self.rows.items))


def _draw(item: Listed | _Way | str, width: int) -> Content:
    if isinstance(item, str):
        return paint.plain(item, paint.MUTED)
    if isinstance(item, _Way):
        title = Content.assemble((f"{item.key}  ", "bold $text-warning"), (f"{item.title:<18}", "bold"))
        return paint.fit(title + paint.plain(item.about, paint.MUTED), width)
    name = paint.plain(f"   {item.head.pack}", "bold") + paint.plain(f"@{item.head.number}", paint.MUTED)
    return paint.line(width, name, paint.cell(pack_text.size(item.pack), 0, paint.MUTED))
