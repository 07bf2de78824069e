"""The `onnx` format: one model from pixels to class scores."""

import json
from dataclasses import asdict
from importlib.util import find_spec

from audits.engine import Engine
from audits.models.backend import ExportableModel
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Pack

_PRODUCER = "descriptor-workbench"


def is_ours(old: bytes) -> bool:
    return _PRODUCER.encode() in old[:32] and b"pack_hash" in old


def render(pack: Pack, engine: Engine, metadata: dict[str, str]) -> bytes:
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise WorkbenchError("the onnx format needs an extra: pip install 'descriptor-workbench[onnx]'")
    model = engine.model
    if not isinstance(model, ExportableModel):
        raise WorkbenchError(f"the model {model.name} has no `image_module`, which the onnx format needs")
    from audits.export.onnx_graph import traced

    prototypes = engine.prototypes(pack)
    engine.progress("Tracing the model", 0, 1)
    proto = traced(model, prototypes)
    engine.progress("Tracing the model", 1, 1)
    proto.producer_name, proto.producer_version = _PRODUCER, ""
    facts = {
        "preprocessing": json.dumps(asdict(model.preprocessing)),
        "logit_scale": json.dumps(model.logit_scale),
    }
    for key, value in sorted((metadata | facts).items()):
        proto.metadata_props.add(key=key, value=value)
    return bytes(proto.SerializeToString())
