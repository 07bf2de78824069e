"""An audit as one self-contained page: no script, no font and no request of any kind."""

from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from audits.arrays import Mask
from audits.compare.findings import Audit
from audits.engine import Engine
from audits.reports.audit import charts, sentences
from audits.reports.audit.examples import pick_examples
from audits.reports.audit.files import ReportFile
from audits.statistics.paired import BROKEN, FIXED
from descriptor_store.audit_summaries import audit_line
from descriptor_store.common.text import counted, printable
from descriptor_store.diff import diff_packs

_EXAMPLES = 8
_MOST_ROWS = 2000


def render(engine: Engine, audit: Audit, shown: Mask, file: ReportFile) -> str:
    """The page, with examples from the images that are `shown`."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters |= {"number": "{:,}".format, "at": lambda share: f"{100 * share:.2f}%"}
    galleries = [
        (
            title,
            total,
            int((shown & (audit.images.outcome == outcome)).sum()),
            pick_examples(engine, audit, shown, outcome, _EXAMPLES, file.thumbnails),
        )
        for title, outcome, total in (
            ("Broken", BROKEN, audit.overall.broken),
            ("Fixed", FIXED, audit.overall.fixed),
        )
    ]
    return environment.get_template("audit.html").render(
        audit=audit,
        words=sentences,
        charts=charts,
        counted=counted,
        sections=charts.sections(audit),
        every_class=charts.notable(charts.by_change(audit.classes), _MOST_ROWS),
        every_group=charts.notable(audit.groups, _MOST_ROWS),
        harmed=charts.by_change(audit.losing_classes),
        audit_line=audit_line,
        diff=diff_packs(*audit.images.packs),
        galleries=galleries,
        open_holdout=file.open_holdout,
        most_rows=_MOST_ROWS,
        version=version("descriptor-workbench"),
    )
