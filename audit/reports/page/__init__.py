"""What the HTML page shows of a dataset. The wording and the drawing are in the templates."""

from functools import partial
from importlib.metadata import version
from typing import Any

from dr_audit.audit.analyses.coverage import coverage, coverage_columns
from dr_audit.audit.analyses.splits import Split
from dr_audit.audit.analyses.summary import summarize_split
from dr_audit.audit.analyses.triage import Rate, TriageReport, scatter, triage
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.catalog import Catalog, DrawnParameter
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.reports import coverage as coverage_words
from dr_audit.audit.reports import triage as triage_words
from dr_audit.audit.reports.page import scales
from dr_audit.audit.reports.page.gallery import cited, gallery
from dr_audit.audit.rules import all_rules
from dr_audit.audit.rules.verdict import CheckReport
from dr_audit.audit.sources.fingerprint import fingerprint_at_hand

HELPERS = {"coverage_words": coverage_words, "triage_words": triage_words, "plot": scales, "Rate": Rate}

_POINTS = 1000


def evidence(data: AuditedDataset, report: CheckReport) -> dict[str, Any]:
    """The variables of check.html."""
    reading = data.read()
    catalog, split = reading.catalog, reading.split
    found = str(catalog.dataset.root), len(catalog.dataset.episodes), summarize_split(catalog, split)
    if found != (report.dataset, report.episodes, report.split):
        raise AuditError(f"the result is not of {data.name} as it was opened: give `open` the split to check")
    triaged = triage(catalog).report if catalog.provenance.runs else None
    leading = _leading(catalog, triaged) if triaged else []
    failed = triaged is not None and triaged.conclusion != "no failures"
    return {
        "report": report,
        "catalog": catalog,
        "triaged": triaged,
        "selections": {each.parameter: each for each in triaged.selection} if triaged else {},
        "failed": failed,
        "leading": leading,
        "points": scatter(catalog, leading[0], leading[1], _POINTS) if failed and leading[1:] else None,
        "most_points": _POINTS,
        **_coverage(catalog, leading, split),
        **gallery(catalog, split, report.depth, data.progress),
        "cited": partial(cited, catalog),
        "passed": [all_rules()[name] for name in report.passed if name in all_rules()],
        "fingerprint": fingerprint_at_hand(catalog.dataset, data.progress),
        "version": version("dr-audit"),
    }


def _leading(catalog: Catalog, report: TriageReport) -> list[DrawnParameter]:
    """The two that are most worth a plot: drivers, then physics."""
    parameters, blamed = {p.name: p for p in catalog.parameters}, {d.parameter for d in report.drivers}
    varying = [parameters[selection.parameter] for selection in report.selection]
    physical = [p.name for p in varying if p.declaration and p.declaration.category == "physics"]
    return sorted(varying, key=lambda p: (p.name not in blamed, p.name not in physical))[:2]


def _coverage(catalog: Catalog, leading: list[DrawnParameter], split: Split | None) -> dict[str, Any]:
    """Over the two leading parameters; without any, over the first two recorded values."""
    values = [name for name in coverage_columns(catalog) if name.startswith(("observation.state", "action"))]
    if not (by := [parameter.column for parameter in leading] or values[:2]):
        return {"uncounted": "There is no drawn parameter, state or action to count over."}
    try:
        return {"atlas": coverage(catalog, by, split=split)}
    except AuditError as error:
        return {"uncounted": f"Not counted: {error}."}
