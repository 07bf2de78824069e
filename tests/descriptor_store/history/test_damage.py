"""Damaged copies of the released store give the right packs, or one error that names the store."""

import contextlib
import hashlib
import io
import json
import random
import shutil
import sqlite3
import zlib
from functools import cache

import pytest
import typer

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history import Store, database
from tests.released.cases import FIXTURES
from workbench.cli.app import app

SOUND = FIXTURES / "store.sqlite"
REPLY = json.loads((FIXTURES / "outputs.json").read_text())["reply"]
PAGE = 4096
COMMANDS = [
    *(f"show {ref} --json" for ref in ("fruit", "fruit@shipped", "fruit@2", "tuned", "farms")),
    "list",
    "log fruit",
    "blame fruit",
    "review fruit --list",
    f"reply {REPLY}",
    "review seen --all --accept",
    "fork fruit copy",
    "add fruit lime zest",
    "undo fruit@3",
    "tag fruit newest",
    "show seen --json",
]
TABLES = [
    "objects",
    "versions",
    "tags",
    "audits",
    "settings",
    "guidance",
    "replies",
    "offers",
    "proposal_dev_records",
]


@cache
def command_line():
    return typer.main.get_command(app)


def outcomes(path):
    """What each command printed, or its WorkbenchError. Any other exception fails the test."""
    results = {}
    for line in COMMANDS:
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
            try:
                command_line()([*line.split(), "--store", str(path)], standalone_mode=False)
                results[line] = out.getvalue()
            except WorkbenchError as error:
                results[line] = error
    try:
        with Store(path) as store:
            results["settings"] = store.settings("fruit")
    except WorkbenchError as error:
        results["settings"] = error
    return results


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_AUTHOR", "ada")
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.1)  # A lock left behind fails the test at once.
    return shutil.copyfile(SOUND, tmp_path / "damaged.sqlite")


@pytest.fixture
def refusals(path, tmp_path):
    """Runs the commands on `path`, checks how each ended, and counts those that refused."""
    expected = outcomes(shutil.copyfile(SOUND, tmp_path / "sound.sqlite"))
    assert not [result for result in expected.values() if isinstance(result, WorkbenchError)]

    def check():
        found = outcomes(path)
        errors = [str(result) for result in found.values() if isinstance(result, WorkbenchError)]
        for message in errors:
            assert str(path) in message, message
            assert any(way in message for way in ("a copy", "check --store", "upgrade", "that asked")), (
                message
            )
        for line in COMMANDS[:5]:
            assert isinstance(found[line], WorkbenchError) or found[line] == expected[line], line
        return len(errors)

    return check


def run_sql(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def under_its_hash(body):
    """Statements that make `body` a version's root, with a hash that matches."""
    digest = hashlib.sha256(body).hexdigest()
    return f"""INSERT INTO objects VALUES (x'{digest}', x'{zlib.compress(body).hex()}');
        UPDATE versions SET hash = '{digest}' WHERE number = 11"""


STATEMENTS = [
    *(f"DROP TABLE {table}" for table in TABLES),
    *(f"DELETE FROM {table}" for table in ("objects", "replies", "proposal_dev_records")),
    "DELETE FROM versions WHERE number = 2 AND pack = 'fruit'",
    "UPDATE versions SET pack = 'fruiu' WHERE number = 11",
    "UPDATE versions SET number = 'x' WHERE number = 11",
    "UPDATE versions SET hash = 'not hex'",
    "UPDATE versions SET time = 'noon'",
    "UPDATE versions SET message = x'00'",
    "UPDATE versions SET author = CAST(x'ff' AS TEXT)",
    "UPDATE versions SET hash = (SELECT record FROM guidance)",
    "UPDATE guidance SET record = (SELECT hash FROM versions)",
    "UPDATE tags SET number = 99",
    "UPDATE tags SET name = x'00'",
    "UPDATE audits SET summary = '{'",
    "UPDATE audits SET summary = '{}'",
    "UPDATE settings SET value = '{'",
    "UPDATE offers SET effect = '[]'",
    "UPDATE offers SET version = 99",
    "UPDATE offers SET whole_variant = 'yes'",
    "UPDATE replies SET text = text || ' '",
    "UPDATE proposal_dev_records SET document = replace(document, 'A', 'B')",
    "UPDATE objects SET body = 7",
    "UPDATE objects SET body = (SELECT body FROM objects WHERE rowid = 1) WHERE rowid = 2",
    f"UPDATE objects SET body = x'{zlib.compress(b'[]').hex()}'",
    under_its_hash(b'{"runs":7}'),
    under_its_hash(b"no JSON"),
    "ALTER TABLE tags RENAME COLUMN name TO nome",
    "PRAGMA user_version = 0",
]


def test_damaged_tables_and_cells_are_noticed(path, refusals):
    for statement in STATEMENTS:
        shutil.copyfile(SOUND, path)
        run_sql(path, statement)
        assert refusals(), statement


def test_damaged_bytes(path, refusals):
    sound, generator = SOUND.read_bytes(), random.Random(0)
    used = [position for position, byte in enumerate(sound) if byte]
    refused = 0
    for _ in range(8):
        flipped = bytearray(sound)
        for position in generator.sample(used, 5):
            flipped[position] ^= 1 << generator.randrange(8)
        page = generator.randrange(0, len(sound), PAGE)
        zeroed = sound[:page] + bytes(PAGE) + sound[page + PAGE :]
        for content in (flipped, zeroed, sound[: generator.choice(used)]):
            path.write_bytes(content)
            refused += refusals() > 0
    assert refused >= 16


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda db: {}["key"], KeyError),
        (lambda db: json.loads("{"), json.JSONDecodeError),
        (lambda db: b"\xff".decode(), UnicodeDecodeError),
        (lambda db: "é".encode("ascii"), UnicodeEncodeError),
        (lambda db: db.execute("SELECT typo FROM tags"), sqlite3.OperationalError),
        (lambda db: db.execute("INSERT INTO tags VALUES ('fruit', 'a', 99)"), sqlite3.IntegrityError),
    ],
)
def test_the_callers_faults_are_not_blamed_on_the_store(path, fault, error):
    with Store(path) as store, pytest.raises(error), store.transaction() as db:
        fault(db)
