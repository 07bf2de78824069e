"""How a result shows in a notebook. A floor above, where the charts are, registers each kind's `View`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from descriptor_store.common.text import printable

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")
_LONGEST_SUMMARY = 300
_MOST_ROWS = 30


@dataclass(frozen=True)
class View(Generic[T]):
    """A result as a line, as rows of a table, and as HTML. Without `html`, the table is shown.

    `columns` names the table's columns, so that one without rows has them too.
    """

    summary: Callable[[T], str]
    records: Callable[[T], Iterable[Mapping[str, object]]]
    html: Callable[[T], str] | None = None
    columns: Iterable[str] | None = None


_VIEWS: dict[type, View[Any]] = {}


def register(kind: type[T], view: View[T]) -> None:
    _VIEWS[kind] = view


class Result:
    """What the Python API returns: it has a frame, a short `repr`, and a chart for Jupyter."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        # `dataclass` and `list` would put their own first, unless the class itself has one.
        cls.__repr__ = Result.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        if type(self) not in _VIEWS:
            return object.__repr__(self)
        summary = printable(self._view.summary(self))
        cut = "…" if len(summary) > _LONGEST_SUMMARY else ""
        return f"<{type(self).__name__}: {summary[:_LONGEST_SUMMARY]}{cut}>"

    def to_frame(self) -> "DataFrame":
        """The result's rows as a pandas DataFrame."""
        import pandas as pd

        columns = self._view.columns
        return pd.DataFrame([*self._view.records(self)], columns=columns and list(columns))

    def _repr_html_(self) -> str:
        if self._view.html:
            return self._view.html(self)
        from html import escape

        # Jupyter would read text between dollar signs as mathematics.
        table = self.to_frame().to_html(max_rows=_MOST_ROWS, na_rep="", show_dimensions="truncate")
        summary = escape(printable(self._view.summary(self)))
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{summary}</p>{table}</div>'

    @property
    def _view(self) -> View[Any]:
        if type(self) not in _VIEWS:
            raise TypeError(f"nothing shows a {type(self).__name__} yet; import workbench.api first")
        return _VIEWS[type(self)]
