"""Options that front ends fill in. They stand apart so that the command line starts without NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import expanded

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from audits.models.backend import ModelChoice

PAPER_MODELS = ("ViT-B-32", "ViT-B-16", "ViT-L-14")


@dataclass(frozen=True)
class ModelOptions:
    """Which model runs, and how. None leaves the choice to the pack and the machine."""

    model: "ModelChoice" = None
    device: str | None = None
    precision: str | None = None
    decoder: str | None = None


@dataclass(frozen=True)
class DataOptions:
    """How to read a data set. Each field takes what its command-line option takes (see docs/data.md)."""

    label: str | None = None
    label_names: str | None = None
    path_column: str | None = None
    image_root: str | Path | None = None
    join: str | Path | None = None
    map: Sequence[str] = ()
    where: Sequence[str] = ()
    bins: Sequence[str] = ()
    encoding: str | None = None
    decimal: str | None = None
    # In Python, also an array.
    vectors: "str | Path | ArrayLike | None" = None

    def __post_init__(self) -> None:
        for name in ("map", "where", "bins"):
            if isinstance(rule := getattr(self, name), str):  # Or each letter would be a rule.
                object.__setattr__(self, name, [rule])
        if not isinstance(self.label_names, str | Path | None):
            raise WorkbenchError("label_names is text such as 'cat,dog', or the path of a class list")

    @property
    def vector_file(self) -> Path | None:
        given = self.vectors
        is_file = isinstance(given, Path) or (isinstance(given, str) and given.lower().endswith(".npy"))
        return expanded(str(given)) if is_file else None

    @property
    def vector_column(self) -> str | None:
        return self.vectors if isinstance(self.vectors, str) and not self.vector_file else None
