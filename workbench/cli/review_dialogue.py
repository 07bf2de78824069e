"""`review` in a terminal: a question for each proposal. Every answer is saved at once."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from audits.models.tokenizer import tokenizer_for
from descriptor_store.authoring import review
from descriptor_store.authoring.proposal import Proposal
from descriptor_store.authoring.queue import Queue, pending
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted, printable
from descriptor_store.history import Store, replies
from workbench.cli.output import note
from workbench.cli.proposals import accept_in_bulk, heading, note_caveat, proposal_lines

_KEYS = "[a]ccept [r]eject {edit}{name} [s]kip [A]/[R] rest of class [p]rompt [q]uit: "
_WORDS = ("accept", "reject", "edit", "each", "name", "skip", "prompt", "quit")


class Dialogue:
    def __init__(self, store: Store, pack: str) -> None:
        self._store, self._pack = store, pack
        self._left: deque[Proposal] = deque()
        self._caveat: str | None = None

    def run(self, proposals: Sequence[Proposal]) -> None:
        self._left.extend(proposals)
        self._refresh()
        with suppress(EOFError, KeyboardInterrupt):
            while self._left:
                try:
                    self._ask(self._left[0])
                except WorkbenchError as error:
                    note(f"error: {error}")
                    self._refresh()
        print(f"\n{counted(len(pending(self._store, self._pack)), 'proposal')} left")

    def _ask(self, proposal: Proposal) -> None:
        store, pack = self._store, self._pack
        print(f"\n{heading(proposal)}  [{len(self._left):,} to go]")
        print(*proposal_lines(proposal, self._linter.findings(proposal)), sep="\n")
        if self._caveat is None:
            self._caveat = self._linter.caveat
            note_caveat(self._caveat)
        is_several = len(proposal.parts) > 1
        edit, name = "[e]ach in turn" if is_several else "[e]dit", " [n]ame" if proposal.whole_variant else ""
        answer = input(_KEYS.format(edit=edit, name=name)).strip()
        if answer.lower() in _WORDS:  # "Reject" must not act as R, nor "abort" as a.
            answer = answer[0].lower()
        of_class = [other for other in self._left if other.class_name == proposal.class_name]
        if answer == "a":
            self._accept(proposal)
        elif answer == "n" and proposal.whole_variant:
            if name := input("Accept it under the name (blank to go back): ").strip():
                self._accept(proposal, name)
        elif answer == "e" and is_several:
            self._left.popleft()
            self._left.extendleft(proposal.only([part.position]) for part in reversed(proposal.parts))
        elif answer == "e":
            if text := input("Accept it in the words (blank to go back): ").strip():
                self._accept(proposal.reworded(proposal.parts[0].position, text))
        elif answer in ("r", "R"):
            review.reject(store, pack, [proposal] if answer == "r" else of_class)
            self._refresh()
        elif answer == "A":
            accept_in_bulk(store, pack, of_class, as_json=False)
            self._refresh()
        elif answer == "s":
            self._left.popleft()
        elif answer == "p":
            print(*replies.find(store, proposal.parts[0].origin.reply or "").exchange_lines(), sep="\n")
        elif answer == "q":
            self._left.clear()
        else:
            note("Answer with one of the letters in brackets.")

    def _accept(self, proposal: Proposal, name: str | None = None) -> None:
        version = review.accept(self._store, self._pack, [proposal], variant_name=name)
        print(printable(f"{version.ref}  {version.message}"))
        self._refresh()

    def _refresh(self) -> None:
        """Drop what has been decided, here or elsewhere, and take up renames."""
        queue = Queue(self._store, self._pack)
        waiting = {proposal.id: proposal for proposal in queue.proposals()}
        self._linter = review.ProposalLinter(queue.pack, waiting.values(), tokenizer_for)
        current = [
            waiting[p.id].only(part.position for part in p.parts) for p in self._left if p.id in waiting
        ]
        self._left = deque(proposal for proposal in current if proposal.parts)
