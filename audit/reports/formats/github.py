"""Annotations for GitHub Actions."""

import os
from pathlib import Path

from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports.verdict import Verdict, details

_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}


def render(verdict: Verdict) -> str:
    lines = []
    for finding in verdict.findings:
        place = verdict.folder / finding.files[0] if finding.files else None
        file = os.path.relpath(place) if place and place.is_relative_to(Path.cwd()) else None
        level = "error" if verdict.fails_on(finding) else _LEVELS[finding.severity]
        lines.append(_workflow_command(level, finding.rule, details(finding), file))
    lines += [
        _workflow_command("error", "cannot pass", printable(line))
        for line, blocking in verdict.omissions
        if blocking
    ]
    closing = [verdict.subject, *verdict.result_lines, verdict.conclusion]
    closing += [f"waived {each.finding.rule}: {each.reason}" for each in verdict.waived]
    closing += [f"not checked, {line}" for line, blocking in verdict.omissions if not blocking]
    return "\n".join([*lines, _workflow_command("notice", "verdict", "\n".join(map(printable, closing)))])


def _workflow_command(level: str, title: str, message: str, file: str | None = None) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(character):02X}" if character in special else character for character in text)

    properties = {"title": f"dr-audit {title}"} | ({"file": printable(file)} if file else {})
    listed = ",".join(f"{name}={escaped(value, '%:,')}" for name, value in properties.items())
    return f"::{level} {listed}::" + escaped(message, "%\n")
