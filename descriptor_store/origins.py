"""Who is at work, and where descriptors came from."""

import getpass
import os

from descriptor_store.common.text import printable
from descriptor_store.pack import Origin


def current_author() -> str:
    """The user's name: WORKBENCH_AUTHOR, else the login name."""
    try:
        return printable(os.environ.get("WORKBENCH_AUTHOR", "").strip() or getpass.getuser())
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def person() -> Origin:
    """The origin of what the user writes now."""
    return Origin("person", by=current_author())


def describe(origin: Origin | None) -> str:
    if origin is None:
        return "origin not recorded"
    by = f" by {origin.by}" if origin.by else ""
    if origin.kind in ("llm", "vocabulary"):
        author = "the vocabulary" if origin.kind == "vocabulary" else origin.source or "an LLM"
        if origin.unread:
            return f"{author}, unread"
        return f"{author}, accepted{by}" if by else author
    source = f" from {origin.source}" if origin.source else ""
    return f"imported{source}{by}" if origin.kind == "import" else f"written{by}{source}"
