"""Findings for people to read: in a terminal, a browser, a pull request or a spreadsheet."""

from pathlib import Path
from typing import TYPE_CHECKING

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import write_bytes

if TYPE_CHECKING:
    from audits.compare.findings import Audit

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".csv": "csv"}


def report_format(path: str | Path) -> str:
    if found := _FORMATS.get(Path(path).suffix.lower()):
        return found
    raise WorkbenchError(f"{path}: a report's name must end in .html, .md or .csv")


def save_report(
    audit: "Audit",
    path: str | Path,
    thumbnails: bool = False,
    *,
    format_name: str | None = None,
    open_holdout: bool = False,
) -> None:
    """Write a page, Markdown or a row for each image. The page's examples are dev images unless told."""
    from audits.reports.audit import markdown, page, per_image

    path = Path(path).expanduser()
    format_name = format_name or report_format(path)
    audit.images.collection.data.check_spared(path)
    if format_name == "csv":
        write_bytes(path, per_image.render(audit))
    else:
        text = (
            page.render(audit, thumbnails, open_holdout) if format_name == "html" else markdown.render(audit)
        )
        write_bytes(path, text.encode())
