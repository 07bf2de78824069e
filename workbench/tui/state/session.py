"""An open pack: its latest version, its data set and their figures. Only the UI's thread calls it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from descriptor_store.authoring.lint.linter import Overlong
from descriptor_store.authoring.proposal import Proposal
from descriptor_store.authoring.queue import pending
from descriptor_store.history import Store, Version
from descriptor_store.history.versions import now
from descriptor_store.pack import Pack
from descriptor_store.refs import Resolved, stored_version
from workbench.tui.kit.jobs import Failed, Jobs, checkpoint
from workbench.tui.state.attachment import Attachment
from workbench.tui.state.editor import Editor
from workbench.tui.state.starting import APP_SETTINGS

if TYPE_CHECKING:
    from workbench.api.settings import Settings
    from workbench.tui.state.bench import Bench, Reading

# `store` is any write by any process, `pack` a new latest version, `said` a sentence for the status line.
# `writing` and `settled` enclose a change of ours, up to its figures.
Topic = Literal["store", "pack", "figures", "proposals", "said", "writing", "settled"]
CLASS_NAMES = "class names"


@dataclass(frozen=True)
class Opened:
    current: Resolved
    reference: Resolved
    remembered: dict[str, Any]


def open_pack(store: Store, name: str) -> Opened:
    current = stored(store, store.head(name))
    remembered = store.settings(APP_SETTINGS) | store.settings(name)
    since = remembered.get("since")
    return Opened(current, reference_for(store, current, since) if since else current, remembered)


def stored(store: Store, version: Version) -> Resolved:
    return Resolved(store.load(version), version.ref, version)


def reference_for(store: Store, current: Resolved, ref: str) -> Resolved:
    return Resolved(current.pack.baseline(), CLASS_NAMES) if ref == CLASS_NAMES else named(store, ref)


def named(store: Store, ref: str) -> Resolved:
    return stored(store, stored_version(ref, store))


class Session:
    def __init__(self, store: Store, jobs: Jobs, opened: Opened, settings: "Settings") -> None:
        self.store, self.jobs = store, jobs
        self.settings: Settings = {**settings, "progress": checkpoint}
        self.current, self.reference = opened.current, opened.reference
        self.remembered = opened.remembered
        self.name = self.version.pack
        self.editor = Editor(store, self.name)
        self.attachment = Attachment.from_setting(opened.remembered.get("attachment"))
        self.bench: Bench | None = None
        self.reading: Reading | None = None
        # Why there are no figures for the latest version.
        self.problem: str | None = None
        self.proposals: list[Proposal] = []
        self.said = ""
        self.is_started = False
        self._watchers: dict[Topic, list[Callable[[], object]]] = defaultdict(list)
        self._revision: int | None = None
        self._marked: object = None

    @property
    def pack(self) -> Pack:
        return self.current.pack

    @property
    def version(self) -> Version:
        assert self.current.version
        return self.current.version

    @property
    def fresh_reading(self) -> "Reading | None":
        """The figures, if they are those of the latest version."""
        return self.reading if self.reading and self.reading.now.source is self.current else None

    @property
    def overlong(self) -> Overlong:
        def check(prompts: list[str], model: str | None) -> dict[str, tuple[int, int]]:
            from audits.models.tokenizer import overlong_prompts

            return overlong_prompts(prompts, self.settings.get("model") or model)

        return check

    def watch(self, topic: Topic, callback: Callable[[], object]) -> None:
        self._watchers[topic].append(callback)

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
            if self.fresh_reading or self.reading is None:
                self._tell("settled")

        self._tell("writing")
        self.jobs.in_order(lambda: (action(), self._latest()), saved, failed)

    def expect(self, prompt: str) -> None:
        """Encode a prompt while the edit that brings it is still on its way to the disk."""
        if (reading := self.fresh_reading) and not self.jobs.is_busy("figures"):
            work = partial(reading.dev.engine.embed_prompts, [prompt])
            self.jobs.latest("figures", work, failed=lambda _: None)  # Measuring it will say what is wrong.

    def poll(self) -> None:
        """Take up whatever has been written to the store, here or by another process."""
        if (revision := self.store.revision()) == self._revision:
            return
        self._revision = revision

        def found(latest: Resolved) -> None:
            if self._take(latest):
                self.say(f"@{self.version.number} by {self.version.author}: {self.version.message}")

        # In the lane of the writes, so that it never mistakes one of ours for another's.
        self.jobs.in_order(self._latest, found)
        self.load_proposals(afterwards=True)
        self._tell("store")

    def load_proposals(self, afterwards: bool = False) -> None:
        def loaded(proposals: list[Proposal]) -> None:
            if proposals != self.proposals:
                self.proposals = proposals
                self._tell("proposals")

        self.jobs.latest("proposals", partial(pending, self.store, self.name), loaded, afterwards=afterwards)

    def attach(self, attachment: Attachment) -> None:
        """Read the data set and embed it. Editing goes on meanwhile."""
        current = self.current
        self.attachment, self.bench, self.reading, self.problem = attachment, None, None, None
        self.jobs.drop("figures")

        def was_read(bench: "Bench") -> None:
            self.bench = bench
            self.remember(attachment=attachment.to_setting())
            self._tell("figures")

        def work() -> None:
            from workbench.api.improving import with_guidance
            from workbench.tui.state.bench import Bench

            pack = with_guidance(self.store, current).pack
            bench = Bench(attachment, [pack], self.settings)
            self.jobs.partly(partial(was_read, bench))
            bench.dev(pack)

        self.jobs.latest(
            "data", work, lambda _: self._measure(), failed=self._no_figures, title="Reading the data"
        )
        self._tell("figures")

    def compare_with(self, reference: Resolved | None) -> None:
        """None is the latest version, and then whichever is the latest when the pack is next opened."""
        self.reference = reference or self.current
        self.remember(since=reference and reference.label)
        self._measure()

    def note_seen(self, names: set[str], *, holdout: bool = False) -> None:
        """Images were shown under these packs. Their next versions, and this pack's, must say so."""
        bench, pack = self.bench, self.pack
        assert bench

        def mark() -> None:
            record = replace(bench.dev(pack).record, holdout_opened=holdout)
            for name in names | {self.name}:
                self.store.mark_guided(name, record)

        self.jobs.in_order(mark)

    def _latest(self) -> Resolved:
        head, current = self.store.head(self.name), self.current
        return current if head == current.version else stored(self.store, head)

    def _take(self, latest: Resolved) -> bool:
        assert latest.version
        if latest.version.number <= self.version.number:
            return False
        before, self.current = self.pack, latest
        if self.reference.label == CLASS_NAMES and before.class_names != self.pack.class_names:
            self.reference = reference_for(self.store, latest, CLASS_NAMES)
        self._measure()
        self._tell("pack")
        return True

    def _measure(self) -> None:
        bench, current, reference, last = self.bench, self.current, self.reference, self.reading
        if bench is None or self.jobs.is_busy("data"):
            return

        def work() -> "Reading | None":
            is_same = last and last.now.source.pack.model == current.pack.model
            return bench.read(current, reference, last) if is_same or bench.serves([current.pack]) else None

        def measured(reading: "Reading | None") -> None:
            if reading is None:  # The pack now names another model.
                self.attach(self.attachment)
                return
            self.reading, self.problem = reading, None
            if self._marked is not reading.dev:
                self._marked = reading.dev
                self.note_seen(set())
                self.jobs.latest("model", bench.warm_up, title="Loading the model")
            self._tell("figures")
            self._tell("settled")

        self.jobs.latest("figures", work, measured, failed=self._no_figures, title="Measuring")

    def _no_figures(self, message: str) -> None:
        self.problem = message
        self._tell("figures")

    def _tell(self, topic: Topic) -> None:
        for callback in self._watchers[topic]:
            callback()
