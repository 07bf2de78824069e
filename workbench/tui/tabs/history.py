"""Versions with their audits, the diff of any two, blame, tags and revert."""

from dataclasses import dataclass
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message

from descriptor_store import origins
from descriptor_store.audit_summaries import audit_line, standing
from descriptor_store.diff import diff_packs
from descriptor_store.history import Store, Version
from descriptor_store.history.blame import blame
from descriptor_store.pack_json import Document
from workbench import pack_text
from workbench.tui.kit import paint
from workbench.tui.kit.form import Field, Flag, Form, Text, Values
from workbench.tui.kit.page import Passage, draw_passage
from workbench.tui.kit.rows import Rows
from workbench.tui.panes import numbers
from workbench.tui.state.controls import reword
from workbench.tui.state.session import Session
from workbench.tui.tabs.tab import Tab

_TONES = {"+": paint.GOOD, "-": paint.BAD, "~": paint.WARN, " ": "bold"}


class History(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", "Mark", tooltip="Mark this version, to diff or audit others against it"),
        Binding(
            "a", "audit", "Audit", tooltip="Audit this version against the marked one, or the one before"
        ),
        Binding("r", "revert", "Revert", tooltip="Save this version's content as the next version"),
        Binding("t", "tag", "Tag", tooltip="Tag this version, or remove its tags"),
        Binding("b", "blame", "Blame", tooltip="Switch between the diff and each descriptor's origin"),
    ]

    @dataclass
    class AuditWanted(Message):
        before: str | None
        after: str

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.marked: Version | None = None
        self._audits: dict[int, list[Document]] = {}
        self._is_blaming = False
        self.versions: Rows[Version] = Rows(self._draw, id="versions", key=lambda version: version.number)
        self.detail: Rows[Passage] = Rows(draw_passage, id="detail", selectable=lambda _: False, wraps=True)

    def compose(self) -> ComposeResult:
        yield self.versions.add_class("pane")
        yield self.detail.add_class("pane")

    def on_mount(self) -> None:
        self.session.watch("store", self._load)

    def enter(self) -> None:
        self.screen.set_focus(self.versions)
        self._load(from_top=True)

    def action_mark(self) -> None:
        self.marked = None if self.marked == self.versions.item else self.versions.item
        self.versions.redraw()
        self._compare()

    def action_blame(self) -> None:
        self._is_blaming = not self._is_blaming
        self._compare()

    def action_audit(self) -> None:
        if version := self.versions.item:
            before, after = self._pair(version)
            self.post_message(
                self.AuditWanted(f"{version.pack}@{before}" if before else None, f"{version.pack}@{after}")
            )

    def action_revert(self) -> None:
        session, version = self.session, self.versions.item
        if version is None:
            return

        def revert() -> None:
            session.write(lambda: session.editor.write(lambda: session.store.revert(version)), self.enter)

        intro = "Its content becomes the next version. The versions since stay in the history."
        self.app.push_screen(Form.confirm(f"Revert to @{version.number}?", intro, "Revert", revert))

    def action_tag(self) -> None:
        store, version = self.session.store, self.versions.item
        if version is None:
            return

        def tag(values: Values) -> None:
            wanted = [name.strip() for name in values["tags"].split(",") if name.strip()]
            with store.transaction():
                for name in set(version.tags) - set(wanted):
                    store.untag(version.pack, name)
                for name in wanted:
                    store.tag(version, name, move=values["move"])

        fields: list[Field] = [
            Text("tags", "Tags", ", ".join(version.tags), hint="with commas between"),
            Flag("move", "Move: take a tag from another version"),
        ]
        self.app.push_screen(
            Form(f"Tag @{version.number}", fields, tag, lambda _: self._load(), button="Tag")
        )

    def _pair(self, version: Version) -> tuple[int, int]:
        """The earlier and the later version to compare. 0 is the empty pack before the first."""
        other = self.marked.number if self.marked and self.marked != version else version.number - 1
        return min(other, version.number), max(other, version.number)

    def _load(self, from_top: bool = False) -> None:
        store, name = self.session.store, self.session.name

        def loaded(found: tuple[list[Version], dict[int, list[Document]]]) -> None:
            log, self._audits = found
            self.versions.border_title = f"Versions {len(log):,}"
            self.versions.show(log, from_top=from_top)
            self._compare()

        if self.display:
            from_top = from_top or self.versions.index == 0
            self.session.jobs.latest("log", lambda: (store.log(name), store.audits(name)), loaded)

    @on(Rows.Highlighted, "#versions")
    def _compare(self) -> None:
        store, version = self.session.store, self.versions.item
        if version is None:
            return
        (before, after), is_blaming = self._pair(version), self._is_blaming
        span = f"@{before} → @{after}" if before else f"@{after}"
        title = f"Blame of @{version.number}" if is_blaming else span
        about = _about(version, self._audits.get(version.number, []))

        def work() -> list[Passage]:
            return _blame(store, version) if is_blaming else _diff(store, version.pack, before, after)

        def found(passages: list[Passage]) -> None:
            self.detail.border_title = title
            self.detail.show([*about, *passages], from_top=True)

        self.session.jobs.latest("diff", work, found, title="Comparing")

    def _draw(self, version: Version, width: int) -> Content:
        digits = len(str(self.versions.items[0].number)) + 1
        mark = "◆" if version == self.marked else " "
        tags = "".join(f"#{tag} " for tag in version.tags)
        name = Content.assemble(
            (f"{mark}{f'@{version.number}':>{digits}} ", "bold"),
            paint.plain(tags, paint.WARN),
            paint.plain(version.message),
        )
        if audits := self._audits.get(version.number):
            verdict = standing(audits)["verdict"]
            return paint.line(width, name, paint.cell(verdict, 0, numbers.VERDICT_TONES[verdict]))
        return paint.fit(name, width)


def _about(version: Version, audits: list[Document]) -> list[Passage]:
    about = [
        Passage(version.message, "bold"),
        Passage(f"{version.author}, {pack_text.when(version)}", paint.MUTED),
    ]
    for audit in reversed(audits):
        about.append(Passage(f"Audit: {audit_line(audit)}", numbers.VERDICT_TONES[audit["verdict"]]))
        about += [Passage(reword(reason), paint.MUTED, "  ") for reason in audit["reasons"]]
    return [*about, Passage("")]


def _diff(store: Store, name: str, before: int, after: int) -> list[Passage]:
    later = store.version(name, after)
    earlier = store.load(store.version(name, before)) if before else store.parent(store.version(name, 1))
    difference = diff_packs(earlier, store.load(later))
    return [
        Passage(difference.summary().capitalize(), paint.MUTED),
        *(
            Passage(text.lstrip(), _TONES[mark], f"{mark} " + " " * (len(text) - len(text.lstrip())))
            for mark, text in pack_text.diff_lines(difference)
        ),
    ]


def _blame(store: Store, version: Version) -> list[Passage]:
    passages: list[Passage] = []
    place: tuple[str, str | None] | None = None
    for found in blame(store, store.load(version), version):
        if place != (found.class_name, found.variant):
            place = (found.class_name, found.variant)
            passages.append(Passage(" / ".join(filter(None, place)), paint.HEADING))
        since = f"@{found.since.number}" if found.since else ""
        passages.append(
            Passage(found.descriptor.text, "", f"{since:>5} ", origins.describe(found.descriptor.origin))
        )
    return passages
