"""Everything that asks open_clip about a model: its name, files and settings, and loading it whole."""

import hashlib
import json
import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import open_clip
import torch
from open_clip.pretrained import download_pretrained_from_hf
from safetensors.torch import load_file

from audits.cache import file_state
from audits.models.checkpoint import HUB_PREFIX, Checkpoint, open_clip_file
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import LOCAL_MODEL
from descriptor_store.common.text import did_you_mean, listing
from descriptor_store.pack_json import content_hash

_CONFIG_FILE = "open_clip_config.json"
# The names that open_clip prefers in a folder, in its order.
_WEIGHTS_FILES = (
    "open_clip_model.safetensors",
    *(f"open_clip_pytorch_model.{suffix}" for suffix in ("safetensors", "bin", "pth")),
    *("model.safetensors", "pytorch_model.bin", "pytorch_model.pth", "model.pth"),
)
_PREPROCESS_KEYS = ("mean", "std", "interpolation", "resize_mode", "fill_color")


def inspect_checkpoint(name: str) -> Checkpoint:
    """Fetch a model's files if need be, and describe them."""
    with explained(name):
        architecture, tag = (name, None) if name.startswith((LOCAL_MODEL, HUB_PREFIX)) else _known_name(name)
        weights, preprocess, sources = _files(architecture, tag)
        watched = {str(path): file_state(path) for path in [weights, open_clip_file("version.py"), *sources]}
        config = open_clip.get_model_config(architecture) | _activation(architecture, tag)
        if "vision_cfg" not in config:
            raise WorkbenchError(f"the model {name} does not read images")
        with torch.device("meta"):
            skeleton = open_clip.create_model(
                architecture, load_weights=False, device="meta", pretrained_text=False
            )
        preprocess = open_clip.get_model_preprocess_cfg(skeleton) | {
            key: preprocess[key] for key in _PREPROCESS_KEYS if preprocess.get(key) is not None
        }
        # A folder can hold its own tokenizer, whose files decide text embeddings too.
        tokenizer_files = [
            p for p in sources if re.search(r"token|vocab|merges|\.model$", p.name) and p.is_file()
        ]
        state = load_file(weights) if weights.suffix == ".safetensors" else {}  # Mapped, not read.
        mappable = _shapes(state) == _shapes(skeleton.state_dict())
        if not mappable:
            state = load_plain(architecture, config, str(weights)).state_dict()
        if architecture.startswith(LOCAL_MODEL):
            _check_activation(config, state, name)
        return Checkpoint(
            architecture=architecture,
            pretrained=tag,
            hash=content_hash([*map(_sha256, [weights, *tokenizer_files]), config, preprocess]),
            weights=str(weights),
            config=config,
            preprocess=preprocess,
            mappable=mappable,
            logit_scale=_logit_scale(state, name),
            watched=watched,
        )


def load_plain(architecture: str, config: dict[str, Any], weights: str) -> Any:
    """open_clip's own model, on the CPU, with exactly these weights."""
    with explained(architecture):
        plain = open_clip.create_model(
            architecture,
            load_weights=False,
            pretrained_text=False,
            force_quick_gelu=config.get("quick_gelu", False),
        )
        open_clip.load_checkpoint(plain, weights, strict=True)
    return plain.eval().requires_grad_(False)


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    with explained(checkpoint.name):
        return open_clip.get_tokenizer(checkpoint.architecture)


def _logit_scale(state: dict[str, torch.Tensor], name: str) -> float:
    scale = state["logit_scale"].double().exp().item()
    if not 0 < scale < math.inf:
        raise WorkbenchError(f"the weights of the model {name} are damaged: its logit scale is {scale}")
    return scale


