"""Keeping this machine's folders and addresses out of what is exported."""

import os
import re
from pathlib import Path

LOCAL_MODEL = "local-dir:"
_PATH = re.compile(r"[/\\~.]|[A-Za-z]:[/\\]")
_URL = re.compile(r"[@ ]?\b[a-z][a-z0-9+]*://\S*", re.IGNORECASE)


def expanded(path: str | Path) -> Path:
    """The path with its `~` written out. Path's own method raises on `~nobody`."""
    return Path(os.path.expanduser(path))


def last_part(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def without_folders(text: str) -> str:
    """A path, or an option such as `path!=/home/a.jpg`, with each absolute path cut to `.../a.jpg`."""
    return re.sub(r"(^|[=|:])(?:[A-Za-z]:)?[/\\][^=|]*[/\\]", r"\1.../", text)


def anchored_model(name: str) -> str:
    """A model's name that means the same from any working directory."""
    folder = os.path.expanduser(name.removeprefix(LOCAL_MODEL))
    return LOCAL_MODEL + os.path.realpath(folder) if os.path.isdir(folder) else name


def portable_model(name: str) -> str:
    """A local model keeps only its folder's name.

    That does not load elsewhere, so whoever gets the pack is told so, and is not given the default model.
    """
    if name.startswith(LOCAL_MODEL) or _PATH.match(name):
        return LOCAL_MODEL + last_part(name.removeprefix(LOCAL_MODEL))
    return name


def portable_source(source: str) -> str:
    """An origin's source. Local LLM servers often name a model by its path."""
    if _PATH.match(source):
        return last_part(source)
    provider, colon, model = _URL.sub("", source).partition(":")
    return provider + colon + (last_part(model) if _PATH.match(model) else model)
