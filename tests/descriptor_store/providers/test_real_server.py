"""Generating and expanding through a real LLM, which ignores schemas as many local servers do."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from tests.descriptor_store.authoring.conftest import texts

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def provider(tmp_path):
    folder = snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--device", "cpu"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    log = tmp_path / "server.log"
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        deadline = time.monotonic() + 180
        while f"running on http://127.0.0.1:{port}" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield f"local:{folder}@http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def test_a_whole_list_is_read_and_a_cut_one_is_not(cli, store, provider):
    options = ["--provider", provider, "--accept", "--json"]
    generated = json.loads(cli("generate", "p", "--class", "hen", "--max-tokens", "400", *options).out)
    assert generated["providers"][0]["output_tokens"] > 0
    assert len(texts(store, "hen")) >= 2

    cut = json.loads(
        cli("expand", "p", "hen", "--for", "Japanese", "--max-tokens", "16", *options, code=1).out
    )
    assert (cut["new"], cut["providers"][0]["output_tokens"]) == (0, 16)
    assert "cut off" in cut["failures"][0]["message"]
