"""What names a version, and the rules for the names of packs and tags."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import printable

LATEST = "latest"
_LONGEST_NAME = 200


@dataclass(frozen=True, slots=True)
class Version:
    """A saved state of a pack. `hash` covers origins and dev records too. `time` is ISO 8601, in UTC."""

    pack: str
    number: int
    hash: str
    message: str
    author: str
    time: str
    tags: tuple[str, ...] = field(default=(), compare=False)

    @property
    def ref(self) -> str:
        return f"{self.pack}@{self.number}"


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def check_name(name: str, what: str) -> None:
    """Refuse a name that reads as a path, a version or an option."""
    is_plain = name == printable(name).strip() and not set(name) & set("@/\\:") and not name.startswith("-")
    if not is_plain or not 0 < len(name) <= _LONGEST_NAME:
        raise WorkbenchError(
            f"{name!r} cannot name a {what}: use 1 to {_LONGEST_NAME} printable characters "
            "without @ / \\ : and without a leading - or outer spaces"
        )


def check_tag(name: str) -> None:
    check_name(name, "tag")
    if name.isdecimal() or name == LATEST:
        raise WorkbenchError(f"{name!r} cannot name a tag: @{name} already means a version")
