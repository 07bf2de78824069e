"""How a descriptor becomes the text that the model reads."""

import re

from descriptor_store.common.errors import WorkbenchError

DEFAULT_TEMPLATE = "{name}, {clause}"
SENTENCE_TEMPLATE = "{descriptor}"
# Those that `improve` chooses among.
TEMPLATES = (
    DEFAULT_TEMPLATE,
    "a photo of a {name}, {clause}.",
    "a photo of {name}, with {descriptor}.",
    "{descriptor}, in a photo of a {name}.",
)

_FIELD = re.compile(r"\{(\w*)\}")
_HAS_ARTICLE = re.compile("(an?|the) ", re.IGNORECASE)
_VOWEL_SOUND = re.compile("[aio]|e(?!u)|u(?![^aeiou][aeiou])", re.IGNORECASE)  # An urn, but a uniform.
_FIELDS = ("name", "clause", "descriptor")


def spoken(name: str) -> str:
    """A class or variant name as the model reads it."""
    return name.replace("_", " ")


def caption(name: str) -> str:
    """A class's name as the captions that the model learnt from would have it."""
    words = spoken(name).strip()
    article = "" if _HAS_ARTICLE.match(words) else "an " if _VOWEL_SOUND.match(words) else "a "
    return f"a photo of {article}{words}"


def clause(descriptor: str) -> str:
    first_word = descriptor.split(maxsplit=1)[0].lower()
    if first_word in ("a", "an", "used"):
        return f"which is {descriptor}"
    if first_word in ("has", "often", "typically", "may", "can"):
        return f"which {descriptor}"
    return f"which has {descriptor}"


def render(template: str, name: str, descriptor: str) -> str:
    # One pass over the template, so braces in a name or a descriptor stay text.
    values = {"name": spoken(name), "clause": clause(descriptor), "descriptor": descriptor}
    return _FIELD.sub(lambda field: values[field[1]], template)


def check_template(template: str) -> None:
    fields = set(_FIELD.findall(template))
    if unknown := sorted(fields.difference(_FIELDS)):
        raise WorkbenchError(
            f"the template {template!r} has the field {{{unknown[0]}}}; "
            "use {name}, {clause} or {descriptor}"
        )
    if fields <= {"name"}:
        raise WorkbenchError(f"the template {template!r} needs {{clause}} or {{descriptor}}")