def _known_name(name: str) -> tuple[str, str]:
    """Architecture and weights tag from `ViT-B-32/laion2b_e16`, `ViT-B-32:openai` or OpenAI's `ViT-B/32`."""
    architectures = {known.lower(): known for known in open_clip.list_models()}
    spelt = re.sub(r"(?i)^(ViT-\w)/(\d+)", r"\1-\2", name).replace("@336px", "-336")
    first, _, tag = spelt.replace(":", "/").partition("/")
    if first.lower() not in architectures:
        hint = did_you_mean(first, architectures.values())
        raise WorkbenchError(f"{name!r} is neither a folder nor a model that open_clip knows{hint}")
    architecture = architectures[first.lower()]
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    tag = tag.lower().replace("-", "_") or (tags[0] if len(tags) == 1 else "openai")
    if tag not in tags:
        choices = listing([f"{architecture}/{known}" for known in tags], 20) or "none"
        raise WorkbenchError(f"open_clip has no weights {tag!r} for {architecture}; it has {choices}")
    if _activation(architecture, tag) and f"{architecture}-quickgelu" in architectures.values():
        architecture += "-quickgelu"
    return architecture, tag


def _activation(architecture: str, tag: str | None) -> dict[str, bool]:
    """The setting for weights that were trained with QuickGELU. Without it, open_clip only warns."""
    quick = tag and open_clip.get_pretrained_cfg(architecture, tag).get("quick_gelu")
    return {"quick_gelu": True} if quick else {}


def _files(architecture: str, tag: str | None) -> tuple[Path, dict[str, Any], list[Path]]:
    """The weights, the preprocessing that goes with them, and the other files that matter."""
    if architecture.startswith(LOCAL_MODEL):
        folder = Path(architecture.removeprefix(LOCAL_MODEL))
        if not (folder / _CONFIG_FILE).is_file():
            raise WorkbenchError(f"{folder}: a model folder needs {_CONFIG_FILE} and a weights file")
        return _weights_in(folder), _preprocess_in(folder / _CONFIG_FILE), [folder, *sorted(folder.iterdir())]
    if tag:
        preprocess = open_clip.get_pretrained_cfg(architecture, tag)
        weights = Path(open_clip.download_pretrained(preprocess))
    else:
        repository = architecture.removeprefix(HUB_PREFIX)
        preprocess = _preprocess_in(Path(download_pretrained_from_hf(repository, _CONFIG_FILE)))
        weights = Path(download_pretrained_from_hf(repository))
    # In a Hugging Face cache, this folder changes when a newer revision arrives.
    return weights, preprocess, [weights.parent.parent] if weights.parent.parent.name == "snapshots" else []


def _weights_in(folder: Path) -> Path:
    for pattern in (*_WEIGHTS_FILES, "*.safetensors", "*.bin", "*.pth", "*.pt"):
        found = sorted(folder.glob(pattern))
        if len(found) > 1:
            raise WorkbenchError(
                f"{folder}: {listing([path.name for path in found])} may each be the weights; "
                "keep just one of them in the folder"
            )
        if found:
            return found[0]
    raise WorkbenchError(f"{folder}: a model folder needs a weights file (.safetensors, .bin, .pth or .pt)")


def _check_activation(config: dict[str, Any], state: dict[str, torch.Tensor], name: str) -> None:
    """Refuse OpenAI's weights under a config that leaves out QuickGELU, which open_clip would run with GELU.

    OpenAI released its matrices in float16 and its embeddings in float32, which shows in any later copy.
    """
    matrix, embedding = state.get("text_projection"), state.get("positional_embedding")
    if "quick_gelu" in config or matrix is None or embedding is None:
        return
    if torch.equal(matrix.half().float(), matrix) and not torch.equal(embedding.half().float(), embedding):
        raise WorkbenchError(
            f"the weights of the model {name} look like OpenAI's, which need QuickGELU: add "
            f'"quick_gelu": true under "model_cfg" in {_CONFIG_FILE}, or false if they were trained without'
        )


def _preprocess_in(config_file: Path) -> dict[str, Any]:
    return dict(json.loads(config_file.read_bytes()).get("preprocess_cfg", {}))


def _shapes(state: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {key: value.shape for key, value in state.items()}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn whatever open_clip raises into a message, and mute its warning that a skeleton has no weights."""
    logger = logging.getLogger("open_clip")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    except WorkbenchError:
        raise
    except Exception as error:
        detail = " ".join(str(error).split())
        shown = detail if len(detail) <= 400 else f"{detail[:400]}..."
        raise WorkbenchError(f"cannot load the model {name}: {shown}") from error
    finally:
        logger.setLevel(level)
