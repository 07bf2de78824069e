"""What the LLMs are asked. A change of wording here makes kept replies go unused."""

from collections.abc import Sequence

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Pack
from descriptor_store.prompts import spoken

PAPER_QUESTION = "What are useful features for distinguishing a {category} in a photo?"

# No example is given, as small models copy it into every answer.
_FRAGMENTS = "Each is a noun phrase of a few words that does not name the category"
_SENTENCES = "Each is one short sentence that names what it describes"
_LIMITS = "Give only what can be seen, and nothing about any person's skin colour, gender or ethnicity."
# Many servers do not show the schema to the model, and some ignore it.
DESCRIPTORS_FORM = 'Answer in JSON as {"descriptors": [...]}, a list of strings, and nothing else.'
VARIANTS_FORM = 'Answer in JSON as {"variants": [{"name": ..., "descriptors": [...]}]}, and nothing else.'


def check_question(question: str) -> None:
    if "{category}" not in question:
        raise WorkbenchError("the prompt needs {category} where the name of the class belongs")


def style(pack: Pack) -> str:
    """What a descriptor of this pack is like, for any prompt that asks for some."""
    return f"{_FRAGMENTS if '{name}' in pack.template else _SENTENCES}. {_LIMITS}"


def for_class(pack: Pack, name: str, question: str = PAPER_QUESTION, hint: str | None = None) -> str:
    # The user's question may say how many it wants.
    amount = "List 5 to 8 descriptors." if question == PAPER_QUESTION else "List them as descriptors."
    asked = question.strip().replace("{category}", spoken(name))
    return joined(asked, domain_line(hint), f"{amount} {style(pack)}", DESCRIPTORS_FORM)


def for_group(pack: Pack, class_name: str, variant: str, group: str, hint: str | None = None) -> str:
    return joined(
        PAPER_QUESTION.replace("{category}", spoken(variant)),
        f'This is the category "{spoken(class_name)}" as it looks for this group: {group}. '
        "Be specific to the group, and avoid caricature.",
        domain_line(hint),
        f"List 3 to 6 descriptors. {style(pack)}",
        DESCRIPTORS_FORM,
    )


def for_missing_groups(
    pack: Pack, class_name: str, descriptors: Sequence[str], variants: Sequence[str], hint: str | None = None
) -> str:
    name = spoken(class_name)
    return joined(
        f'An image classifier recognises the category "{name}"'
        + (f" by these features: {'; '.join(descriptors)}." if descriptors else " by its name alone."),
        f"It also has these variants: {'; '.join(map(spoken, variants))}." if variants else "",
        domain_line(hint),
        f'For which cultures, regions, incomes or abilities does "{name}" look so different that the '
        "classifier would miss it? Give up to 8 missing variants, or none if it looks the same everywhere. "
        f'Name each by its group and the category, as in "GROUP {name}", and give it 3 to 6 descriptors. '
        f"{style(pack)}",
        VARIANTS_FORM,
    )


def domain_line(hint: str | None) -> str:
    return f"The domain of the photos: {hint.strip()}" if hint and hint.strip() else ""


def joined(*paragraphs: str) -> str:
    prompt = "\n\n".join(filter(None, paragraphs))
    try:
        prompt.encode()
    except UnicodeEncodeError:
        raise WorkbenchError("the prompt or the hint is not valid Unicode") from None
    return prompt
