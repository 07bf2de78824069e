"""The command to run after an audit, filled in."""

from audits.compare.findings import Audit
from audits.compare.gate import gate
from audits.compare.invocation import Command, Invocation
from audits.statistics.rows import LARGE_LOSS
from audits.statistics.verdict import thinned


def next_step(audit: Audit, invocation: Invocation, *, slices: bool) -> Command | None:
    """None where the verdict leaves nothing to do, or no command could read the data."""
    if invocation.data is None or audit.verdict in ("improved", "unchanged"):
        return None
    data, (before, after) = invocation.data, (side.ref for side in audit.images.sides)
    rows = audit.evidence.counts[-1].paired
    if losers := audit.found("lost") or rows.found("lost") or audit.found("may have lost"):
        label = next((row.label for row in sorted(losers, key=lambda row: row.p) if row.label), None)
        if label is None:
            return invocation.command("See on dev which descriptors cost which group:", "worth", after, data)
        purpose = f"See on dev which descriptors take the images of {label!r}:"
        return invocation.command(purpose, "worth", after, data, "--class", label)
    if thinned(audit):
        return invocation.command("Find the files to mend:", "check", data, "--pack", after, scores=False)
    if before and (audit.one_sided or audit.removed_classes):
        purpose = "See which classes came and went, and audit the other edits without that:"
        return Command(
            purpose, ["diff", before, after, *(["--store", invocation.store] if invocation.store else [])]
        )
    again = [*_same_audit(audit, data), *(["--slices"] if slices else [])]
    if "max_loss" not in audit.limits and gate(audit, **audit.limits, max_loss=LARGE_LOSS).passed:
        purpose = "If the edit only has to be harmless, gate on that:"
        return invocation.command(purpose, *again, "--max-loss", f"{LARGE_LOSS:.0%}")
    what = "the images that the reasons call for" if audit.obstacles else "images that no pack was tried on"
    return invocation.command(f"To settle it, add {what}, and audit again:", *again)


def _same_audit(audit: Audit, data: str) -> list[str]:
    before, after = (side.ref for side in audit.images.sides)
    words = ["audit", data, *(["--before", before] if before else []), "--after", after]
    words += ["--across-models"] if audit.model_before else []
    words += ["--gate"] if audit.gate else []
    for name, share in audit.limits.items():
        words += [f"--{name.replace('_', '-')}", f"{100 * share:g}%"]
    for allowed in audit.allowances:
        row = f"{allowed.kind}:{allowed.name}=" if allowed.name else ""
        words += ["--allow-loss", f"{row}{100 * allowed.loss:g}"]
    return words
