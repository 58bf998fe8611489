"""The rules' docstrings, for `explain` and for docs/reference/rules.md."""

from collections.abc import Iterator
from itertools import groupby

from rich.console import RenderableType
from rich.markdown import Markdown

from dr_audit.audit.reports.console import grid, heading, indented, plain
from dr_audit.audit.rules.context import FALSE_ALARM_BUDGET
from dr_audit.audit.rules.explanations import Explanation

_INTRODUCTION = f"""\
# Rules

`dr-audit explain RULE` prints the same text.

Leakage, and data that is unreadable, misaligned, non-finite or contradicts its own record, is an `error`.
Other evidence that is statistical or from pixels is a `warning`. What is true of every healthy dataset is at
most `info`. The rules marked statistical share one false-alarm budget: together they raise a finding on at
most {FALSE_ALARM_BUDGET:.0%} of healthy datasets."""

_NEEDS = {"split": "Needs a split.", "provenance": "Needs provenance.", "video": "Skipped by `--quick`."}


def rules_text(rules: list[Explanation]) -> Iterator[RenderableType]:
    if len(rules) == 1:
        yield plain(f"{rules[0].rule} ({rules[0].family})", "bold")
        yield ""
        yield Markdown(_body(rules[0]))
        return
    yield plain("`dr-audit explain RULE` says why a rule matters, and gives its remedy.")
    for family, members in groupby(rules, lambda rule: rule.family):
        yield heading(family.title())
        yield indented(grid([plain(rule.rule, "cyan"), rule.summary] for rule in members))


def rules_markdown(rules: list[Explanation]) -> str:
    parts = [_INTRODUCTION] if rules[1:] else []
    for family, members in groupby(rules, lambda rule: rule.family):
        parts += [f"## {family.title()}", *(f"### {rule.rule}\n\n{_body(rule)}" for rule in members)]
    return "\n\n".join(parts)


def _body(rule: Explanation) -> str:
    notes = [*(_NEEDS[need] for need in rule.needs if need in _NEEDS), *["Statistical."] * rule.statistical]
    return rule.explanation + (f"\n\n*{' '.join(notes)}*" if notes else "")
