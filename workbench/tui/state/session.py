"""An open pack: its latest version, its data set and their figures. Only the UI's thread calls it."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

from audits.options import ModelOptions
from descriptor_store import changes
from descriptor_store.authoring.proposal import Proposal
from descriptor_store.authoring.queue import pending
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history import Store, Version
from descriptor_store.history.versions import now
from descriptor_store.pack import Pack
from descriptor_store.refs import CLASS_NAMES, Resolved, class_names_of, loaded, stored_version
from descriptor_store.tokens import Tokenizer
from workbench.tui.kit.jobs import Failed, Jobs, checkpoint
from workbench.tui.state.attachment import Attachment
from workbench.tui.state.editor import Editor
from workbench.tui.state.starting import APP_SETTINGS

if TYPE_CHECKING:
    from audits.holdout.dev import DevSet
    from audits.study import Study
    from workbench.tui.state.live import LiveFigures

# `store` is any write by any process, `pack` a new latest version, `said` a sentence for the status line.
# `writing` and `settled` enclose a change of ours, up to its figures.
Topic = Literal["store", "pack", "figures", "proposals", "said", "writing", "settled"]


@dataclass(frozen=True)
class Opened:
    """What is read from the store before a pack's screen is drawn."""

    current: Resolved
    reference: Resolved
    remembered: dict[str, Any]


def open_pack(store: Store, name: str) -> Opened:
    current = loaded(store, store.head(name))
    remembered = store.settings(APP_SETTINGS) | store.settings(name)
    since = remembered.get("since")
    return Opened(current, reference_for(store, current, since) if since else current, remembered)


def reference_for(store: Store, current: Resolved, ref: str) -> Resolved:
    return class_names_of(current) if ref == CLASS_NAMES else named(store, ref)


def named(store: Store, ref: str) -> Resolved:
    """A stored version, even if a file has the same name."""
    return loaded(store, stored_version(ref, store))


