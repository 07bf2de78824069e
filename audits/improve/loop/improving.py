"""The whole loop on dev: ask, choose and fit. Nothing is saved here but the LLMs' replies."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from audits.holdout.dev import DevSet
from audits.improve.loop.asking import Questions
from audits.improve.loop.choosing import choose
from audits.improve.loop.learner import Material
from audits.improve.loop.pool import Pool, sorted_pool
from audits.improve.loop.screening import Wording
from audits.improve.tuning.lesson import Cancelled, Lesson
from audits.improve.tuning.numbers import weight_keys
from audits.improve.tuning.selection import Tuning, earlier_tunings, lesson_of
from audits.improve.vocabulary import Entry, Vocabulary
from descriptor_store.authoring.proposal import Proposal
from descriptor_store.authoring.requests import Described
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress, silent
from descriptor_store.edits import without_unread
from descriptor_store.history import Store
from descriptor_store.pack import Pack
from descriptor_store.providers import Provider, Run, ask_all


@dataclass(frozen=True)
class ImproveOptions:
    """How to improve. `words` join the vocabulary. Images reach the providers only with `send_images`."""

    providers: Sequence[Provider] = ()
    send_images: bool = False
    hint: str | None = None
    fresh: bool = False
    words: Sequence[Entry] = ()
    unprotected: bool = False

    def __post_init__(self) -> None:
        if self.send_images and not self.providers:
            raise WorkbenchError("--send-images needs a --provider to send them to")


@dataclass(frozen=True)
class Improvement:
    """What dev taught: the `steps` that cross-validation kept, and the LLM text that lint `flagged`."""

    steps: list[str]
    tuning: Tuning
    run: Run[Described]
    flagged: Sequence[Proposal]
    images_sent: int


def improve_pack(
    store: Store,
    dev: DevSet,
    pack: Pack,
    options: ImproveOptions,
    *,
    turned_down: Collection[Wording] = (),
    progress: Progress = silent,
    cancel: threading.Event | None = None,
) -> Improvement:
    """Setting `cancel`, or Ctrl-C while asking, raises `Cancelled`."""
    lesson = lesson_of(dev, pack, options.unprotected, cancel)
    if earlier_tunings(dev, pack):
        lesson = _without_earlier_text(lesson, keeps_llm_text=not options.providers)
    vocabulary = Vocabulary.embed(dev.engine, options.words)
    run: Run[Described] = Run()
    pool, shown = Pool(), set()
    if options.providers:
        requests = Questions(dev, lesson, vocabulary, options.hint).requests(options.send_images)
        shown = {image.source for request in requests for image in request.images}
        run = ask_all(
            store, options.providers, requests, fresh=options.fresh, progress=progress, cancel=cancel
        )
        if run.cancelled:
            raise Cancelled("it was cancelled; no pack was saved, and the replies so far are kept")
        if run.failures and not run.answers:  # Going on would spend the holdout on a run that was not meant.
            raise WorkbenchError("\n".join(["no LLM answered, so nothing was saved", *run.failure_lines()]))
        pool = sorted_pool(lesson.start, run.answers, dev.engine, turned_down)
    recipe, tuning = choose(dev, pack, lesson, Material(vocabulary, pool.clear, turned_down), progress)
    return Improvement(recipe.steps, tuning, run, pool.flagged, len(shown))


def _without_earlier_text(lesson: Lesson, keeps_llm_text: bool) -> Lesson:
    """Unread text is chosen anew, or it would leak into every fold. With no LLM to ask, theirs stays."""
    spared = set(lesson.held)
    for row in lesson.start.rows() if keeps_llm_text else ():
        described = zip(weight_keys(row), row.variant.descriptors)
        spared |= {key for key, d in described if d.origin and d.origin.kind == "llm"}
    return replace(lesson, start=without_unread(lesson.start, spared))
