"""Asking real LLMs, which ignore schemas as many local servers do."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from PIL import Image, ImageDraw

from audits.images.thumbnails import bare_jpeg
from audits.improve.loop.asking import images_request
from descriptor_store.history import replies
from descriptor_store.pack import Pack, PackClass
from descriptor_store.providers import ProviderOptions, SentImage, ask_all, parse_provider
from tests.descriptor_store.authoring.conftest import texts

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def provider(tmp_path, request):
    model = getattr(request, "param", MODEL)
    folder = snapshot_download(model, allow_patterns=["*.json", "*.txt", "model.safetensors"])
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


@pytest.mark.real
def test_a_whole_list_is_read_and_a_cut_one_is_not(cli, store, provider):
    options = ["--provider", provider, "--accept", "--json"]
    generated = json.loads(cli("generate", "p", "--class", "hen", "--max-tokens", "400", *options).out)
    assert generated["providers"][0]["output_tokens"] > 0
    # Text that lint holds back, such as whole sentences, is read too.
    assert generated["new"] == len(texts(store, "hen")) + len(generated["held"]) >= 2

    cut = json.loads(
        cli("expand", "p", "hen", "--for", "Japanese", "--max-tokens", "16", *options, code=1).out
    )
    assert (cut["new"], cut["providers"][0]["output_tokens"]) == (0, 16)
    assert "cut off" in cut["failures"][0]["message"]


@pytest.mark.real
@pytest.mark.parametrize("provider", ["HuggingFaceTB/SmolVLM-256M-Instruct"], indirect=True)
def test_a_vision_model_sees_the_image_that_is_sent(store, provider):
    picture = Image.new("RGB", (600, 150), "white")
    ImageDraw.Draw(picture).ellipse((230, 5, 370, 145), "red")
    image = SentImage(bare_jpeg(picture, 384), "0" * 64)
    request = images_request("shape", Pack(), PackClass("shape"), [image])
    run = ask_all(store, [parse_provider(provider, ProviderOptions(max_tokens=80))], [request])
    # So tiny a model may not write a list. The reply is kept anyway. The prompt names no colour or form.
    [digest] = [answer.origin.reply for answer in run.answers] + [failure.reply for failure in run.failures]
    reply = replies.find(store, digest)
    assert re.search(r"\b(red|circle)\b", reply.text.lower()) and image.source in reply.prompt
