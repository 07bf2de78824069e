"""The top line of an open pack: its version, its data, and the tabs."""

from pathlib import Path

from textual.content import Content
from textual.reactive import reactive

from workbench.tui.kit import paint
from workbench.tui.kit.bars import ClickableLine
from workbench.tui.panes.figures import growth
from workbench.tui.state.session import Session

TABS = ("Curate", "Review", "History", "Audit")


class TopLine(ClickableLine):
    open_tab = reactive(0)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def on_mount(self) -> None:
        for topic in ("pack", "proposals", "figures"):
            self._session.watch(topic, self.refresh)

    def render(self) -> Content:
        session, attached = self._session, self._session.attachment
        tabs: list[tuple[Content, str | None]] = []
        if session.unread:
            tabs.append((paint.plain(f" W {len(session.unread):,} unread ", paint.WARN), "screen.unread"))
        for index, name in enumerate(TABS):
            waiting = f" ({len(session.proposals):,})" if name == "Review" and session.proposals else ""
            style = "bold reverse $text-primary" if index == self.open_tab else ""
            tabs.append((paint.plain(f" {index + 1} {name}{waiting} ", style), f"screen.tab({index})"))
        source = session.data_name or Path(attached.data).name
        by = f" by {', '.join(attached.by)}" if attached.by else ""
        title = Content.assemble(
            paint.plain(f" {session.version.ref}", "bold"),
            paint.plain(f"  dev {part}" if (part := growth(session)) else "", paint.WARN),
            paint.plain(f"  {source}{by}", paint.MUTED),
        )
        room = self.size.width - sum(content.cell_length for content, _ in tabs)
        return self.assemble([(paint.fit(title, room - 1) + " ", "app.packs"), *tabs])
