"""The rules' docstrings, for `explain` and for docs/rules.md."""

from collections.abc import Iterator
from itertools import groupby

from rich.console import RenderableType
from rich.markdown import Markdown

from dr_audit.audit.findings import Document
from dr_audit.audit.reports.console import grid, heading, indented, plain
from dr_audit.audit.rules import Rule
from dr_audit.audit.rules.context import FALSE_ALARM_BUDGET
from dr_audit.schemas.base import Model

_INTRODUCTION = f"""\
# Rules

`dr-audit explain RULE` prints the same text. This page is written by `dr-audit explain --format markdown`.

Leakage, and data that is unreadable, misaligned, non-finite or contradicts its own record, is an `error`.
Other evidence that is statistical or from pixels is a `warning`. What is true of every healthy dataset is at
most `info`. The rules marked statistical share one false-alarm budget: together they raise a finding on at
most {FALSE_ALARM_BUDGET:.0%} of healthy datasets."""

_NEEDS = {"split": "Needs a split.", "provenance": "Needs provenance.", "video": "Skipped by `--quick`."}


class Explanation(Model):
    rule: str
    family: str
    summary: str
    explanation: str
    needs: list[str]
    statistical: bool


class Explanations(Document):
    rules: list[Explanation]


def explanations(rules: list[Rule]) -> Explanations:
    return Explanations(
        rules=[
            Explanation(
                rule=r.name,
                family=r.family,
                summary=r.summary,
                explanation=r.explanation,
                needs=list(r.needs),
                statistical=r.statistical,
            )
            for r in rules
        ]
    )


def rules_text(rules: list[Rule]) -> Iterator[RenderableType]:
    if len(rules) == 1:
        yield plain(f"{rules[0].name} ({rules[0].family})", "bold")
        yield ""
        yield Markdown(_body(rules[0]))
        return
    yield plain("`dr-audit explain RULE` says why a rule matters, and gives its remedy.")
    for family, members in groupby(rules, lambda rule: rule.family):
        yield heading(family.title())
        yield indented(grid([plain(rule.name, "cyan"), rule.summary] for rule in members))


def rules_markdown(rules: list[Rule]) -> str:
    parts = [_INTRODUCTION] if rules[1:] else []
    for family, members in groupby(rules, lambda rule: rule.family):
        parts += [f"## {family.title()}", *(f"### {rule.name}\n\n{_body(rule)}" for rule in members)]
    return "\n\n".join(parts)


def _body(rule: Rule) -> str:
    notes = [*(_NEEDS[need] for need in rule.needs if need in _NEEDS), *["Statistical."] * rule.statistical]
    return rule.explanation + (f"\n\n*{' '.join(notes)}*" if notes else "")
