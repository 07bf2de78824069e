"""`lint`."""

from collections import Counter
from typing import Annotated

import typer

from descriptor_store.common.text import counted, did_you_mean, printable
from workbench.cli.options import LLM_PANEL, Json, Ref, StorePath
from workbench.cli.output import note, print_json

commands = typer.Typer()


@commands.command(rich_help_panel=LLM_PANEL)
def lint(
    ref: Ref,
    rules: Annotated[
        list[str] | None,
        typer.Option(
            "--rule",
            metavar="RULE",
            help="Only this rule: indistinct, demographic, overlong, unreadable, sentence, non-visual, "
            "repeat, near-repeat or shared.",
        ),
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="Only this class.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Whose tokenizer counts. Default: the pack's.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if there is a finding.")] = False,
    store_path: StorePath = None,
    as_json: Json = False,
) -> None:
    """Find repeats, claims that no photo shows, overlong prompts and wording about kinds of people."""
    from audits.models.tokenizer import tokenizer_for
    from descriptor_store.authoring.lint.linter import RULES, Linter
    from descriptor_store.history import Store
    from descriptor_store.refs import resolve

    for rule in rules or ():
        if rule not in RULES:
            raise typer.BadParameter(
                f"no rule {rule!r}{did_you_mean(rule, RULES)}; there are {', '.join(RULES)}"
            )
    with Store(store_path) as store:
        pack = resolve(ref, store).pack
    linter = Linter(pack, tokenizer_for(model or pack.model))
    found = [f for name in classes for f in linter.check_class(name)] if classes else linter.check_pack()
    found = [finding for finding in found if not rules or finding.rule in rules]
    if as_json:
        print_json(
            [
                {
                    "rule": f.rule,
                    "class": f.class_name,
                    "variant": f.variant,
                    "text": f.text,
                    "message": f.message,
                }
                for f in found
            ]
        )
    else:
        for f in sorted(found, key=lambda finding: RULES.index(finding.rule)):
            place = f"{f.class_name} > {f.variant}" if f.variant else f.class_name
            print(printable(f"{f.rule}: {place}: {f.text!r}: {f.message}"))
    tally = Counter(finding.rule for finding in found)
    by_rule = ", ".join(f"{tally[rule]:,} {rule}" for rule in RULES if tally[rule])
    note(counted(len(found), "finding") + (by_rule and f": {by_rule}"))
    if any(strict or finding.is_error for finding in found):
        raise typer.Exit(1)
