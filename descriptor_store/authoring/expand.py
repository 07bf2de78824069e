"""Inclusive expansion: variants of a class for the groups that its descriptors miss."""

import threading
from collections.abc import Sequence

from descriptor_store.authoring import questions
from descriptor_store.authoring.generate import Authored
from descriptor_store.authoring.queue import enqueue
from descriptor_store.authoring.requests import Described, descriptors_request, drafts, variants_request
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.text import fold
from descriptor_store.history import Store
from descriptor_store.pack import Pack, PackClass, Variant
from descriptor_store.prompts import spoken
from descriptor_store.providers import Provider, Request, ask_all


def expand(
    store: Store,
    pack_name: str,
    providers: Sequence[Provider],
    class_names: Sequence[str] | None = None,
    groups: Sequence[str] = (),
    *,
    hint: str | None = None,
    fresh: bool = False,
    progress: Progress = silent,
    cancel: threading.Event | None = None,
) -> Authored:
    """Queue variants of these classes, or of all: one for each group, or for those the LLMs find missing."""
    head = store.head(pack_name)
    pack = store.load(head)
    named = pack.classes if class_names is None else [pack.classes[pack.class_index(n)] for n in class_names]
    classes = {cls.name: cls for cls in named}.values()
    if not classes:
        raise WorkbenchError("there are no classes to expand")
    distinct = {fold(group): group.strip() for group in groups if fold(group)}.values()
    if groups and not distinct:
        raise WorkbenchError("the list of groups is blank; name some, as in Japanese,Indian")
    if distinct:
        requests = [_group_request(pack, cls, group, hint) for cls in classes for group in distinct]
    else:
        requests = [_missing_request(pack, cls, hint, fresh) for cls in classes]
    run = ask_all(store, providers, requests, fresh=fresh, progress=progress, cancel=cancel)
    return Authored(head, run, enqueue(store, head, drafts(pack, run.answers), revive_variants=bool(groups)))


def _group_request(pack: Pack, cls: PackClass, group: str, hint: str | None) -> Request[Described]:
    # The name is ours, so that every provider's descriptors for a group meet in one variant.
    is_full_name = f" {fold(cls.name)} " in f" {fold(group)} "
    name = group if is_full_name else f"{group} {spoken(cls.name)}"
    Variant(name)  # An unusable name fails before it is paid for.
    return descriptors_request(name, questions.for_group(pack, cls.name, name, group, hint), cls, name)


def _missing_request(pack: Pack, cls: PackClass, hint: str | None, fresh: bool) -> Request[Described]:
    # Accepting an answer must not change the question, or a resumed run would pay for it again.
    shown = [
        v for v in cls.variants[1:] if fresh or not any(d.origin and d.origin.reply for d in v.descriptors)
    ]
    descriptors = [descriptor.text for descriptor in cls.variants[0].descriptors]
    prompt = questions.for_missing_groups(pack, cls.name, descriptors, [v.name or "" for v in shown], hint)
    return variants_request(cls.name, prompt, cls)
