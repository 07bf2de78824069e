"""Asking LLMs for the descriptors of classes."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from descriptor_store import changes
from descriptor_store.authoring import questions
from descriptor_store.authoring.queue import Queued, enqueue
from descriptor_store.authoring.requests import Described, descriptors_request, drafts
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.results import Result
from descriptor_store.common.text import fold
from descriptor_store.formats.class_lists import check_class_names
from descriptor_store.history import Store, Version
from descriptor_store.pack import Pack, PackClass
from descriptor_store.providers import Provider, Run, ask_all


@dataclass(frozen=True)
class Authored(Result):
    """The result of `generate` or `expand`. `version` is the one that the proposals were made for."""

    version: Version
    run: Run[Described]
    queued: Queued
    added_classes: tuple[str, ...] = ()
    renamed_classes: dict[str, str] = field(default_factory=dict)


def generate(
    store: Store,
    pack_name: str,
    providers: Sequence[Provider],
    class_names: Sequence[str] | None = None,
    *,
    question: str = questions.PAPER_QUESTION,
    hint: str | None = None,
    fresh: bool = False,
    progress: Progress = silent,
    cancel: threading.Event | None = None,
) -> Authored:
    """Queue proposals for these classes, or for all. A missing pack or class is made first."""
    questions.check_question(question)
    if class_names is None:
        class_names = store.load(store.head(pack_name)).class_names
    else:
        class_names = check_class_names((f"item {n}", name) for n, name in enumerate(class_names, start=1))
    if not class_names:
        raise WorkbenchError("there are no classes to describe")
    head = store.find(pack_name)
    pack = store.load(head) if head else Pack()
    classes = _matched(pack, class_names)
    known = set(pack.class_names)
    added = tuple(cls.name for cls in classes if cls.name not in known)

    def add_classes() -> None:
        nonlocal head
        if added:
            head = changes.save(store, pack_name, changes.add_classes(added), create=True)

    requests = [
        descriptors_request(c.name, questions.for_class(pack, c.name, question, hint), c, None)
        for c in classes
    ]
    run = ask_all(
        store, providers, requests, fresh=fresh, progress=progress, cancel=cancel, ready=add_classes
    )
    assert head
    renamed = {name: cls.name for name, cls in zip(class_names, classes) if fold(name) != fold(cls.name)}
    return Authored(head, run, enqueue(store, head, drafts(pack, run.answers)), added, renamed)


def _matched(pack: Pack, names: Sequence[str]) -> list[PackClass]:
    """Each name's class. A renamed class answers to its former name, which an old list may hold."""
    listed = set(map(fold, names))
    known = {fold(former): c for c in pack.classes for former in c.former_names if fold(c.name) not in listed}
    known |= {fold(cls.name): cls for cls in pack.classes}
    exact = {cls.name: cls for cls in pack.classes}
    return [exact.get(name) or known.get(fold(name)) or PackClass(name) for name in names]
