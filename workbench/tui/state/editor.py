"""Changes to one pack, with undo and redo. Each is saved at once, and so is taking it back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from descriptor_store import changes
from descriptor_store.authoring import review
from descriptor_store.authoring.proposal import Proposal
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted
from descriptor_store.history import Conflict, Store, Version
from descriptor_store.tokens import TokenizerFor

# Doing a step returns the step that takes it back.
Step = Callable[[], "Step"]


@dataclass(frozen=True)
class _Entry:
    label: str
    step: Step


class Editor:
    """A pack's undo history, for one thread at a time. Each method returns a sentence on what it did."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._done: list[_Entry] = []
        self._undone: list[_Entry] = []

    def edit(self, change: changes.Change) -> str:
        return self.write(lambda: changes.save(self._store, self._name, change))

    def write(self, save: Callable[[], Version]) -> str:
        with self._store.transaction():
            head, version = self._store.head(self._name), save()
        return "Nothing changed" if version == head else self.adopt(version)

    def adopt(self, version: Version) -> str:
        """Make a version that was saved on our behalf the next one to undo, if it is this pack's."""
        if version.pack != self._name:
            return f"Saved {version.ref}: {version.message}"
        self._record(version.message, partial(self._reverse, version))
        return f"Saved @{version.number}: {version.message}"

    def accept(self, proposals: Sequence[Proposal], variant_name: str | None = None) -> str:
        version = review.accept(self._store, self._name, proposals, variant_name=variant_name)
        return self._accepted(version, proposals, variant_name)

    def accept_unread(self, proposals: Sequence[Proposal], tokenizer_for: TokenizerFor) -> str:
        version, screened = review.accept_unread(self._store, self._name, proposals, tokenizer_for)
        said = self._accepted(version, screened.clear, None) if version else "Nothing accepted"
        held = f"{counted(len(screened.held), 'flagged descriptor')} left for you to read. "
        return held + said if screened.held else said

    def reject(self, proposals: Sequence[Proposal]) -> str:
        texts = [text for proposal in proposals for text in proposal.texts]
        what = repr(texts[0]) if len(texts) == 1 else counted(len(texts), "descriptor")
        self._record(f"Reject {what}", self._reject(proposals))
        return f"Rejected {what}"

    def undo(self) -> str:
        return f"Undid: {self._move(self._done, self._undone)}" if self._done else "Nothing to undo"

    def redo(self) -> str:
        return f"Redid: {self._move(self._undone, self._done)}" if self._undone else "Nothing to redo"

    def _record(self, label: str, step: Step) -> None:
        self._done.append(_Entry(label, step))
        self._undone.clear()

    def _move(self, source: list[_Entry], target: list[_Entry]) -> str:
        entry = source[-1]
        try:
            with self._store.transaction():
                back = entry.step()
        except Conflict as conflict:
            source.pop()  # Left in place, it would block every step before it.
            raise WorkbenchError(f"{entry.label}: {conflict}") from conflict
        target.append(_Entry(source.pop().label, back))
        return entry.label

    def _reverse(self, version: Version) -> Step:
        head, reversal = self._store.head(self._name), self._store.undo(version)
        # If someone else had taken it back already, `reversal` is their version and not ours to undo.
        return _nothing if reversal == head else partial(self._reverse, reversal)

    def _accepted(self, version: Version, proposals: Sequence[Proposal], variant_name: str | None) -> str:
        def take_back(version: Version) -> Step:
            self._store.undo(version)
            review.restore(self._store, self._name, proposals)
            return again

        def again() -> Step:
            anew = review.accept(self._store, self._name, proposals, variant_name=variant_name)
            return partial(take_back, anew)

        self._record(version.message, partial(take_back, version))
        return f"Saved @{version.number}: {version.message}"

    def _reject(self, proposals: Sequence[Proposal]) -> Step:
        def take_back() -> Step:
            review.restore(self._store, self._name, proposals)
            return partial(self._reject, proposals)

        review.reject(self._store, self._name, proposals)
        return take_back


def _nothing() -> Step:
    return _nothing
