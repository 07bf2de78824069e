"""What the workbench needs of a model, and finding one by its name."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from audits.arrays import Float32Array, UInt8Array
from audits.models.devices import Runtime
from audits.models.open_clip import OpenClipModel
from audits.models.preprocessing import Preprocessing
from descriptor_store.common.errors import WorkbenchError

if TYPE_CHECKING:
    from torch import Tensor, nn

DEFAULT_MODEL = "ViT-B-32-quickgelu/openai"


@runtime_checkable
class Model(Protocol):
    """An image and text model. Its facts are known without loading it, and threads may share it."""

    name: str
    hash: str  # Covers all that decides an embedding: the cache is keyed by it.
    width: int  # Of an embedding.
    context: int  # The most tokens that it reads.
    preprocessing: Preprocessing
    logit_scale: float  # Turns its cosines into logits.

    def tokenize(self, prompt: str) -> list[int]:
        """All of a prompt's tokens, never cut, with the start and end marks."""

    def encode_images(self, pixels: "UInt8Array | Tensor", runtime: Runtime) -> Float32Array:
        """Unit vectors of (images, height, width, 3) bytes, which on CUDA may come as a tensor."""

    def encode_text(
        self, prompts: Sequence[str], tokens: Sequence[Sequence[int]], runtime: Runtime
    ) -> Float32Array:
        """Unit vectors of prompts, each given with its tokens."""


@runtime_checkable
class ExportableModel(Model, Protocol):
    """A model that can be written as ONNX."""

    def image_module(self) -> "nn.Module":
        """A traceable module on the CPU, from (images, height, width, 3) bytes to float32 embeddings."""


# A model, its name or its folder. None is the default model.
ModelChoice = Model | str | Path | None


def find_model(choice: ModelChoice = None) -> Model:
    """The model that is given, or one by open_clip's name (`ARCH`, `ARCH/TAG`, `hf-hub:REPO`) or folder."""
    if choice is None or isinstance(choice, str | Path):
        return OpenClipModel(str(choice or DEFAULT_MODEL))
    if not isinstance(choice, Model):
        raise WorkbenchError(f"the model {choice!r} is neither a name nor all that a `Model` must be")
    return choice
