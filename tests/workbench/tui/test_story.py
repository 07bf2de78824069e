"""An afternoon's work in one test, with the real model on real photos."""

import re
from pathlib import Path

import pytest

from descriptor_store.formats import read_pack
from tests.workbench.tui.driver import running
from tests.workbench.tui.steps import expand
from workbench.tui.app import Workbench


def accuracy(user, group):
    return next(row.accuracy_after for row in user.session.live.total.groups if row.name == group)


@pytest.mark.real
async def test_from_a_narrow_pack_to_a_tuned_export(shared_data, store, llm):
    attire = shared_data / "attire"
    [cls] = [cls for cls in read_pack(attire / "inclusive.csv").classes if len(cls.variants) > 1]
    answers = {variant.name: [d.text for d in variant.descriptors] for variant in cls.variants[1:]}
    llm.script = lambda call: {
        "variants": [{"name": n, "descriptors": texts} for n, texts in answers.items()]
    }

    async with running(Workbench(store), (160, 50)) as user:
        await user.press("i")
        await user.enter(str(attire / "narrow.csv"))
        await user.press("d")
        await user.enter(str(attire / "manifest.csv"))
        await user.press("ctrl+s")
        assert accuracy(user, "Spain") < 0.4 and accuracy(user, "Scotland") > 0.8
        assert int(re.search(r"gap (\d+) points", user.text)[1]) > 50

        await user.press("s", "s")
        assert user.workspace.curate.place.class_name == cls.name, "sorting by gap finds the class"
        await expand(user, "local:writer", "")
        await user.press("2")
        review = user.workspace.review
        assert (
            len(review.evidence.flips) == len(answers)
            and sum(t.fixed.total() for t in review.evidence.flips.values()) > 50
        )
        await user.press("a")
        assert user.session.live.step.overall.fixed > 0
        await user.press("A")
        assert accuracy(user, "Spain") > 0.55 and "dance" in user.workspace.figures.losers.text

        await user.press("4", "a", "enter")
        audits = user.workspace.audits
        untuned = audits.audit
        assert "HARMED" in user.text and untuned.totals.left_out == user.session.live.total.overall.n
        audits.chart.go_to(lambda item: hasattr(item, "row") and item.row.name == "dance")
        await user.press("enter")
        image = user.app.screen.images.item
        assert (image.kind, image.said) == ("broken", ("dance", cls.name))
        assert user.session.live.dev.mask[image.row] and "Why not dance" in user.text and "▀▀▀" in user.text

        await user.press("escape", "T", "enter", "a", "enter")
        assert audits.audit.overall.correct_after > untuned.overall.correct_after + 15

        await user.press("E", "enter")
        exported = read_pack(Path("narrow.json"))
        assert exported.classes == user.session.pack.classes and any(r.tuned for r in exported.guided_by)
