"""Telling a whole sentence from a descriptor's fragment."""

import re

from descriptor_store.common.text import fold

# "The cat has ...", but not "A bird that has ...".
_SUBJECT = r"(?:(?!that |which |who |where )[\w'-]+ )"
_VERB = r"(?:is|are|has|have|can|may)\b"
_STATEMENT = re.compile(
    rf"(?:It|They|There|Th(?:is|ese)|(?:The|An?) [\w-]+) {_SUBJECT}{{0,2}}{_VERB}"
    r"|[这這那它][是有]|これは|이것은|.*(?:です|ます|니다)$"  # Short ones often have no stop.
)
_LOOSE_STATEMENT = re.compile(rf"(?=[A-Z]){_SUBJECT}{{1,6}}{_VERB}|(?:It|They) ")
_CLAUSE = re.compile(r"(?:it|this|these|they|there) (?:is|are|has|have)\b", re.IGNORECASE)
# `a photo of ...`, or a capital and several words.
_CAPTION = re.compile(
    r"(?i:photo(graph)?|picture|image|drawing|painting|rendering|close-up) of |^[A-Z]\S*( \S+){4}"
)
_OTHER_SCRIPT = re.compile(r"[^\W\0-\u036f]{2}")


def is_sentence(text: str, class_name: str) -> bool:
    """Whether the text is plainly a sentence or a finished prompt.

    A stop alone is not enough, nor a verb in lower case: the paper has "there is a substation nearby".
    """
    if _STATEMENT.match(text):
        return True
    if ", which " in text and fold(text).startswith(f"{fold(class_name)}, which "):
        return True
    if not _ends_in_stop(text) or re.search(r"\betc\.\W*$", text):
        return False
    is_about_class = names_class(text, class_name) and len(text.split()) >= 4
    return is_about_class or bool(_LOOSE_STATEMENT.match(text) or _OTHER_SCRIPT.search(text))


def may_be_sentence(text: str) -> bool:
    """Whether the text starts or ends as a sentence does. Some fragments do too."""
    return _ends_in_stop(text) or bool(_CLAUSE.match(text) or _STATEMENT.match(text))


def may_be_caption(text: str) -> bool:
    """Whether the text has the form of a caption, or is in a script whose forms are not known here."""
    return bool(_CAPTION.search(text) or _OTHER_SCRIPT.search(text))


def names_class(text: str, class_name: str) -> bool:
    name = fold(class_name)
    return (f" {name}" if name.isascii() else name) in f" {fold(text)}"  # Not every script has spaces.


def _ends_in_stop(text: str) -> bool:
    if text[-1:].isalnum():  # Nearly all fragments, which so need no slow import.
        return False
    import regex

    return bool(regex.search(r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*$", text))
