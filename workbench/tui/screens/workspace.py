"""The screen of an open pack: its tabs, the live figures, and the keys that work everywhere."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, cast

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen

from descriptor_store import changes
from descriptor_store.changes import Place
from workbench.tui.dialogs import choosing, data, fitting, results
from workbench.tui.dialogs.asking import Asking
from workbench.tui.kit.bars import KeyBar, StatusLine
from workbench.tui.kit.form import Form
from workbench.tui.kit.inputs import Line
from workbench.tui.kit.shell import Shell
from workbench.tui.panes.figures import FiguresPane, ImagesWanted
from workbench.tui.panes.top_line import TABS, TopLine
from workbench.tui.panes.weak_spots import SpotWanted
from workbench.tui.screens.gallery import EditWanted, Gallery
from workbench.tui.screens.grid import Grid
from workbench.tui.screens.unread import UnreadWalk
from workbench.tui.state.attachment import Attachment
from workbench.tui.state.session import Session, named
from workbench.tui.tabs.audit import AuditTab
from workbench.tui.tabs.curate import Curate
from workbench.tui.tabs.history import History
from workbench.tui.tabs.review import Review
from workbench.tui.tabs.tab import Tab

if TYPE_CHECKING:
    from audits.compare.findings import Audit
    from workbench.tui.state.image_sets import ImageSet

_POLL_SECONDS = 0.5
_LONG_WORK = ("llm", "tuning", "improving", "audit")


class Workspace(Screen[None]):
    AUTO_FOCUS = "#classes"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("u,ctrl+z", "undo", "Undo", tooltip="Take back your last change"),
        Binding("U,ctrl+r", "redo", "Redo", show=False, tooltip="Redo what was undone"),
        Binding("I", "improve", "Improve", tooltip="Mend the pack on dev, and audit it on the holdout"),
        Binding("W", "unread", "Unread", show=False, tooltip="Walk through what Improve added"),
        Binding("g", "generate", "Generate", tooltip="Ask LLMs for descriptors"),
        Binding("x", "expand", "Expand", tooltip="Ask LLMs for variants, for the groups that a class misses"),
        Binding("S", "suggest", "Suggest", tooltip="Ask LLMs to mend the worst cells on dev"),
        Binding("d", "data", "Data", tooltip="Attach a data set and choose its groups"),
        Binding(
            "c", "reference", "Compare with", show=False, tooltip="Choose the reference of the live figures"
        ),
        Binding("f", "find", "Find images", show=False, tooltip="Rank the images for a class or new words"),
        Binding("C", "compare", "Versions", show=False, tooltip="Set several versions side by side"),
        Binding("F", "flips", "Flips", show=False, tooltip="Count and label the predictions that changed"),
        Binding("T", "tune", "Tune", show=False, tooltip="Fit weights and offsets on dev"),
        Binding("E", "export", "Export", show=False, tooltip="Write the pack to a file"),
        Binding(
            "P", "configure", "Pack settings", show=False, tooltip="Set the prompt template and the model"
        ),
        Binding("ctrl+o", "app.packs", "Packs", show=False, tooltip="Open, import or start another pack"),
        Binding("q", "leave", show=False),
        *(
            Binding(str(number), f"tab({number - 1})", name, show=False, tooltip=f"Go to the {name} tab")
            for number, name in enumerate(TABS, 1)
        ),
    ]

    def __init__(self, session: Session, given: Attachment) -> None:
        super().__init__(classes="curate")
        self.session, self._given = session, given
        self.curate, self.review = Curate(session), Review(session)
        self.history, self.audits = History(session), AuditTab(session)
        self.tabs: tuple[Tab, ...] = (self.curate, self.review, self.history, self.audits)
        self.tab: Tab = self.curate
        self.figures, self.status = FiguresPane(session), StatusLine(session.jobs)
        self._top = TopLine(session)
        self._asking = Asking(self.app, session, self._proposals_arrived)

    def compose(self) -> ComposeResult:
        yield self._top
        with Horizontal(id="body"):
            for tab in self.tabs:
                tab.display = tab is self.tab
                yield tab
            yield self.figures
        yield self.status
        yield KeyBar()

    def on_mount(self) -> None:
        session, shell = self.session, cast(Shell, self.app)
        session.watch("said", lambda: self.status.say(session.said))
        # One paint for an edit and its figures: each paint before them would delay the measuring.
        session.watch("writing", shell.hold_paint)
        session.watch("settled", shell.release_paint)
        session.watch("settled", session.poll)
        session.watch("figures", self._point_to_improve)
        self.set_interval(_POLL_SECONDS, session.poll)
        self.call_after_refresh(session.start, self._given)  # Loading NumPy must not delay the first paint.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """A line that is being typed is not the pack's to undo."""
        return not isinstance(self.focused, Line) or action not in ("undo", "redo")

    @property
    def has_long_work(self) -> bool:
        return any(self.session.jobs.is_busy(queue) for queue in _LONG_WORK)

    def action_tab(self, index: int) -> None:
        self.tab = self.tabs[index]
        self.set_focus(None)
        for tab, name in zip(self.tabs, TABS):
            tab.display = tab is self.tab
            self.set_class(tab is self.tab, name.lower())
        self.tab.enter()
        self._top.open_tab = index

    def action_leave(self) -> None:
        """Quit. Every edit is saved already, so only long work that would be lost is a reason to ask."""
        if self.has_long_work:
            intro = (
                "Work is still running, and will be stopped. Edits, and replies that have come in, are kept."
            )
            self.app.push_screen(Form.confirm("Quit?", intro, "Quit", self.app.exit))
        else:
            self.app.exit()

    def action_undo(self) -> None:
        self.session.write(self.session.editor.undo)

    def action_redo(self) -> None:
        self.session.write(self.session.editor.redo)

    def action_generate(self) -> None:
        self._asking.generate(self._class_name if self.session.pack.descriptor_count else None)

    def action_expand(self) -> None:
        self._asking.expand(self._class_name)

    def action_suggest(self) -> None:
        if data.is_measured(self.app, self.session):
            self._asking.suggest()

    def action_data(self) -> None:
        data.attach(self.app, self.session)

    def action_reference(self) -> None:
        data.choose_reference(self.app, self.session)

    def action_configure(self) -> None:
        data.configure(self.app, self.session)

    def action_find(self) -> None:
        if data.has_images(self.app, self.session):
            results.search(self.app, self.session, self._class_name, self._browse)

    def action_compare(self) -> None:
        if data.has_images(self.app, self.session):
            choosing.compare(self.app, self.session)

    def action_flips(self) -> None:
        if data.has_images(self.app, self.session):
            choosing.flips(self.app, self.session)

    def action_tune(self) -> None:
        if data.is_measured(self.app, self.session):
            fitting.tune(self.app, self.session)

    def action_improve(self) -> None:
        if data.is_measured(self.app, self.session):
            fitting.improve(self.app, self.session, self._show_audit)

    def action_unread(self) -> None:
        if self.session.unread:
            self.app.push_screen(UnreadWalk(self.session), self._grant)
        else:
            self.notify("No descriptor is unread. Improve (I) adds such ones.")

    def action_export(self) -> None:
        results.export(self.app, self.session)

    def action_audit(self) -> None:
        if data.has_images(self.app, self.session):
            results.choose_audit(self.app, self.session, self._audit)

    def action_save_report(self) -> None:
        if self.audits.awaits_controls:
            self.notify("The controls are still running. Wait, or stop them with ctrl+c.", severity="warning")
        elif self.audits.audit:
            results.save_report(self.app, self.session, self.audits.audit)
        else:
            self.notify("There is no audit to save yet: a runs one.", severity="warning")

    def show_place(self, place: Place | None, *, edit: bool = True) -> None:
        if place is None:
            return
        self.action_tab(0)
        if not self.curate.go_to(place):
            self.notify(
                f"The latest version no longer has {place.text or place.title!r}.", severity="warning"
            )
        elif edit:
            self.set_focus(self.curate.descriptors)
            (self.curate.action_edit if place.text else self.curate.action_add)()

    @on(History.AuditWanted)
    def _audit_versions(self, event: History.AuditWanted) -> None:
        if data.has_images(self.app, self.session):
            self.action_tab(3)
            self._audit(event.before, event.after)

    @on(ImagesWanted)
    def _gather(self, event: ImagesWanted) -> None:
        study, live = self.session.study, self.session.live

        def work() -> "ImageSet":
            from workbench.tui.state import image_sets

            if event.audit:
                return image_sets.of_audit(study(), event.audit, event.row)
            assert live
            return image_sets.of_live_figures(live, event.row)

        if event.audit or live:
            self.session.jobs.latest("page", work, self._browse, title="Gathering images")

    @on(SpotWanted)
    def _open_spot(self, event: SpotWanted) -> None:
        def work() -> "ImageSet":
            from workbench.tui.state import image_sets

            return image_sets.of_spot(event.live, event.spot)

        def gathered(image_set: "ImageSet") -> None:
            if self.is_current:
                self.app.push_screen(Grid(self.session, image_set), self._grant)

        self.session.jobs.latest("page", work, gathered, title="Gathering images")

    @property
    def _class_name(self) -> str | None:
        if self.tab is self.review and self.review.class_name:
            return self.review.class_name
        return cls.name if (cls := self.curate.class_list.rows.item) else None

    def _audit(
        self, before: str | None, after: str, across_models: bool = False, slices: bool = False
    ) -> None:
        def decided(audit: "Audit") -> None:
            self.audits.show(audit, awaits_controls=True)
            self.session.say(f"Audit of {audit.after.name}: {audit.verdict}")

        def failed(message: str) -> None:
            if self.audits.awaits_controls:
                self.audits.give_up_controls(message)
            else:
                self.session.say("")
                self.notify(f"Auditing: {message}", severity="error")

        def work() -> "Audit":
            from audits.compare.audit import AuditOptions

            earlier = named(store, before) if before else None
            options = AuditOptions(across_models=across_models, slices=slices)
            return study().audit(
                named(store, after),
                earlier,
                options=options,
                on_verdict=lambda audit: jobs.partly(partial(decided, audit)),
            )

        store, jobs, study = self.session.store, self.session.jobs, self.session.study_after_dev()
        self.audits.give_up_controls("another audit was started")
        self.session.say(f"Auditing {after}…")
        jobs.latest("audit", work, self.audits.add_controls, failed=failed, title="Auditing")

    def _point_to_improve(self) -> None:
        """Name the way on from the first figures, as a narrow footer has no room for its key."""
        if self.session.fresh_figures and not self.session.said:
            self.session.say("Press I to improve the pack on dev, and audit that on the holdout.")

    def _show_audit(self, audit: "Audit", outcome: list[str]) -> None:
        """Go to an audit that long work ended in, unless that would cut off a line that is being typed."""
        self.audits.show(audit, outcome)
        if isinstance(self.focused, Line):
            self.notify(f"The audit's verdict is {audit.verdict}: 4 shows it.")
        else:
            self.action_tab(3)

    def _browse(self, image_set: "ImageSet") -> None:
        if self.is_current:
            self.app.push_screen(Gallery(self.session, image_set), self._grant)

    def _grant(self, request: EditWanted | None) -> None:
        if request and request.is_removal:
            place = request.place
            is_addition = any(replace(unread, index=None) == place for unread in self.session.unread)
            change = (
                changes.remove_addition(self.session.pack, place) if is_addition else changes.remove(place)
            )
            self.curate.save(change)
        elif request:
            self.show_place(request.place)

    def _proposals_arrived(self, class_name: str) -> None:
        """Point to the proposals, but stay in this tab: in Review, the next key could decide unread."""
        if self.tab is not self.review:
            self.review.class_name = class_name
            self.notify("Proposals have come in: 2 shows them.", timeout=3)
