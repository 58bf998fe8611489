"""The report of `check` for CI systems: JUnit XML, GitHub annotations, and Markdown for a job summary."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports.check_text import omissions, subject_line, verdict_line
from dr_audit.audit.rules import all_rules
from dr_audit.audit.rules.verdict import CheckReport
from dr_audit.audit.sources.dataset.locate import name_of

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}
_CODE_SPAN = re.compile(r"(`[^`]+`)(?!`)")
_MARKDOWN_ACTIVE = re.compile(r"[\\`*_\[\]<>#|~&@$!]|:(?=\S)|(?<=www)\.|^[-+=]")


def junit(report: CheckReport) -> str:
    """A test case for each rule."""
    suite = ElementTree.Element("testsuite", name=printable(f"dr-audit {name_of(Path(report.dataset))}"))
    for name, rule in all_rules().items():
        case = ElementTree.SubElement(suite, "testcase", classname=f"dr-audit.{rule.family}", name=name)
        findings = [finding for finding in report.findings if finding.rule == name]
        failing = [finding for finding in findings if report.fails_on(finding)]
        skipped = [each for each in report.skipped if each.rule == name]
        waived = [f"waived: {each.reason}" for each in report.waived if each.finding.rule == name]
        blocking = [each.reason for each in skipped if each.blocking]
        if failing:
            failure = ElementTree.SubElement(
                case, "failure", message=printable(failing[0].message), type=failing[0].severity
            )
            failure.text = "\n\n".join(map(_details, failing))
        elif blocking:
            ElementTree.SubElement(case, "error", message=printable("; ".join(blocking)))
        elif why := report.not_applicable_reasons.get(name):
            ElementTree.SubElement(case, "skipped", message=printable(f"does not apply: {why}"))
        elif name not in report.passed and (skipped or not findings):
            reasons = [*(each.reason for each in skipped), *waived] or ["explained by another finding"]
            ElementTree.SubElement(case, "skipped", message=printable("; ".join(reasons)))
        if notes := [
            f"{finding.severity}: {_details(finding)}" for finding in findings if finding not in failing
        ]:
            ElementTree.SubElement(case, "system-out").text = "\n\n".join(notes)
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {attribute: str(len(suite.findall(path))) for attribute, path in counts.items()}
    document = ElementTree.Element("testsuites", suite.attrib)
    document.append(suite)
    ElementTree.indent(document)
    return str(ElementTree.tostring(document, encoding="us-ascii", xml_declaration=True).decode())


def github(report: CheckReport) -> str:
    lines = []
    for finding in report.findings:
        place = Path(report.dataset, finding.files[0]) if finding.files else None
        file = os.path.relpath(place) if place and place.is_relative_to(Path.cwd()) else None
        level = "error" if report.fails_on(finding) else _GITHUB_LEVELS[finding.severity]
        lines.append(_workflow_command(level, finding.rule, _details(finding), file))
    lines += [
        _workflow_command("error", "cannot pass", printable(line))
        for line, blocking in omissions(report)
        if blocking
    ]
    closing = [subject_line(report), verdict_line(report)]
    closing += [f"waived {each.finding.rule}: {each.reason}" for each in report.waived]
    closing += [f"not checked, {line}" for line, blocking in omissions(report) if not blocking]
    return "\n".join([*lines, _workflow_command("notice", "verdict", "\n".join(map(printable, closing)))])


def markdown(report: CheckReport) -> str:
    return "\n".join(_markdown_lines(report))


def _details(finding: Finding) -> str:
    lines = [finding.message, *finding.evidence, *([f"Remedy: {finding.remedy}"] if finding.remedy else [])]
    return "\n".join(map(printable, lines))


def _workflow_command(level: str, title: str, message: str, file: str | None = None) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(character):02X}" if character in special else character for character in text)

    properties = {"title": f"dr-audit {title}"} | ({"file": printable(file)} if file else {})
    listed = ",".join(f"{name}={escaped(value, '%:,')}" for name, value in properties.items())
    return f"::{level} {listed}::" + escaped(message, "%\n")


def _markdown_lines(report: CheckReport) -> Iterator[str]:
    yield f"## dr-audit {_inert(verdict_line(report))}\n\n{_inert(subject_line(report))}"
    for finding in report.findings:
        yield f"\n### {finding.severity}: `{finding.rule}`\n\n{_inert(finding.message)}"
        if finding.evidence:
            yield "\n" + "\n".join(f"- {_inert(line)}" for line in finding.evidence)
        if finding.remedy:
            yield f"\n**Remedy:** {_inert(finding.remedy)}"
    if report.waived:
        yield "\n### Waived\n"
        yield from (
            f"- `{w.finding.rule}`: {_inert(f'{w.finding.message} ({w.reason})')}" for w in report.waived
        )
    yield "\n### Not checked\n"
    lines = [f"- {'**Cannot pass:** ' * blocking}{_inert(line)}" for line, blocking in omissions(report)]
    yield from lines or ["Nothing that a rule covers."]


def _inert(text: str) -> str:
    """Markdown that shows `text` as it is. Code spans stay, since nothing in them is interpreted."""
    parts = _CODE_SPAN.split(printable(text))
    return "".join(
        part if position % 2 else _MARKDOWN_ACTIVE.sub(r"\\\g<0>", part)
        for position, part in enumerate(parts)
    )
