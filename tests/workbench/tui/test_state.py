import queue
import threading

import pytest

from descriptor_store import changes, edits
from descriptor_store.changes import Place
from descriptor_store.common.errors import WorkbenchError
from tests.workbench.tui import orchard
from tests.workbench.tui.steps import texts
from workbench.tui.kit import jobs
from workbench.tui.kit.jobs import Jobs, checkpoint
from workbench.tui.state import typing_edits
from workbench.tui.state.editor import Editor


class Loop:
    """The UI's thread, turned by hand."""

    def __init__(self):
        self.calls, self.seen = queue.Queue(), []
        self.jobs = Jobs(self.calls.put, self.seen.append)

    def drain(self):
        while self.jobs.is_busy() or not self.jobs.wait(0) or not self.calls.empty():
            if self.jobs.wait(0.01) or not self.calls.empty():
                while not self.calls.empty():
                    self.calls.get()()
        return self.seen


def test_a_slow_result_never_replaces_a_newer_one():
    loop, started, gate = Loop(), threading.Event(), threading.Event()
    loop.jobs.latest("lane", lambda: started.set() or (gate.wait() and "slow"), loop.seen.append)
    started.wait()
    loop.jobs.latest("lane", lambda: loop.seen.append("skipped"))
    loop.jobs.latest("lane", lambda: "new", loop.seen.append)
    gate.set()
    assert loop.drain() == ["new"]


def test_a_result_on_its_way_is_dropped_too():
    loop = Loop()
    loop.jobs.latest("lane", lambda: "old", loop.seen.append)
    loop.jobs.wait()
    loop.jobs.latest("lane", lambda: "new", loop.seen.append)
    assert loop.drain() == ["new"]


def test_writes_keep_their_order_and_outlast_a_closed_screen():
    loop, gate, written = Loop(), threading.Event(), []
    loop.jobs.in_order(gate.wait)
    for number in range(5):
        loop.jobs.in_order(lambda number=number: written.append(number))
    loop.jobs.in_order(lambda: edits.remove_class(orchard.PACK, "fig"))
    loop.jobs.drop()
    gate.set()
    loop.drain()
    assert written == [0, 1, 2, 3, 4] and loop.jobs.unheard == ["no class 'fig'"]


def test_any_failure_and_a_stop_become_messages():
    loop, started = Loop(), threading.Event()

    def endless():
        while True:
            started.set()
            checkpoint("Counting", 0, 1)

    loop.jobs.latest("a", lambda: 1 / 0)
    loop.drain()
    loop.jobs.latest("b", endless, title="Auditing")
    started.wait()
    loop.jobs.shown[0].stop.set()
    assert loop.drain() == [
        "unexpected ZeroDivisionError: division by zero",
        "Auditing: stopped before it was done",
    ]


def test_a_key_pauses_only_the_jobs_that_run_afterwards(monkeypatch):
    loop, started, gate = Loop(), threading.Barrier(3), threading.Event()

    def work(name):
        started.wait()
        gate.wait()
        checkpoint("Counting", 0, 1)
        return name

    loop.jobs.latest("slow", lambda: work("slow"), loop.seen.append, afterwards=True)
    loop.jobs.latest("urgent", lambda: work("urgent"), loop.seen.append)
    started.wait()
    monkeypatch.setattr(jobs, "PAUSE_SECONDS", 600)
    loop.jobs.give_way()
    gate.set()
    loop.calls.get()()
    assert loop.seen == ["urgent"] and not loop.jobs.wait(0.05)
    loop.jobs.drop()
    assert loop.jobs.wait(60)


def test_an_undo_that_conflicts_does_not_block_earlier_ones(store):
    store.commit("fruit", orchard.PACK, "Start")
    editor = Editor(store, "fruit")
    for edit in (
        changes.remove(Place("plum")),
        typing_edits.reword(Place("apple", None, "red skin", 0)).edit("red"),
    ):
        editor.edit(edit)
    store.edit("fruit", lambda pack: edits.edit_descriptor(pack, "apple", "red", "ruby"), "Another's edit")
    with pytest.raises(WorkbenchError, match="conflicts"):
        editor.undo()
    assert editor.undo() == "Undid: Remove the class plum"
    assert texts(store, "apple")[None][0] == "ruby" and texts(store, "plum")
