"""An audit as Markdown, short enough for a comment on a pull request."""

import re
from collections.abc import Iterable

from audits.compare.findings import Audit
from audits.reports.audit import charts, sentences
from audits.statistics.rows import Row
from descriptor_store.common.text import printable
from descriptor_store.diff import diff_packs


def render(audit: Audit) -> str:
    lines = [f"## Descriptor audit: {audit.verdict}", "", f"**{_text(audit.headline)}**"]
    lines += _bullets(sentences.beside_the_verdict(audit))
    edit = diff_packs(*audit.images.packs).summary()
    lines += ["", _text(f"{sentences.heading(audit)} ({edit}) on {sentences.setting(audit)}.")]
    for section in charts.sections(audit):
        lines += ["", f"| {_text(section.title)} | images | before | after | change | interval |"]
        lines += ["|:--|--:|--:|--:|--:|:--|", *map(_row, section.rows)]
        lines += _bullets([*filter(None, [section.rest]), *section.lines])
    lines += ["", sentences.LEGEND]
    for title, texts in sentences.remarks(audit, most_skipped=10):
        lines += ["", f"### {title}", *_bullets(texts)]
    if step := audit.next_step:  # An indented block, which nothing in a name can end.
        lines += ["", "### Next", "", _text(step.purpose), "", f"    {step.portable_line}"]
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


def _bullets(lines: Iterable[str]) -> list[str]:
    bullets = [f"- {_text(line)}" for line in lines]
    return ["", *bullets] if bullets else []


def _text(text: str) -> str:
    """No markup, link, mention or table border comes from data. A word joiner stops GitHub's own links."""
    escaped = re.sub(r"[\\`*_\[\]|~$#]|^[-+]", r"\\\g<0>", printable(text))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"@|:(?=[/\w])|\bwww(?=\.)|\\#", r"\g<0>&#8288;", escaped)
