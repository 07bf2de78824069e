"""What is found out about a class, or about an edit before it is saved. Jobs call these."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from descriptor_store import prompts
from descriptor_store.authoring.lint.linter import Linter, LintFinding, Overlong
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Pack
from workbench.tui.state.intents import Edit, Spot

if TYPE_CHECKING:
    from audits.holdout.dev import Mistake
    from audits.improve.worth import Worth
    from audits.statistics.rows import Row
    from workbench.tui.state.bench import Reading, Trial


@dataclass(frozen=True)
class Appraisal:
    """`lost` are the class's images that others take, and `taken` the images that it takes from them."""

    worth: dict[Spot, "Worth"]
    lost: list["Mistake"]
    taken: list["Mistake"]
    cells: list["Row"]


@dataclass(frozen=True)
class Preview:
    prompt: str | None
    findings: list[LintFinding]
    trial: "Trial | None"


def prompt_at(pack: Pack, spot: Spot) -> str:
    name = spot.variant or spot.cls
    return prompts.spoken(name) if spot.text is None else prompts.render(pack.template, name, spot.text)


def lint(pack: Pack, class_name: str, overlong: Overlong) -> dict[Spot, list[LintFinding]]:
    found = defaultdict(list)
    for finding in Linter(pack, overlong).check_class(class_name):
        found[Spot(class_name, finding.variant, finding.text, finding.index)].append(finding)
    return dict(found)


def appraise(reading: "Reading", class_name: str) -> Appraisal:
    from audits.improve.worth import measure_worth

    dev, scored = reading.dev, reading.now.scored
    worth = measure_worth(dev, scored, only=class_name)
    mistakes = dev.mistakes(scored)
    return Appraisal(
        {Spot(w.label, w.variant, w.descriptor, w.position): w for w in worth},
        [mistake for mistake in mistakes if mistake.label == class_name],
        [mistake for mistake in mistakes if mistake.taken_by == class_name],
        reading.cells(class_name),
    )


def preview(pack: Pack, edit: Edit, overlong: Overlong, reading: "Reading | None") -> Preview:
    changed, spot = edit.change(pack), edit.lands
    findings = []
    if spot and spot.text:
        found = Linter(changed, overlong).check_class(spot.cls)
        findings = [f for f in found if (f.variant, f.text) == (spot.variant, spot.text)]
    return Preview(
        prompt_at(changed, spot) if spot and spot.text else None, findings, measure(reading, changed)
    )


def measure(reading: "Reading | None", pack: Pack) -> "Trial | None":
    """None without figures, or for a pack that cannot be scored: lint says why."""
    if reading is None:
        return None
    from workbench.tui.state.bench import try_out

    try:
        return try_out(reading, pack)
    except WorkbenchError:
        return None
