"""What a person needs in order to judge a descriptor that `improve` added."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from descriptor_store import changes
from descriptor_store.changes import Change, Place
from descriptor_store.pack import Pack

if TYPE_CHECKING:
    from audits.improve.effects import Flips
    from workbench.tui.state.image_sets import ImageSet
    from workbench.tui.state.live import LiveFigures


@dataclass(frozen=True)
class Evidence:
    """What a descriptor fixes and breaks on dev, against the pack without it, and the images to see it in."""

    place: Place
    flips: "Flips"
    images: "ImageSet"


def removal(pack: Pack, place: Place) -> Change:
    """Remove a descriptor. An added variant goes with its last one, or its bare name would go on scoring."""
    is_last = place.variant is not None and len(place.variant_in(pack).descriptors) == 1
    return changes.remove(Place(place.class_name, place.variant) if is_last else place)


def gather(live: "LiveFigures", place: Place) -> Evidence:
    from audits.improve.effects import measure_flips
    from workbench.tui.state import image_sets

    pack = live.now.source.pack
    without = live.dev.score(removal(pack, place).apply(pack), live.now.scored)
    return Evidence(
        place, measure_flips(live.dev, without, pack), image_sets.of_addition(live, place, without)
    )
