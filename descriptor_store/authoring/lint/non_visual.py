"""Claims that no photo can show. The patterns are English, and favour missing a claim over a false alarm."""

import re

_SOUND = r"(?:loud|noisy|shrill|high-pitched|low-pitched|melodious|melodic|booming|raucous|buzzing|audible)"
_CLAIMS = {
    "a sound": [
        rf"{_SOUND}(?! (?:speaker|colou?r|pattern|print))",
        r"(?:distinctive|distinct|characteristic|harsh|mating|alarm|musical|nasal|sweet|complex),? "
        r"(?:\S+ ){0,2}(?:call|song|cry|voice|howl|roar)s?",
        r"(?:deep|soft|quiet),? (?:call|song|voice|howl|roar|growl)s?",
        r"sounds? (?:of|like)|(?:makes?|making|produces?|emits?) (?:\S+ ){0,4}(?:sound|noise)s?",
        r"^an? (?:\S+ ){1,3}(?:sound|noise)$",
        r"\w+ing (?:sound|noise|call|cry)s?(?! \w)",
        r"vocali[sz]\w+|can be heard|chirps|meows|purrs|(?:loud|background|live) music|music playing",
    ],
    "a smell": [
        r"smell(?:s|y|ing)?|odou?r(?:s|less|ous)?|scent(?:s|ed)?|aromas?|fragran(?:t|ce)|pungent|stench",
    ],
    "a taste": [
        r"tast(?:es?|y|ing)(?! (?:room|glass|menu|bud))|flavou?r(?:s|ful)?|delicious",
        r"(?:is|are|slightly|very) (?:sweet|sour|bitter|salty|spicy|savou?ry)",
        r"^(?:(?:sweet|sour|bitter|salty|spicy|savou?ry|tart|tangy|and|or),? ?)+$",
    ],
    "touch": [r"to the touch|feels? (?:soft|smooth|rough|warm|cold|hot|heavy|light|like)"],
    "a weight or a measure": [
        r"weighs|weighing (?:up to|about|over)|weight of",
        r"\d[\d.-]* ?(?:pounds|lbs?|kg|grams|ounces|tons)",
    ],
    "a temperament": [
        r"temperament|personality|disposition|intelligen(?:t|ce)(?! (?:eye|expression|look))",
        r"loyal|affectionate|obedient|docile",
        r"(?:friendly|aggressive|gentle|playful|shy|social) (?:nature|behaviou?r|animals?|towards?)",
        r"^(?:is |very )?(?:friendly|aggressive|playful|shy)$|good with (?:children|kids)|easy to train",
    ],
    "a habit or a property of its body": [
        r"life ?span|life expectancy|lives? (?:for|up to)|nocturnal|diurnal|hibernat\w+|migrat(?:es|ory)",
        r"feeds on|preys on|diet|(?:carni|herbi|omni)vor(?:e|ous)|(?:warm|cold)-blooded|hypoallergenic",
        r"^(?:is |are |can be |may be |highly |non-?)*(?:venomous|poisonous|toxic|edible)$",
        r"(?:is|are|be) (?:highly )?(?:venomous|poisonous|toxic)|sense of (?:hearing|direction)",
        r"(?:rich|high|low) in (?:protein|vitamin|fib|fat|calor|sugar)\w*|nutritious",
        r"speeds? of (?:up to|over|\d+)|[\d.]+ ?(?:mph|km/h|miles per hour)",
    ],
    "its origin, name or price": [
        r"native to|endemic|originat(?:es|ed|ing) (?:in|from)|invented|endangered|bred (?:for|to|in)",
        r"named (?:after|for)|(?:in)?expensive(?![- ]looking)|affordable|costs",
        r"found (?:in|throughout) (?:\w+ )?(?:africa|asia|europe|america|australia)",
    ],
}
_PATTERNS = [(what, re.compile(rf"(?<![a-z-])(?:{'|'.join(forms)})\b")) for what, forms in _CLAIMS.items()]
# Writing that a photo can show, whatever it says.
_SHOWN = re.compile(r"\b(?:label|sign|logo|text|menu)s?\b")


def non_visual_claim(text: str) -> str | None:
    """What the text describes that cannot be seen, if anything."""
    lower = text.lower().rstrip(". ")
    for what, pattern in _PATTERNS:
        if (match := pattern.search(lower)) and not _SHOWN.search(lower, 0, match.start()):
            return f"{match[0].strip()!r} describes {what}, which a photo does not show"
    return None
