"""Image vectors as a NumPy file."""

import io
from pathlib import Path

import numpy as np

from audits.arrays import Float32Array
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.outputs import Output

# NumPy ignores what follows the array. Vectors from elsewhere lack it, so they are not replaced unasked.
_MARK = b"descriptor-workbench vectors"


def vectors_output(path: Path) -> Output:
    if path.suffix.lower() != ".npy":
        raise WorkbenchError(f"{path}: vectors are saved as a .npy file")
    return Output(path, "file of vectors", lambda old: old.endswith(_MARK))


def npy_bytes(vectors: Float32Array) -> bytes:
    output = io.BytesIO()
    np.save(output, vectors)
    output.write(_MARK)
    return output.getvalue()
