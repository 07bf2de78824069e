"""The app's names for command-line flags. Every error and note passes through `reword` as it is shown."""

import re

# A flag, or a phrase around one, with the control that stands for it and the way to that control.
CONTROLS = {
    "--across-models": ("“Across models”", "a in Audit"),
    "--after": ("“After”", "a in Audit"),
    "--all": ("“All rows”", "l in Audit"),
    "--all and --json list": ("“All rows” lists", "l in Audit"),
    "--before": ("“Before”", "a in Audit"),
    "--base": ("“Made from”", "More options of Import"),
    "--bins": ("“Bins”", "d, More options"),
    "--by": ("“Group by”", "d"),
    "--class": ("“Search”", "/ in Curate"),
    "--classes": ("“Class names”", "More options of Import"),
    "--classes FILE": ("“Class names”", "More options of Import"),
    "`generate --classes`": ("“Start a new pack”", "n on the first screen"),
    "give --classes": ("fill in “Or a file” with", None),
    "--concurrency": ("“At once”", "More options of g, x, S or I"),
    "--dataset": ("“Data set”", "More options of Import or E"),
    "--decimal": ("“Decimal mark”", "d, More options"),
    "--descriptor": ("“Descriptors”", "f"),
    "--encoding": ("“Encoding”", "More options of this form, or of d"),
    "--force": ("“Force”", "a box in this form"),
    "--format": ("“Format”", "a menu in this form"),
    "--image-root": ("“Image root”", "d, More options"),
    "--json": ("“All rows”", "l in Audit"),
    "--label": ("“Label column”", "d, More options"),
    "--label-names": ("“Label names”", "d, More options"),
    "--lossy": ("“Lossy”", "a box in this form"),
    "--map": ("“Map”", "d, More options"),
    "--max-tokens": ("“Max tokens”", "More options of g, x, S or I"),
    "--model": ("“Model”", "P"),
    "--models": ("“Models”", "C"),
    "--move": ("“Move”", "a box in this form"),
    "--new": ("“New class” or “Variant”", "n or v in Curate"),
    "--overwrite": ("“Overwrite”", "T, or More options of I"),
    "give --overwrite": ("tick “Overwrite”", "T, or More options of I"),
    "--pack": ("“Packs”", "ctrl+o"),
    "--path-column": ("“Path column”", "d, More options"),
    "--provider": ("provider in “Providers”", "g, x, S or I"),
    "--replace": ("“Replace”", "More options of Import"),
    "--send-images": ("“Send images”", "I"),
    "--slices": ("“Slices”", "a in Audit"),
    "--timeout": ("“Timeout”", "More options of g, x, S or I"),
    "--unprotected": ("“Unprotected”", "T or I"),
    "--vectors": ("“Vectors”", "d, More options"),
    "--where": ("“Where”", "d, More options"),
    # These hold for as long as the app runs, and have no control.
    "--device": ("the start-up option --device", None),
    "--precision": ("the start-up option --precision", None),
    "--store": ("the start-up option --store", None),
    "give both one with --model": ("give both one with the start-up option --model", None),
    "--model gives all": ("the start-up option --model gives all", None),
    "--model gives both": ("the start-up option --model gives both", None),
    # These set a script's exit code. The app has none, and never meets their messages.
    "--allow-loss": ("the command line's --allow-loss", None),
    "--gate": ("the command line's --gate", None),
    "--max-loss": ("the command line's --max-loss", None),
}

# Messages quote users as `repr` does. An apostrophe within a word opens no quotation.
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")"""
_FLAGS = "|".join(map(re.escape, sorted(CONTROLS, key=len, reverse=True)))
_MENTION = re.compile(rf"{_QUOTED}|(?<![^\s(])(?P<flag>{_FLAGS})(?![\w/-]|\.\w)(?P<value> {_QUOTED})?")


def reword(message: str) -> str:
    """The message with a control in place of each flag. Quoted text stays as it is."""
    return _MENTION.sub(_control, message)


def _control(mention: re.Match[str]) -> str:
    if mention["flag"] is None:
        return mention[0]
    name, way = CONTROLS[mention["flag"]]
    named = name + (mention["value"] or "")
    return f"{named} ({way})" if way else named
