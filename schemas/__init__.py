"""The JSON Schemas of packs, audit results and LLM replies."""

import json
import textwrap
from functools import cache
from pathlib import Path
from typing import Any


class SchemaViolation(ValueError):
    """A document does not follow its schema. The message names the place."""


@cache
def load(name: str) -> dict[str, Any]:
    """The schema in `<name>.schema.json`."""
    schema: dict[str, Any] = json.loads((Path(__file__).parent / f"{name}.schema.json").read_bytes())
    return schema


def validate(document: object, name: str) -> None:
    """Raise `SchemaViolation` unless the document follows the named schema."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    error = best_match(Draft202012Validator(load(name)).iter_errors(document))
    if error is not None:
        # jsonschema quotes the offending value, which can be the whole document.
        quoted = repr(error.instance)
        message = error.message.replace(quoted, textwrap.shorten(quoted, 80, placeholder=" ..."))
        raise SchemaViolation(f"at {error.json_path}: {message}")
