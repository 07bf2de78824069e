"""The data set that a pack is measured on, as the store remembers it."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from audits.options import DataOptions
from descriptor_store.common.local_paths import expanded
from descriptor_store.formats.class_lists import IMAGENET


@dataclass(frozen=True)
class Attachment:
    data: str = ""
    by: tuple[str, ...] = ()
    cluster: str | None = None
    reading: DataOptions = field(default_factory=DataOptions)

    def over(self, remembered: "Attachment") -> "Attachment":
        """What the command line gave, with what it left out taken from last time if the data is the same."""
        if self.data and self.anchored().data != remembered.data:
            return self
        reading = replace(remembered.reading, **{k: v for k, v in vars(self.reading).items() if v})
        return Attachment(
            remembered.data, self.by or remembered.by, self.cluster or remembered.cluster, reading
        )

    def anchored(self) -> "Attachment":
        """The same data, by paths that mean the same from any folder."""
        names, vectors = self.reading.label_names, self.reading.vector_file
        reading = replace(
            self.reading,
            image_root=_absolute(self.reading.image_root),
            join=_absolute(self.reading.join),
            vectors=_absolute(vectors) or self.reading.vectors,
            label_names=names if not names or "," in names or names == IMAGENET else _absolute(names),
        )
        return replace(self, data=_absolute(self.data) or "", reading=reading)

    def to_setting(self) -> dict[str, Any]:
        return asdict(self.anchored())

    @classmethod
    def from_setting(cls, setting: dict[str, Any] | None) -> "Attachment":
        if not setting:
            return cls()
        reading: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in setting["reading"].items()
        }
        return cls(setting["data"], tuple(setting["by"]), setting["cluster"], DataOptions(**reading))


def _absolute(path: str | Path | None) -> str | None:
    return str(user_path(str(path)).absolute()) if path else None


def user_path(text: str) -> Path:
    """A path as typed, or as a terminal quotes one that is dropped on it."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return expanded(text)
