"""An audit as Markdown, short enough for a comment on a pull request."""

import re
from collections.abc import Iterable, Iterator

from audits.compare.findings import Audit
from audits.reports.audit import sentences
from audits.statistics.rows import Row
from descriptor_store.common.text import printable
from descriptor_store.diff import diff_packs


def render(audit: Audit) -> str:
    lines = [f"## Descriptor audit: {audit.verdict}", "", f"**{sentences.HEADLINES[audit.verdict]}**"]
    lines += _bullets(audit.reasons)
    edit = diff_packs(*audit.images.packs).summary()
    lines += ["", _text(f"{sentences.heading(audit)} ({edit}) on {sentences.setting(audit)}.")]
    for section in sentences.sections(audit):
        lines += ["", f"| {_text(section.title)} | images | before | after | change | interval |"]
        lines += ["|:--|--:|--:|--:|--:|:--|", *map(_row, section.rows)]
        lines += _bullets([*filter(None, [section.rest]), *section.lines])
    lines += ["", sentences.LEGEND]
    for title, own in sentences.remarks(audit, most_skipped=10):
        lines += ["", f"### {title}", *_bullets(own)]
    hashes = (f"{kind} `{getattr(audit, kind).hash[:12]}`" for kind in ("before", "after", "data", "model"))
    return "\n".join([*lines, "", f"Hashes: {', '.join(hashes)}.", ""])


def _row(row: Row) -> str:
    cells = [
        _text(row.title),
        f"{row.n:,}",
        sentences.percent(row.accuracy_before, 1),
        sentences.percent(row.accuracy_after, 1),
        f"{sentences.MARKS[row.finding]} {sentences.points(row.change, 1)}".strip(),
        sentences.span(row.change_interval, 1),
    ]
    return f"| {' | '.join(cells)} |"


def _bullets(lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines):
        yield from [""] * (number == 0) + [f"- {_text(line)}"]


def _text(text: str) -> str:
    """No markup, link, mention or table border comes from data. A word joiner stops GitHub's own links."""
    escaped = re.sub(r"[\\`*_\[\]|~$#]|^[-+]", r"\\\g<0>", printable(text))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"@|:(?=[/\w])|\bwww(?=\.)|\\#", r"\g<0>&#8288;", escaped)
