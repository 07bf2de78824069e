"""What is found out about a class, or about an edit before it is saved. Jobs call these."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from descriptor_store import prompts
from descriptor_store.authoring.lint.linter import Linter, LintFinding
from descriptor_store.changes import Change, Place
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Pack
from descriptor_store.refs import Resolved
from descriptor_store.tokens import TokenizerFor

if TYPE_CHECKING:
    from audits.holdout.dev import Mistake
    from audits.improve.effects import Flips
    from audits.improve.worth import Worth
    from audits.statistics.rows import Row
    from workbench.tui.state.live import LiveFigures


@dataclass(frozen=True)
class ClassFigures:
    """One class on dev. `lost` are its images that others take, and `taken` those that it takes."""

    worth: dict[Place, "Worth"]
    lost: list["Mistake"]
    taken: list["Mistake"]
    cells: list["Row"]
    source: Resolved
    is_partial: bool


@dataclass(frozen=True)
class Preview:
    prompt: str | None
    findings: list[LintFinding]
    flips: "Flips | None"


def prompt_at(pack: Pack, place: Place) -> str:
    name = place.variant or place.class_name
    return prompts.spoken(name) if place.text is None else prompts.render(pack.template, name, place.text)


def lint(pack: Pack, class_name: str, tokenizer_for: TokenizerFor) -> dict[Place, list[LintFinding]]:
    found = defaultdict(list)
    for finding in Linter(pack, tokenizer_for(pack.model)).check_class(class_name):
        text = None if finding.index is None else finding.text
        found[Place(class_name, finding.variant, text, finding.index)].append(finding)
    return dict(found)


def appraise(live: "LiveFigures", class_name: str) -> ClassFigures:
    from audits.improve import worth

    found = worth.appraise(live.dev, live.now.scored, class_name, with_rivals=False)
    worths = {Place(w.label, w.variant, w.descriptor, w.position): w for w in found.worths}
    return ClassFigures(
        worths, found.lost, found.taken, live.cells(class_name), live.now.source, live.dev.is_partial
    )


def preview(pack: Pack, edit: Change, tokenizer_for: TokenizerFor, live: "LiveFigures | None") -> Preview:
    changed, place = edit.apply(pack), edit.result
    prompt, findings = None, []
    if place and place.text:
        found = Linter(changed, tokenizer_for(changed.model)).check_class(place.class_name)
        findings = [f for f in found if (f.variant, f.text) == (place.variant, place.text)]
        prompt = prompt_at(changed, place)
    return Preview(prompt, findings, measure(live, changed))


def measure(live: "LiveFigures | None", pack: Pack) -> "Flips | None":
    """What a pack would flip on dev. None without figures, or if it cannot be scored: lint says why."""
    if live is None:
        return None
    from audits.improve.effects import measure_flips

    try:
        return measure_flips(live.dev, live.now.scored, pack)
    except WorkbenchError:
        return None
