"""Telling a whole sentence from a descriptor's fragment."""

import re

from descriptor_store.common.text import fold

# "The cat has ...", but not "A bird that has ...".
_SUBJECT = r"(?:(?!that |which |who |where )[\w'-]+ )"
_VERB = r"(?:is|are|has|have|can|may)\b"
_STATEMENT = re.compile(rf"(?:It|They|There|Th(?:is|ese)|(?:The|An?) [\w-]+) {_SUBJECT}{{0,2}}{_VERB}")
_LOOSE_STATEMENT = re.compile(rf"(?=[A-Z]){_SUBJECT}{{1,6}}{_VERB}|(?:It|They) ")
_OTHER_SCRIPT = re.compile(r"[^\0-\u036f]{6}")


def ends_in_stop(text: str) -> bool:
    """Whether the text ends as a sentence does, in any script."""
    if text[-1:].isalnum():  # Nearly all fragments, which so need no slow import.
        return False
    import regex

    return bool(regex.search(r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*$", text))


def is_sentence(text: str, class_name: str) -> bool:
    """Whether the text is plainly a sentence or a finished prompt.

    A stop alone is not enough, nor a verb in lower case: the paper has "there is a substation nearby".
    """
    if _STATEMENT.match(text):
        return True
    if ", which " in text and fold(text).startswith(f"{fold(class_name)}, which "):
        return True
    if not ends_in_stop(text) or re.search(r"\betc\.\W*$", text):
        return False
    names_class = f" {fold(class_name)}" in f" {fold(text)}" and len(text.split()) >= 4
    return names_class or bool(_LOOSE_STATEMENT.match(text) or _OTHER_SCRIPT.search(text))
