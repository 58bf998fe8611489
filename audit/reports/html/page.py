"""The page: verdict, findings, and what the evidence does and does not show."""

from collections.abc import Iterator
from importlib.metadata import version
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from dr_audit.audit.analyses.triage import TriageReport, triage
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import count, named, percent
from dr_audit.audit.reports.check_text import omissions, subject_line
from dr_audit.audit.reports.html.failures import coverage_section, failures_section
from dr_audit.audit.reports.html.gallery import groups_section
from dr_audit.audit.reports.html.markup import Content, bullets, definitions, prose, section, tag
from dr_audit.audit.reports.triage import caveat_lines
from dr_audit.audit.rules import Audit, all_rules
from dr_audit.audit.rules.rule import FAMILIES
from dr_audit.audit.rules.verdict import CheckReport
from dr_audit.audit.sources.fingerprint import dataset_fingerprint

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_DEPTHS = {
    "quick": "No frame was decoded.",
    "default": "A few frames of each episode were decoded, not all.",
    "deep": "Every frame was decoded.",
}
_NEVER_SHOWN = [
    "That the ranges are wide enough, or match the real world.",
    "That a policy trained on this data is robust, or will transfer.",
    "Anything about what was varied without being recorded.",
]
_RUNS = 5


def check_page(audit: Audit, report: CheckReport) -> str:
    """In ASCII, so that it survives any shell's redirection."""
    catalog, name = audit.catalog, audit.dataset.name
    triaged = triage(catalog).report if catalog.provenance.records else None
    style = Element("style")
    style.text = files(__package__).joinpath("page.css").read_text(encoding="ascii")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{name}: {report.headline}"),
        style,
    )
    main = tag(
        "main",
        _header(audit, report, triaged),
        section("Findings", _findings(report)),
        failures_section(catalog, triaged) if triaged else None,
        coverage_section(catalog, triaged, audit.split),
        groups_section(audit),
        _evidence(audit, report, triaged),
        section("Identity", tag("div.card", definitions(_identity(audit)))),
    )
    page = tag("html", head, tag("body", main), lang="en")
    return "<!DOCTYPE html>\n" + str(tostring(page, encoding="us-ascii", method="html").decode())


def _header(audit: Audit, report: CheckReport, triaged: TriageReport | None) -> Element:
    word, _, counts = report.headline.partition(": ")
    leakage = subject_line(report).partition("; ")[2] if report.split else "Leakage not checked: no split."
    tiles = [(f"{report.episodes:,}", "episodes"), (f"{audit.dataset.frame_count:,}", "frames")]
    if triaged:
        success = triaged.success
        tiles += [
            (f"{report.attempts:,}", "attempts"),
            (percent(success.rate), f"yield; {success.interval} {success.span}"),
        ]
    return tag(
        "header",
        tag("p.eyebrow", "Dataset audit"),
        tag("h1", audit.dataset.name),
        tag(
            f"div.verdict.{word.lower()}",
            tag("strong", word),
            tag("div", tag("p", counts), tag("p.note", leakage)),
        ),
        tag("div.tiles", (tag("div.card", tag("b", value), tag("span.note", what)) for value, what in tiles)),
    )


def _findings(report: CheckReport) -> Iterator[Content]:
    yield from map(_finding, report.findings) if report.findings else [tag("p", "None.")]
    if report.waived:
        yield tag("h3", "Waived")
        yield bullets(
            [tag("code", w.finding.rule), f": {w.finding.message} ({w.reason})"] for w in report.waived
        )


def _finding(finding: Finding) -> Element:
    places = [
        named(noun, found)
        for noun, found in (("episode", finding.episodes), ("attempt", finding.attempts))
        if found
    ]
    return tag(
        f"article.card.finding.{finding.severity}",
        tag("p", tag(f"span.badge.{finding.severity}", finding.severity), tag("code.rule", finding.rule)),
        tag("h3", prose(finding.message)),
        bullets([*finding.evidence, *(["; ".join(places)] if places else [])]),
        tag("p", tag("b", "Remedy: "), prose(finding.remedy)) if finding.remedy else None,
    )


def _evidence(audit: Audit, report: CheckReport, triaged: TriageReport | None) -> Element:
    rules = all_rules()
    passed = {family: [name for name in report.passed if rules[name].family == family] for family in FAMILIES}
    shown = [
        tag(
            "details",
            tag("summary", f"{count(len(names), f'{family} rule')} found nothing"),
            bullets([tag("code", name), " ", prose(rules[name].summary)] for name in names),
        )
        for family, names in passed.items()
        if names
    ]
    unshown: list[Content] = (
        [] if report.split else ["Whether train and eval leak into each other: no split was named."]
    )
    unshown += [
        [tag("b", "Cannot pass: " if blocking else "Not checked: "), line]
        for line, blocking in omissions(report)
    ]
    if triaged and triaged.drivers:
        unshown.append("That a driver causes the failures. It goes with them; a replay can confirm it.")
    unshown += [*(caveat_lines(triaged) if triaged else []), *_NEVER_SHOWN]
    depth = tag("p.note", _DEPTHS[report.depth]) if audit.dataset.cameras else None
    idle = tag("p.note", f"{count(len(report.not_applicable), 'other rule')} had nothing to judge here.")
    return section(
        "What the evidence does and does not show",
        tag(
            "div.columns",
            tag("div.card", tag("h3", "It shows"), shown, idle, depth),
            tag("div.card", tag("h3", "It does not show"), bullets(unshown)),
        ),
    )


def _identity(audit: Audit) -> Iterator[tuple[str, Content]]:
    info, runs = audit.dataset.info, audit.catalog.provenance.runs
    pin = tag("p.note", prose("Pin it with `dr-audit check DATASET --expect FINGERPRINT`."))
    yield "fingerprint", [tag("code", dataset_fingerprint(audit.dataset, audit.progress)), pin]
    yield "format", f"LeRobot {info.codebase_version}, {info.fps:g} fps"
    for run in runs[:_RUNS]:
        yield (
            "run",
            f"{run.run_id} by {run.collector} {run.collector_version or ''}".rstrip() + f", {run.status}",
        )
    if runs[_RUNS:]:
        yield "", f"and {len(runs) - _RUNS:,} more"
    yield "audited by", f"dr-audit {version('dr-audit')}"
