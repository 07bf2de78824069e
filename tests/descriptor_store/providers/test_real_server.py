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


def test_generate_and_expand(cli, store, provider):
    options = ["--provider", provider, "--concurrency", "1", "--max-tokens", "400", "--accept", "--json"]
    generated = json.loads(cli("generate", "p", "--class", "hen", "--class", "wedding", *options).out)
    assert generated["providers"][0]["output_tokens"] > 0
    assert len(texts(store, "hen")) >= 2

    cli("expand", "p", "wedding", "--for", "Japanese", *options)
    assert texts(store, "wedding", "Japanese wedding")
