"""The files that an audit can be saved as."""

import re
from dataclasses import dataclass
from pathlib import Path

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.outputs import Output

_BY_SUFFIX = {".html": "html", ".htm": "html", ".md": "markdown", ".csv": "csv"}
# How each format starts and ends. A file with someone's notes after its end is no longer just a report.
_SHAPES = {
    "html": rb"\s*<!doctype html>.*Made by descriptor-workbench [^\n]*\s*</body>\s*</html>\s*",
    "markdown": rb"## Descriptor audit: .*\nHashes: [^\n]*\s*",
    "csv": rb"\xef\xbb\xbfpath,label,([^\n]*,)?before,after,variant_after,outcome,status,reason\r\n.*",
}


@dataclass(frozen=True)
class ReportFile:
    """A report to save: `html`, `markdown` or `csv`. The two flags are for the page's examples."""

    path: Path
    format: str
    thumbnails: bool = False
    open_holdout: bool = False

    @classmethod
    def named(
        cls, path: str | Path, format: str | None = None, thumbnails: bool = False, open_holdout: bool = False
    ) -> "ReportFile":
        """The format defaults to the one that the suffix names."""
        by_suffix = _BY_SUFFIX.get(Path(path).suffix.lower())
        if format and by_suffix not in (None, format):
            raise WorkbenchError(
                f"{path} is named as {by_suffix}, but would hold {format}; choose another name"
            )
        format = format or by_suffix
        if format not in _SHAPES:
            raise WorkbenchError(
                f"{path}: a report is html, markdown or csv; end its name in .html, .md or .csv"
            )
        return cls(expanded(path), format, thumbnails, open_holdout)

    @property
    def shows_holdout(self) -> bool:
        return self.format == "csv" or (self.format == "html" and self.open_holdout)

    @property
    def output(self) -> Output:
        shape = re.compile(_SHAPES[self.format], re.DOTALL)
        return Output(self.path, f"{self.format} report", lambda old: bool(shape.fullmatch(old)))
