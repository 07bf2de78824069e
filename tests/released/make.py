"""Makes the fixtures with a checkout of the release (b7b0741): python -m tests.released.make CHECKOUT

Run it after adding a case. A store that is already there stays as it is.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

from tests.llm_server import LLMServer
from tests.released import world
from tests.released.cases import CASES, FIXTURES, run, run_case

HISTORY = """\
import fruit.csv --as fruit
fork fruit seen
add fruit lime 'a wedge in a glass' 'zest — «râpé»' --variant 'cut lime' -m 'Limes get cut'
edit fruit apple 'red skin' --weight 2
edit fruit lime --variant 'cut lime' --offset -0.01
tag fruit shipped
add fruit quince 'yellow fuzz'
undo fruit@5
rename fruit plum prune
rename fruit prune plum
set fruit --template 'a photo of a {name}, {clause}' --normalize
generate fruit --class apple --provider local:first --provider local:second --concurrency 1
review fruit --agreed 2 --accept
review fruit 2 --reject
expand fruit lime --provider local:first
edit fruit apple 'pale flesh' 'white flesh'
audit photos.csv --after fruit@1 --model model
audit photos.csv --before fruit@1 --after fruit --by region --model model
fork fruit farms
worth farms photos.csv --cluster farm --salt x --model model
add farms lime 'a bumpy rind'
tune fruit photos.csv --by region --as tuned --model model
suggest seen photos.csv --by region --cells 1 --provider local:third --model model
export tuned -o pack.json --format pack"""


def make_store():
    from descriptor_store.history import Store
    from workbench.tui.state.attachment import Attachment
    from workbench.tui.state.starting import APP_SETTINGS

    for line in HISTORY.splitlines():
        assert run(line)["exit"] == 0, line
    with Store() as store:  # The calls that the app makes.
        attachment = Attachment("/data/fruit/photos.csv", ("region",), "farm").to_setting()
        store.remember("fruit", opened=store.head("fruit").time, attachment=attachment, since="fruit@4")
        store.remember("fruit", providers="local:first", hint="fruit")
        store.remember(APP_SETTINGS, providers="local:first", light=True)
    FIXTURES.mkdir(exist_ok=True)
    for name in ("store.sqlite", "pack.json"):
        shutil.copyfile(name, FIXTURES / name)
    time.sleep(1)  # So that no stored time counts as that of a case's run.


def make_outputs():
    import typer

    from workbench.cli.app import app

    commands = typer.main.get_command(app).commands
    with contextlib.closing(sqlite3.connect(FIXTURES / "store.sqlite")) as db:
        (reply,) = db.execute("SELECT min(hash) FROM replies").fetchone()
    pinned = {
        "commands": [name for name in commands if any("--json" in p.opts for p in commands[name].params)],
        "reply": reply,
        "cases": {name: run_case(name, reply) for name in CASES},
    }
    (FIXTURES / "outputs.json").write_text(json.dumps(pinned, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    sys.path.insert(0, str(checkout))
    import workbench
    from descriptor_store import local_paths

    # A tuned version names its model's folder, and the fixtures must not hold this machine's.
    local_paths.anchored_model = lambda name: "local-dir:model"
    assert Path(workbench.__file__).is_relative_to(checkout)
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(folder := world.build(Path(scratch))),
        LLMServer(world.answer) as llm,
    ):
        os.environ.update(llm.environment, WORKBENCH_AUTHOR="ada", WORKBENCH_CACHE=f"{folder}/cache")
        os.environ["WORKBENCH_STORE"] = f"{folder}/store.sqlite"
        if not (FIXTURES / "store.sqlite").exists():
            make_store()
        make_outputs()
