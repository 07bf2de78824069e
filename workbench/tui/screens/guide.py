"""Help and the command palette. Both are made from the key bindings, so neither can fall behind them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from textual.app import App
from textual.binding import Binding, BindingType
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.dom import DOMNode
from textual.screen import Screen

from descriptor_store.changes import Place
from descriptor_store.common.text import printable
from workbench.tui.kit import paint
from workbench.tui.kit.page import Page, Passage
from workbench.tui.panes.top_line import TABS
from workbench.tui.screens.workspace import Workspace

_MOVING = (
    ("↑ ↓ j k", "Move the cursor; also page up, page down, home, end and the mouse"),
    ("tab ← →", "Go to another pane"),
    ("enter", "Open or edit what is under the cursor; also a double click"),
)
_LEGEND = (
    ("dev", "A third of the images. Only these guide edits; audits then leave them out."),
    ("partial", "From the dev images embedded so far, a random part. The figures grow by themselves."),
    ("edit", "What the last edit changed, in points of accuracy."),
    ("vs@3 chg", "The change since the reference, here version 3. c chooses another."),
    ("▲ ▼ ▽", "Gained or lost by more than chance, and may have lost."),
    ("gap", "The best group's accuracy less the worst group's, in points."),
    ("slice", "Dev images that look alike to the model. It is never a claim about who someone is."),
    ("margin", "How far an image's class scores above the best other class. Below 0, it is wrong."),
    ("worth", "Dev images that are right with this descriptor, less those that are right without it."),
    ("unread", "A descriptor that Improve added, and that nobody has kept or reworded yet."),
    ("!", "Lint has a remark; it is under the list."),
)
_MOST_CLASS_HITS = 20


def _explained(node: DOMNode) -> list[Binding]:
    bindings: list[BindingType] = type(node).BINDINGS
    return [binding for binding in bindings if isinstance(binding, Binding) and binding.tooltip]


def _sections(app: App[Any], screen: Screen[Any]) -> list[tuple[str, DOMNode]]:
    """What has keys, the nearest first."""
    if not isinstance(screen, Workspace):
        return [("This screen", screen), ("The app", app)]
    tabs: list[tuple[str, DOMNode]] = sorted(zip(TABS, screen.tabs), key=lambda v: v[1] is not screen.tab)
    return [tabs[0], ("In every tab", screen), *tabs[1:], ("The app", app)]


def _key(app: App[Any], binding: Binding) -> str:
    return app.get_key_display(binding.with_key(binding.key.split(",")[0], binding.key_display))


def help_page(app: App[Any]) -> Page:
    sections = [
        (title, [(_key(app, binding), binding.tooltip) for binding in _explained(node)])
        for title, node in _sections(app, app.screen)
    ]
    passages = []
    for title, entries in (*sections, ("Getting around", _MOVING), ("Reading the figures", _LEGEND)):
        passages.append(Passage(title, paint.HEADING))
        passages += [
            Passage(text, "", paint.plain(f"{key:>8}  ", "bold $text-warning")) for key, text in entries
        ]
        passages.append(Passage(""))
    return Page("Help", passages[:-1])


class Commands(Provider):
    """Every key's action by name, and each class."""

    async def discover(self) -> Hits:
        for name, about, run in self._commands():
            yield DiscoveryHit(paint.plain(name), run, name, about)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for name, about, run in self._commands():
            # A loose match in a long sentence means nothing.
            if score := matcher.match(name) or 0.1 * (query.casefold() in about.casefold()):
                yield Hit(score, paint.plain(name), run, name, about)
        if isinstance(screen := self.screen, Workspace):
            names = [name for name in screen.session.pack.class_names if query.casefold() in name.casefold()]
            for name in sorted(names, key=len)[:_MOST_CLASS_HITS]:
                go = partial(screen.show_place, Place(name), edit=False)
                yield Hit(matcher.match(name) / 2, paint.plain(f"Class {name}"), go, printable(name))

    def _commands(self) -> Iterator[tuple[str, str, Callable[[], object]]]:
        screen = self.screen
        for title, node in _sections(self.app, screen):
            prefix = f"{title}: " if title in TABS else ""
            # The other tabs' keys act on a row that is out of sight; but an audit can start anywhere.
            is_hidden = prefix and isinstance(screen, Workspace) and node is not screen.tab
            for binding in _explained(node):
                if not is_hidden or binding.action.startswith("screen."):
                    run = partial(self.app.run_action, binding.action, node)
                    yield f"{prefix}{binding.description}  ({_key(self.app, binding)})", binding.tooltip, run
