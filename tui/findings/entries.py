"""The rows of the Findings view, and what each says in full."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from textual.content import Content

from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import count, index_list
from dr_audit.audit.rules import all_rules
from dr_audit.tui.session import Audited
from dr_audit.tui.styles import ACCENT, BAD, FAINT, GOOD, MUTED, SEVERITY, line, say

_FILES_LISTED = 10


@dataclass(frozen=True)
class Entry:
    kind: Content
    rules: Sequence[str]
    message: str
    finding: Finding | None = None

    def cells(self) -> list[object]:
        standing = self.finding is not None
        name = self.rules[0] if len(self.rules) == 1 else count(len(self.rules), "rule")
        return [
            self.kind,
            say(name, "bold" if standing else MUTED),
            say(self.message, "" if standing else MUTED),
        ]


def entries_of(audited: Audited) -> Iterator[Entry]:
    for finding in audited.findings:
        sign, style = SEVERITY[finding.severity]
        yield Entry(say(f"{sign} {finding.severity}", style), [finding.rule], finding.message, finding)
    if audited.report is None:
        return
    for waived in audited.report.waived:
        message = f"{waived.finding.message} (waived: {waived.reason})"
        yield Entry(say("~ waived", MUTED), [waived.finding.rule], message, waived.finding)
    by_reason = defaultdict(list)
    for skipped in audited.report.skipped:
        by_reason[not skipped.blocking, skipped.reason].append(skipped.rule)
    for (harmless, reason), rules in sorted(by_reason.items()):
        yield Entry(
            say("- not checked", MUTED) if harmless else say("! unverified", f"bold {BAD}"), rules, reason
        )
    if audited.report.passed:
        yield Entry(say("✓ passed", GOOD), audited.report.passed, "ran in full and found nothing")
    if audited.report.not_applicable:
        yield Entry(say("· n/a", MUTED), audited.report.not_applicable, "not applicable: nothing to judge")


def details(entry: Entry) -> Iterator[Content]:
    yield say(entry.message, "bold")
    if finding := entry.finding:
        yield from (line(say("│ ", FAINT), evidence) for evidence in finding.evidence)
        files = ", ".join(finding.files[:_FILES_LISTED]) + " and more" * bool(finding.files[_FILES_LISTED:])
        places = {
            "episodes": index_list(finding.episodes),
            "eval episodes": index_list(finding.eval_episodes),
            "attempts": index_list(finding.attempts),
            "files": files,
        }
        yield from (line(say(f"{name} ", MUTED), place) for name, place in places.items() if place)
        if finding.remedy:
            yield Content()
            yield line(say("Remedy  ", f"bold {GOOD}"), _with_code(finding.remedy))
    rules = [all_rules()[name] for name in entry.rules if name in all_rules()]
    if len(rules) == 1:
        yield Content()
        yield say(f"About {rules[0].name}", f"bold {MUTED}")
        for paragraph in rules[0].explanation.split("\n\n"):
            if not (paragraph.startswith("Remedy:") and finding and finding.remedy):
                yield _with_code(" ".join(paragraph.split()), MUTED)
    elif rules:
        yield Content()
        yield from (line(f"{rule.name}  ", _with_code(rule.summary, MUTED)) for rule in rules)


def _with_code(text: str, style: str = "") -> Content:
    """What stands in backticks is set off by colour instead."""
    parts = re.split(r"`([^`]*)`", text)
    return line(*(say(part, ACCENT if position % 2 else style) for position, part in enumerate(parts)))
