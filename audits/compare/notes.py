"""What an audit says about its inputs, beside the verdict."""

from collections.abc import Sequence

from audits.arrays import Mask
from audits.compare.predictions import PerImage
from audits.engine import Engine
from audits.statistics.comparison import Comparison
from descriptor_store.changes import unread
from descriptor_store.common.text import counted, listing
from descriptor_store.pack import Pack
from descriptor_store.tokens import indistinct_classes

HOLDOUT_OPENED = "Holdout images were opened before later edits, so these figures may flatter them."
NO_GROUPS = (
    "This audit saw no groups, so it cannot tell who is failed. Name a column with --by, or add --slices to "
    "group images by their looks; `workbench slices` shows the weakest."
)


def near_chance(rows: Comparison, packs: tuple[Pack, Pack]) -> list[str]:
    """Neither pack clearly beats guessing among its classes, or always naming one of them."""
    overall = rows.overall
    if not overall.interval_before or not overall.interval_after or overall.n < 20:
        return []
    chance = 1 / len(packs[1].classes)
    best = max(overall.correct_before, overall.correct_after) / overall.n
    proven = max(overall.interval_before[0], overall.interval_after[0])
    if best >= 0.7 or proven > chance + min(0.05, chance):
        return []
    return [
        f"Accuracy is {best:.0%} at best, near chance ({chance:.0%}): the labels may be mismatched with the "
        "images or the classes. Check the label column and the order of --label-names."
    ]


def alike_names(pack: Pack, engine: Engine) -> list[str]:
    """A note if the earlier side is bare class names, of which the model cannot tell some apart."""
    groups = indistinct_classes(pack, engine.model) if pack.is_baseline else []
    if not groups:
        return []
    names = listing([repr(name) for group in groups for name in group])
    return [f"The model cannot tell the bare names {names} apart, so those classes start from a tie."]


def guidance_notes(packs: Sequence[Pack], guided: Mask) -> list[str]:
    """What to say of the images that guided these packs. `guided` are those among the data."""
    notes = []
    records = [record for pack in packs for record in pack.guided_by]
    if guided.any():
        purpose = "tuning" if any(record.tuned for record in records) else "edits"
        notes.append(
            f"Left out: {counted(int(guided.sum()), 'dev image')} that guided {purpose}. "
            "The figures are for the holdout."
        )
    elif any(record.images for record in records):
        notes.append("Labelled images guided these packs, but none of those is in this data.")
    if any(record.holdout_opened for record in records):
        notes.append(HOLDOUT_OPENED)
    return notes


def image_notes(images: PerImage, repeats: int) -> list[str]:
    """What to say of unread text, and of the images that were left out or counted twice."""
    notes = guidance_notes(images.packs, images.guided)
    if added := unread(images.packs[1]):
        count = counted(len(added), "descriptor")
        notes.append(f"Nobody has read {count} that `improve` added. Such text can score well and be untrue.")
    if images.repeated.any():
        rows = counted(int(images.repeated.sum()), "row")
        notes.append(f"Left out: {rows} that repeat a file, as they would have changed the verdict.")
    if repeats:
        notes.append(
            f"{counted(repeats, 'row repeats', 'rows repeat')} another's image; each counts as an image."
        )
    return notes
