"""Markdown, for a job summary or a pull request."""

import re
from collections.abc import Iterator

from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports.verdict import Verdict

_CODE_SPAN = re.compile(r"(`[^`]+`)(?!`)")
_MARKDOWN_ACTIVE = re.compile(r"[\\`*_\[\]<>#|~&@$!]|:(?=\S)|(?<=www)\.|^[-+=]")


def render(verdict: Verdict) -> str:
    return "\n".join(_lines(verdict))


def _lines(verdict: Verdict) -> Iterator[str]:
    yield f"## dr-audit {_inert(verdict.conclusion)}\n\n{_inert(verdict.subject)}"
    for title, lines in verdict.results.items():
        yield f"\n### {title}\n"
        yield from (f"- {_inert(line)}" for line in lines)
    for finding in verdict.findings:
        yield f"\n### {finding.severity}: `{finding.rule}`\n\n{_inert(finding.message)}"
        if finding.evidence:
            yield "\n" + "\n".join(f"- {_inert(line)}" for line in finding.evidence)
        if finding.remedy:
            yield f"\n**Remedy:** {_inert(finding.remedy)}"
    if verdict.waived:
        yield "\n### Waived\n"
        yield from (
            f"- `{w.finding.rule}`: {_inert(f'{w.finding.message} ({w.reason})')}" for w in verdict.waived
        )
    yield "\n### Not checked\n"
    lines = [f"- {'**Cannot pass:** ' * blocking}{_inert(line)}" for line, blocking in verdict.omissions]
    yield from lines or ["Nothing that a rule covers."]


def _inert(text: str) -> str:
    """Markdown that shows `text` as it is. Code spans stay, since nothing in them is interpreted."""
    parts = _CODE_SPAN.split(printable(text))
    return "".join(
        part if position % 2 else _MARKDOWN_ACTIVE.sub(r"\\\g<0>", part)
        for position, part in enumerate(parts)
    )
