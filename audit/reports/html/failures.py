"""The page's sections on failures and on coverage."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from dr_audit.audit.analyses.coverage import coverage, coverage_columns
from dr_audit.audit.analyses.splits import Split
from dr_audit.audit.analyses.triage import Driver, Selection, TriageReport, scatter
from dr_audit.audit.catalog import Catalog, DrawnParameter
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import count, percent
from dr_audit.audit.reports.coverage import atlas_title, sparse_title
from dr_audit.audit.reports.html import plots
from dr_audit.audit.reports.html.markup import Content, bullets, definitions, figure, section, table, tag
from dr_audit.audit.reports.triage import (
    cause_facts,
    causes,
    next_steps,
    recollection_line,
    shown_rows,
    table_header,
)

_POINTS = 1000


def failures_section(catalog: Catalog, report: TriageReport) -> Element:
    failed = report.conclusion != "no failures"
    content: list[Content] = [_cause(catalog, report, cause) for cause in causes(report)]
    if not report.drivers:
        content.append(tag("p", report.headline))
    selections = {selection.parameter: selection for selection in report.selection}
    figures = [
        f
        for d in report.drivers
        if d.parameter in selections
        for f in _driver_figures(d, selections[d.parameter])
    ]
    if failed and len(leading := _leading(catalog, report)) == 2:
        points = scatter(catalog, leading[0], leading[1], _POINTS)
        caption = (
            "Outcome of each attempt"
            if len(points) < _POINTS
            else f"Outcome of a sample of {_POINTS:,} attempts"
        )
        plot = plots.scatter_plot(selections[leading[0].name], selections[leading[1].name], points)
        figures.append(figure(caption, plot, plots.legend("success", "failure")))
    for each in report.tables if failed else []:
        rows, more = shown_rows(each)
        note = tag("p.note", f"The worst are shown; there are {more:,} more.") if more else None
        header = table_header(each)
        figures.append(
            figure(
                f"{'Yield' if 'yield' in header else 'Failures'} by {header[0]}", table(header, rows), note
            )
        )
    content.append(tag("div.columns", figures))
    if report.collect_again:
        content += [tag("h3", "Collect again"), bullets(map(recollection_line, report.collect_again))]
    return section("Why attempts fail" if report.drivers else "Failures", content)


def coverage_section(catalog: Catalog, report: TriageReport | None, split: Split | None) -> Element:
    """Over the two leading parameters; without any, over the first two recorded values."""
    by = [parameter.column for parameter in _leading(catalog, report)] if report else []
    values = [name for name in coverage_columns(catalog) if name.startswith(("observation.state", "action"))]
    if not (by := by or values[:2]):
        return section(
            "Coverage", tag("p.note", "There is no drawn parameter, state or action to count over.")
        )
    try:
        atlas = coverage(catalog, by, split=split, bins=[4 if len(catalog.dataset.episodes) < 40 else 8])
    except AuditError as error:
        return section("Coverage", tag("p.note", f"Not counted: {error}."))
    maps = [figure(side or f"All {atlas.unit}", plots.heat_map(atlas, side)) for side in atlas.panels]
    notes = [f"{sparse_title(atlas).rstrip('.')}. Little evidence does not mean that a case cannot happen."]
    if atlas.untrained:
        notes.append(f"Evaluated, with nothing in train: {count(len(atlas.untrained), 'cell')}.")
    return section("Coverage", tag("p", f"{atlas_title(atlas)}. ", " ".join(notes)), tag("div.columns", maps))


def _leading(catalog: Catalog, report: TriageReport) -> list[DrawnParameter]:
    """The two that are most worth a plot: drivers, then physics."""
    parameters, blamed = {p.name: p for p in catalog.parameters}, {d.parameter for d in report.drivers}
    varying = [parameters[selection.parameter] for selection in report.selection]
    physical = [p.name for p in varying if p.declaration and p.declaration.category == "physics"]
    return sorted(varying, key=lambda p: (p.name not in blamed, p.name not in physical))[:2]


def _cause(catalog: Catalog, report: TriageReport, cause: list[Driver]) -> Element:
    steps = next_steps(catalog, catalog.dataset.root.name, cause)
    rows = [
        *cause_facts(report, cause),
        *((name, tag("code", step) if runs else step) for name, step, runs in steps),
    ]
    return tag("div.card.cause", tag("h3", f"Attempts fail when {cause[0].summary}."), definitions(rows))


def _driver_figures(driver: Driver, selection: Selection) -> Iterator[Element]:
    cuts = driver.band or ([] if driver.threshold is None else [driver.threshold])
    yield figure("Yield, with 95% Wilson intervals", plots.yield_plot(selection, cuts))
    gap = next((gap for gap in selection.unkept if gap.attempts), None)
    share = f", {percent(gap.share_of_range)} of the range" if gap and gap.low is not None else ""
    yield figure(
        "The selection effect" + (f": no kept episode at {gap.label}{share}" if gap else ""),
        plots.selection_plot(selection),
        plots.legend("requested", "attempted", "kept"),
    )
