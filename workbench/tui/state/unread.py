"""What a person needs in order to judge a descriptor that `improve` added."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from descriptor_store import changes
from descriptor_store.changes import Place

if TYPE_CHECKING:
    from audits.improve.effects import Flips
    from workbench.tui.state.image_sets import ImageSet
    from workbench.tui.state.live import LiveFigures


@dataclass(frozen=True)
class Addition:
    """What a descriptor fixes and breaks on dev, against the pack without it, and the images to see it in."""

    place: Place
    flips: "Flips"
    images: "ImageSet"
    # An added variant's descriptors stand in for each other, so each alone may move nothing.
    variant_flips: "Flips | None"


def gather(live: "LiveFigures", place: Place) -> Addition:
    from audits.improve.effects import measure_flips
    from workbench.tui.state import image_sets

    pack = live.now.source.pack
    without = live.dev.score(changes.remove_addition(pack, place).apply(pack), live.now.scored)
    variant_flips = None
    if place.variant is not None:
        rest = changes.remove(Place(place.class_name, place.variant)).apply(pack)
        variant_flips = measure_flips(live.dev, live.dev.score(rest, live.now.scored), pack)
    images = image_sets.of_addition(live, place, without)
    return Addition(place, measure_flips(live.dev, without, pack), images, variant_flips)
