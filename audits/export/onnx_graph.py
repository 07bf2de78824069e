"""The scoring rule behind a model's image tower, as an ONNX graph. Importing this needs the extra."""

import logging
import warnings
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor

from audits.models.backend import ExportableModel
from audits.scoring.prototypes import Prototypes
from descriptor_store.common.errors import WorkbenchError

_OPSET = 18
_MOST_WEIGHT_BYTES = 2**31 - 2**24  # Protobuf's limit, less room for the graph.


class _Classifier(torch.nn.Module):
    def __init__(self, images: torch.nn.Module, prototypes: Prototypes) -> None:
        super().__init__()
        self.images = images
        self.prototypes = torch.nn.Buffer(torch.tensor(prototypes.vectors).float())
        self.offsets = torch.nn.Buffer(torch.tensor(prototypes.offsets))
        # Each class's rows, with its last one repeated up to the most that any class has.
        counts = np.bincount(prototypes.classes)[:, None]
        rows = prototypes.class_starts[:, None] + np.minimum(np.arange(counts.max()), counts - 1)
        self.class_rows = torch.nn.Buffer(torch.tensor(rows))

    def forward(self, pixels: Tensor) -> Tensor:
        variants = F.normalize(self.images(pixels), dim=-1) @ self.prototypes.T + self.offsets
        return variants[:, self.class_rows].amax(dim=-1)


def traced(model: ExportableModel, prototypes: Prototypes) -> Any:
    """A `ModelProto` from `pixels` to `scores`, for any number of images."""
    classifier = _Classifier(model.image_module(), prototypes).eval()
    if (size := sum(tensor.nbytes for tensor in classifier.state_dict().values())) > _MOST_WEIGHT_BYTES:
        raise WorkbenchError(
            f"the model {model.name} needs {size / 1e9:.1f} GB, and one ONNX file holds 2.1 GB; "
            "export it as safetensors"
        )
    # With one example image, the tracer would take the batch size for a constant.
    example = torch.zeros((2, model.preprocessing.height, model.preprocessing.width, 3), dtype=torch.uint8)
    for talker in ("torch.onnx", "onnxscript"):
        logging.getLogger(talker).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about torch's own internals.
            program = torch.onnx.export(
                classifier,
                (example,),
                input_names=["pixels"],
                output_names=["scores"],
                dynamic_shapes=[{0: "images"}],
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise WorkbenchError(f"torch cannot write the model {model.name} as ONNX: {cause}") from error
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # Stack traces hold this machine's paths.
    return program.model_proto
