"""One way to divide images into groups."""

from dataclasses import dataclass

from audits.arrays import Indices

CROSS = " × "
NO_GROUP = "(no group)"


@dataclass(frozen=True)
class Grouping:
    """One way to divide the images. `codes` index `names`, whose last entry, None, is for blank cells."""

    columns: tuple[str, ...]
    names: list[str | None]
    codes: Indices
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return CROSS.join(self.columns)

    @property
    def blank(self) -> int:
        return len(self.names) - 1

    def take(self, rows: Indices) -> "Grouping":
        return Grouping(self.columns, self.names, self.codes[rows], self.notes)