class Session:
    def __init__(self, store: Store, jobs: Jobs, opened: Opened, running: ModelOptions, warn: Failed) -> None:
        self.store, self.jobs, self._warn = store, jobs, warn
        self.running = running
        self.current, self.reference = opened.current, opened.reference
        self.remembered = opened.remembered
        self.name = self.version.pack
        self.editor = Editor(store, self.name)
        self.attachment = Attachment.from_setting(opened.remembered.get("attachment"))
        # Gives a job the one study of the attached data.
        self.study: Callable[[], Study] = cache(partial(self.open_study, self.attachment))
        # None until the data has been read.
        self.data_name: str | None = None
        self.live: LiveFigures | None = None
        # Why there are no figures for the latest version.
        self.problem: str | None = None
        self.proposals: list[Proposal] = []
        # Not stored, as an address in it may hold a secret.
        self.typed_providers = ""
        self.said = ""
        self.is_started = False
        self._watchers: dict[Topic, list[Callable[[], object]]] = defaultdict(list)
        self._revision: int | None = None
        self._dev: DevSet | None = None
        self._unread: tuple[Pack | None, list[changes.Place]] = None, []

    @property
    def pack(self) -> Pack:
        return self.current.pack

    @property
    def version(self) -> Version:
        assert self.current.version
        return self.current.version

    @property
    def unread(self) -> list[changes.Place]:
        """What `improve` added and nobody has read."""
        if self._unread[0] is not self.pack:
            self._unread = self.pack, changes.unread(self.pack)
        return self._unread[1]

    @property
    def fresh_figures(self) -> "LiveFigures | None":
        """The figures, if they are those of the latest version."""
        return self.live if self.live and self.live.now.source is self.current else None

    @property
    def is_stopped(self) -> bool:
        """Whether dev has stopped growing before it was whole."""
        return self._dev is not None and self._dev.is_partial and not self.jobs.is_busy("data")

    def tokenizer_for(self, model: str | None) -> Tokenizer:
        from audits.models.tokenizer import tokenizer_for

        return tokenizer_for(self.running.model or model)

    def watch(self, topic: Topic, callback: Callable[[], object]) -> None:
        self._watchers[topic].append(callback)

    def unwatch(self, topic: Topic, callback: Callable[[], object]) -> None:
        self._watchers[topic].remove(callback)

    def start(self, given: Attachment) -> None:
        if (attachment := given.over(self.attachment)).data:
            self.attach(attachment)
        self.is_started = True
        self._tell("pack")
        self.remember(opened=now())
        self.poll()

    def say(self, sentence: str) -> None:
        self.said = sentence
        self._tell("said")

    def remember(self, **settings: object) -> None:
        self.remembered.update(settings)
        # A store that cannot be written can still be looked at; the first edit says what is wrong.
        self.jobs.in_order(partial(self.store.remember, self.name, **settings), failed=lambda _: None)

    def write(
        self,
        action: Callable[[], str],
        then: Callable[[], object] | None = None,
        failed: Failed | None = None,
    ) -> None:
        """Run one of the editor's methods, and show the pack as it then is."""

        def saved(result: tuple[str, Resolved]) -> None:
            self._take(result[1])
            self.say(result[0])
            if then:
                then()
            if self.fresh_figures or self.live is None:
                self._tell("settled")

        self._tell("writing")
        self.jobs.in_order(lambda: (action(), self._latest()), saved, failed)

    def expect(self, prompt: str) -> None:
        """Encode a prompt while the edit that brings it is still on its way to the disk."""
        if (live := self.fresh_figures) and not self.jobs.is_busy("figures"):
            work = partial(live.dev.engine.embed_prompts, [prompt])
            self.jobs.latest("figures", work, failed=lambda _: None)  # Measuring it will say what is wrong.

    def poll(self) -> None:
        """Take up whatever has been written to the store, here or by another process."""
        if (revision := self.store.revision()) == self._revision:
            return
        self._revision = revision

        def found(latest: Resolved) -> None:
            if self._take(latest):
                self.say(f"@{self.version.number} by {self.version.author}: {self.version.message}")

        # In the queue of the writes, so that it never mistakes one of ours for another's.
        self.jobs.in_order(self._latest, found)
        self.load_proposals(afterwards=True)
        self._tell("store")

    def load_proposals(self, afterwards: bool = False) -> None:
        def listed(proposals: list[Proposal]) -> None:
            if proposals != self.proposals:
                self.proposals = proposals
                self._tell("proposals")

        self.jobs.latest("proposals", partial(pending, self.store, self.name), listed, afterwards=afterwards)

    def open_study(self, attachment: Attachment) -> "Study":
        """A new study of this data. Only jobs call it, as it brings in NumPy."""
        from audits.study import Study

        return Study(
            self.store,
            attachment.data or None,
            by=attachment.by,
            cluster=attachment.cluster,
            reading=attachment.reading,
            running=self.running,
            progress=checkpoint,
        )

    def study_after_dev(self) -> "Callable[[], Study]":
        """Like `study`, for work that needs the whole dev set or more: its job first waits for dev."""
        study = self.study
        if self.is_stopped:
            self._grow()

        def wait() -> "Study":
            self.jobs.wait_for("data", "Waiting for the whole dev set")
            if self.study is not study:
                raise WorkbenchError("other data was attached; start it again")
            return study()

        return wait

    def attach(self, attachment: Attachment) -> None:
        """Read the data set and embed its dev images. Editing goes on meanwhile."""
        self.attachment, self.data_name = attachment, None
        self.study = cache(partial(self.open_study, attachment))
        self._embed()

    def compare_with(self, reference: Resolved | None) -> None:
        """Choose the reference. None is the latest version: now, and whenever the pack is opened."""
        self.reference = reference or self.current
        self.remember(since=reference and reference.label)
        self._measure()

    def _latest(self) -> Resolved:
        head, current = self.store.head(self.name), self.current
        return current if head == current.version else loaded(self.store, head)

    def _take(self, latest: Resolved) -> bool:
        """Move on to this version, if it is newer."""
        assert latest.version
        if latest.version.number <= self.version.number:
            return False
        before, self.current = self.pack, latest
        is_other_model = before.model != self.pack.model
        if self.reference.label == CLASS_NAMES and (
            is_other_model or before.class_names != self.pack.class_names
        ):
            self.reference = class_names_of(latest)
        # Labels that matched no class stop the embedding before it starts, and this version may mend that.
        is_stalled = self.data_name and self._dev is None and self.problem
        if self.attachment.data and (is_other_model or is_stalled):
            self._embed()
        else:
            self._measure()
        self._tell("pack")
        return True

    def _embed(self) -> None:
        """Start the figures anew."""
        self.live, self.problem, self._dev = None, None, None
        self.jobs.drop("figures")
        self._grow()

    def _grow(self) -> None:
        """Measure ever more of dev as it is embedded. In a queue of its own, so edits do not stop it."""
        study, attachment, current = self.study, self.attachment, self.current

        def was_read(name: str) -> None:
            self.data_name = name
            self.remember(attachment=attachment.to_setting())
            self._tell("figures")

        def has_grown(dev: "DevSet") -> None:
            self._dev = dev
            self._measure()

        def work() -> None:
            self.jobs.partly(partial(was_read, study().data.name))
            checkpoint("Loading the model", 0, 1)
            for number, dev in enumerate(study().growing_dev(current)):
                if number == 0 and dev.is_partial:  # Or the prompts would vie with the next images.
                    with suppress(WorkbenchError):  # Measuring will say what is wrong.
                        dev.engine.pack_texts(current.pack)
                self.jobs.partly(partial(has_grown, dev))

        def failed(message: str) -> None:
            if self._dev:
                if self._dev.is_partial:
                    self._warn(f"The figures stay partial: {message}. Attach the data again (d) to go on.")
                self._tell("figures")
            elif self.data_name and current.pack.class_names != self.pack.class_names:
                self._embed()  # The classes have changed meanwhile, and the labels may match now.
            else:
                self._no_figures(message)

        self.jobs.latest("data", work, failed=failed, title="Reading the data")
        self._tell("figures")

    def _measure(self) -> None:
        study, dev, current, reference, last = self.study, self._dev, self.current, self.reference, self.live
        if dev is None:
            return

        def work() -> "LiveFigures":
            from workbench.tui.state.live import measure

            return measure(study(), dev, current, reference, last)

        def measured(live: "LiveFigures") -> None:
            if last is None:
                title = None if dev.is_partial else "Loading the model"  # ctrl+c is for the embedding.
                self.jobs.latest("model", live.dev.engine.warm_up, title=title)
            if live.warning:
                self._warn(live.warning)
            self.live, self.problem = live, None
            self._tell("figures")
            self._tell("settled")
            if live.previous.source is current and self.version.number > 1:
                self._measure_last_edit(live)

        self.jobs.latest("figures", work, measured, failed=self._no_figures, title="Measuring")

    def _measure_last_edit(self, first: "LiveFigures") -> None:
        """Show what the opened version's edit did. This comes second, as it may have prompts to encode."""
        parent = f"{self.name}@{self.version.number - 1}"

        def work() -> "LiveFigures":
            from workbench.tui.state.live import with_last_edit

            return with_last_edit(first, named(self.store, parent))

        def measured(live: "LiveFigures") -> None:
            if self.live is first:
                self.live = live
                self._tell("figures")

        # An earlier version that cannot be scored leaves nothing to compare with, and the pane says so.
        self.jobs.latest("last edit", work, measured, failed=lambda _: None)

    def _no_figures(self, message: str) -> None:
        self.problem = message
        self._tell("figures")

    def _tell(self, topic: Topic) -> None:
        for callback in self._watchers[topic]:
            callback()
