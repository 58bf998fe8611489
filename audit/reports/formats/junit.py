"""JUnit XML, with a test case for each rule."""

from xml.etree import ElementTree

from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports.verdict import Verdict, details


def render(verdict: Verdict) -> str:
    suite = ElementTree.Element("testsuite", name=printable(f"dr-audit {verdict.name}"))
    for name, family in verdict.families.items():
        case = ElementTree.SubElement(suite, "testcase", classname=f"dr-audit.{family}", name=name)
        findings = [finding for finding in verdict.findings if finding.rule == name]
        failing = [finding for finding in findings if verdict.fails_on(finding)]
        skipped = [each for each in verdict.skipped if each.rule == name]
        waived = [f"waived: {each.reason}" for each in verdict.waived if each.finding.rule == name]
        blocking = [each.reason for each in skipped if each.blocking]
        if failing:
            failure = ElementTree.SubElement(
                case, "failure", message=printable(failing[0].message), type=failing[0].severity
            )
            failure.text = "\n\n".join(map(details, failing))
        elif blocking:
            ElementTree.SubElement(case, "error", message=printable("; ".join(blocking)))
        elif why := verdict.not_applicable.get(name):
            ElementTree.SubElement(case, "skipped", message=printable(f"does not apply: {why}"))
        elif name not in verdict.passed and (skipped or not findings):
            reasons = [*(each.reason for each in skipped), *waived] or ["explained by another finding"]
            ElementTree.SubElement(case, "skipped", message=printable("; ".join(reasons)))
        if notes := [
            f"{finding.severity}: {details(finding)}" for finding in findings if finding not in failing
        ]:
            ElementTree.SubElement(case, "system-out").text = "\n\n".join(notes)
    if verdict.results:
        ElementTree.SubElement(suite, "system-out").text = "\n".join(map(printable, verdict.result_lines))
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {attribute: str(len(suite.findall(path))) for attribute, path in counts.items()}
    document = ElementTree.Element("testsuites", suite.attrib)
    document.append(suite)
    ElementTree.indent(document)
    return str(ElementTree.tostring(document, encoding="us-ascii", xml_declaration=True).decode())
