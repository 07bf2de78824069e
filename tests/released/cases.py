"""The commands whose `--json` is pinned, and how the release and today's code both run them."""

import contextlib
import io
import json
import os
import re
import shlex
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

FIXTURES = Path(__file__).with_name("fixtures")
# The packs of the pinned store, with the number of versions of each.
PACKS = {"fruit": 11, "tuned": 1, "farms": 2, "seen": 1}

# Each case starts from a fresh copy of the pinned store.
CASES = {
    "versions": [f"show {pack}@{n + 1}" for pack, count in PACKS.items() for n in range(count)],
    "history": ["list", *(f"log {pack}" for pack in PACKS), "show fruit@shipped lime", "blame fruit"],
    "differences": ["diff fruit@1 fruit", "diff fruit@4", "diff fruit tuned", "diff fruit.csv fruit@1"],
    "proposals": ["review fruit", "review fruit --decided", "review seen", "reply {reply}"],
    "accepting": ["review fruit --all --accept", "show fruit"],
    "accepting what was measured": ["review seen --all --accept", "show seen"],
    "editing": [
        "add fruit lime 'a thin rind' --variant 'key lime'",
        "edit fruit plum 'blue skin' 'dark blue skin'",
        "move fruit lime 'small pores' --to-variant 'key lime'",
        "rename fruit plum damson",
        "remove fruit lime 'smells sour'",
        "set fruit --template 'a {name}, {clause}'",
        "undo fruit@13",
        "tag fruit edited",
        "fork fruit@shipped copy",
        "revert fruit@shipped",
        "log fruit",
    ],
    "files": [
        "import fruit.csv --as fresh",
        "export tuned -o out/tuned.json --format pack",
        "export fruit -o out/fruit.csv --lossy",
        "export fruit -o out/fruit.safetensors --model model",
    ],
    "pack file": ["show pack.json", "import pack.json --as again", "show again", "blame again"],
    "audit": ["audit photos.csv --before fruit@1 --after fruit --by region --model model --controls 1"],
    **{
        f"{kind} of {data}": [*first, f"audit {data}.csv --after {pack} --model model --controls 0"]
        for data in ("photos", "resaved")
        for kind, pack, first in [
            ("holdout", "tuned", []),
            ("clustered holdout", "farms", []),
            ("pending holdout", "seen", ["add seen plum 'a dusty look'"]),
            ("exported holdout", "pack.json", []),
        ]
    },
    "images": [
        "check photos.csv --pack fruit --by region",
        "classify fruit photos/0.bmp photos/1.bmp --top 2 --model model",
        "classify fruit photos/3.bmp --multi --model model",
        "explain fruit photos/2.bmp --model model",
        "search fruit lime photos.csv --top 3 --by region --model model",
        "compare fruit photos.csv --model model",
        "embed photos.csv --model model",  # After the others, so that all is cached in any order of cases.
    ],
    "worth": ["worth fruit photos.csv --by region --model model"],
    "tune": ["tune fruit photos.csv --by region --as retuned --model model"],
    "suggest": ["suggest fruit photos.csv --by region --cells 1 --provider local:fourth --model model"],
    "generate": ["generate fruit --class pear --provider local:fourth"],
    "expand": ["expand fruit plum --for Japanese --provider local:fourth"],
    "lint": ["lint fruit --model model"],
    "installation": ["doctor", "cache"],
    "demo": ["demo --folder out/emoji --model model"],
}


def run(line):
    """The exit code and the JSON of `workbench LINE --json`, in this process."""
    from workbench.cli.app import main

    words = shlex.split(line)
    if "--model" in words and words[0] not in ("export", "lint"):
        words += ["--device", "cpu"]  # A GPU embeds in another precision.
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["workbench", *words, "--json"]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    assert out.getvalue(), f"{line}: {err.getvalue()}"
    return {"exit": code, "json": json.loads(out.getvalue())}


def run_case(name, reply):
    """Each command's result, from a folder that `world.build` filled. `reply` is a stored reply's hash."""
    shutil.copyfile(FIXTURES / "store.sqlite", os.environ["WORKBENCH_STORE"])
    shutil.copyfile(FIXTURES / "pack.json", "pack.json")
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    start = _now()
    results = {line: run(line.replace("{reply}", reply)) for line in CASES[name]}
    text = json.dumps(results).replace(os.environ["WORKBENCH_STORE"], "STORE").replace(f"{Path.cwd()}/", "")
    # Times that the store holds stay, and those of this run go.
    text = re.sub(r"[\d-]{10}T[\d:]{8}Z", lambda time: "NOW" if start <= time[0] <= _now() else time[0], text)
    return json.loads(text)


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
