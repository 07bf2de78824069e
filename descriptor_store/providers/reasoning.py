"""Telling a model's answer from the reasoning that some servers leave in front of it."""

import re

from descriptor_store.providers.failures import ProviderError

_THOUGHT = r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|analysis|scratch_?pad|monologue)"
_ANSWER = r"(?:answer|response|solution|output|result|final|json|descriptors|variants)"
# A tag in any model's brackets: <think>, [/THINK], ◁think▷, <|END_THINKING|>, </seed:think>.
_TAG = r"[<\[◁]\|?{side}(?:\w+[:_])?{name}\|?[>\]▷]"
# A label that opens a line, as in "**Final answer:**", or a heading, as in "## Thinking".
_LABEL = r"^[#*_ ]*{name}(?:[*_ ]*:[*_]*|[*_. ]*$)"
_END_TAG = _TAG.format(side="(?:/|end_(?:of_)?)", name=_THOUGHT)
_MUSING = (
    r"\b(?:the user (?:wants|asks|asked|is asking)|let(?: me|'s) (?:think|plan|see|brainstorm)"
    r"|(?:I|we) (?:need to|should))\b"
)

_END = re.compile(
    "|".join(
        [
            _END_TAG,
            # A block of another name that opens the reply, and is not all of it.
            rf"\A[<\[](?!{_ANSWER})([\w:-]+)(?: [^>\n]*)?[>\]].*?[<\[]/\1[>\]](?=.*\w)",
            rf"\A```{_THOUGHT}\n.*?^```",
            r"<\|channel\|>final.*?<\|message\|>|assistantfinal",  # gpt-oss, with and without its marks.
            r"<channel\|>|<\|inner_suffix\|>|\[BEGIN FINAL RESPONSE\]|\.\.\.done thinking\.",
            _LABEL.format(name=r"(?:here(?: is|'s) my |final )?(?:answer|response)"),
        ]
    ),
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_START = re.compile(
    _TAG.format(side="(?:start_|begin_of_)?", name=_THOUGHT) + r"|<\|channel\|?>|<\|inner_prefix\|>",
    re.IGNORECASE,
)
_MARKS = re.compile(
    _TAG.format(side="(?:/|start_|(?:begin|end)_(?:of_)?)?", name=_ANSWER)
    + r"|<\|\w+\|>|</s>|\[END FINAL RESPONSE\]",
    re.IGNORECASE,
)
_UNMARKED = re.compile(
    _LABEL.format(name=rf"(?:here(?: is|'s) (?:my|a) )?(?:{_THOUGHT}(?: process| steps)?|plan|draft)")
    + rf"|\Aanalysis|{_MUSING}",
    re.IGNORECASE | re.MULTILINE,
)
_IN_ITEM = re.compile(rf"{_START.pattern}|^{_END_TAG}|{_END_TAG}$|{_MUSING}", re.IGNORECASE)


def answer_in(reply: str) -> str:
    """The text after the last mark that ends reasoning, without a chat template's marks."""
    ends = [match.end() for match in _END.finditer(reply)]
    answer = reply[max(ends, default=0) :]
    if _START.search(answer):
        raise ProviderError("the reply was cut off while the model was still reasoning")
    return _MARKS.sub("", answer).strip()


def thinks_aloud(text: str) -> bool:
    """Whether the text holds reasoning whose end nothing marks."""
    return bool(_UNMARKED.search(text))


def is_reasoning(item: str) -> bool:
    """Whether an item of a list is reasoning, which a model that is held to JSON can put nowhere else."""
    return bool(_IN_ITEM.search(item))
