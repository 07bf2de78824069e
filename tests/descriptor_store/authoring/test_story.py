"""From class names to a pack that predicts the same in another store, on real photos with the real model."""

import json
import re

from descriptor_store.formats import read_pack
from tests.descriptor_store.authoring.conftest import say

CLOTHING = "traditional clothing"
BOTH = ("--provider", "openai:o", "--provider", "anthropic:a")


def test_from_class_names_to_the_same_predictions_elsewhere(cli, server, shared_data, tmp_path):
    attire = shared_data / "attire"
    inclusive = read_pack(attire / "inclusive.csv")
    known = {v.name or c.name: [d.text for d in v.descriptors] for c in inclusive.classes for v in c.variants}
    cultures = [name.removesuffix(f" {CLOTHING}") for name in known if name.endswith(f" {CLOTHING}")]

    def script(call):
        name = re.search("distinguishing a (.+) in a photo", call.prompt)[1]
        noise = ["a loud noise"] if call.kind == "anthropic" and name == CLOTHING else []
        return say(*known[name] or [f"a scene of {name}"], *noise)

    server.script = script
    (tmp_path / "names.txt").write_text("\n".join(inclusive.class_names))
    cli("generate", "attire", "--classes", tmp_path / "names.txt", *BOTH)
    cli("review", "attire", "--agreed", "2", "--accept")
    [left] = json.loads(cli("review", "attire", "--json").out)
    assert left["descriptors"][0]["lint"][0]["rule"] == "non-visual"
    cli("review", "attire", left["id"], "--reject")
    cli("edit", "attire", CLOTHING, known[CLOTHING][0], "a pleated tartan kilt")
    cli("expand", "attire", CLOTHING, "--for", ",".join(cultures), *BOTH, "--accept")

    comparison = ("audit", attire / "manifest.csv", "--by", "culture", "--json")
    audit = json.loads(cli(*comparison, "--before", "attire@1", "--after", "attire").out)
    assert abs(audit["overall"]["correct_before"] - 853) <= 3  # The bare class names.
    assert audit["overall"]["correct_after"] > audit["overall"]["correct_before"] + 100

    exported, elsewhere = tmp_path / "attire.json", ("--store", tmp_path / "empty.sqlite")
    cli("export", "attire", "--format", "pack", "-o", exported)
    assert "openai:o" in exported.read_text()
    assert "127.0.0.1" not in exported.read_text()
    cli("import", exported, "--as", "copy", *elsewhere)
    images = sorted((attire / "images").iterdir())
    original = json.loads(cli("classify", "attire", *images, "--json").out)
    assert json.loads(cli("classify", "copy", *images, "--json", *elsewhere).out) == original
    assert len(original) == audit["overall"]["n"]
