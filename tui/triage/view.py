"""The Triage view."""

from collections.abc import Iterator
from dataclasses import dataclass

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from dr_audit.audit.analyses.triage import Rate, TriageReport, triage
from dr_audit.audit.foundation.text import count, percent
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.physics.tables import BinTable, telling_gaps
from dr_audit.tui.session import Session
from dr_audit.tui.styles import ACCENT, BAD, GOOD, MUTED, WARN, line, lines, say
from dr_audit.tui.view import Prose, View, pane
from dr_audit.tui.widgets.charts import interval
from dr_audit.tui.widgets.table import Column, ListTable, Table


@dataclass(frozen=True)
class Share:
    """A row of the breakdown: some attempts, and a rate among them."""

    section: str
    name: str
    measure: str
    rate: Rate
    condition: str
    parameter: str | None = None


class TriageView(View):
    TITLE = "Triage"
    ABOUT = (
        "Which parameters go with failure, what keeping only the successes did to each range, and the "
        "yield by reason, phase, task, group and stage: the report of `dr-audit triage`."
    )
    BINDINGS = [
        Binding("enter", "open", "Attempts", priority=True, tooltip="Show the attempts of the selected row"),
        Binding(
            "y", "copy", "Copy replay", tooltip="Copy the command that tests the strongest driver by replay"
        ),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.conclusion = pane(Prose(id="conclusion"))
        columns = [
            Column("by", 14),
            Column("", 44),
            Column("count", 21, right=True),
            Column("rate", 16, right=True),
            Column("95% Wilson", 16),
            Column(""),
        ]
        self.breakdown = pane(ListTable[Share](columns, self._row, id="breakdown"), "Breakdown")
        self.bins = pane(BinTable())
        self._jobs = JobRunner(self, "triage")
        self._report: TriageReport | None = None

    def compose(self) -> ComposeResult:
        yield self.conclusion
        yield self.breakdown
        yield self.bins

    def first_focus(self) -> Widget:
        return super().first_focus() if self.has_class("-nothing") else self.breakdown

    def load(self) -> None:
        catalog = self.session.catalog
        if not catalog.provenance.runs:
            self.say_instead(
                "Triage needs a record of the attempts, and there is none. Findings (2) says why."
            )
            return
        if self._report is None:
            self.say_instead("Looking for what goes with failure…")
        self._jobs.submit(lambda: triage(catalog).report, self._show, self.say_instead)

    @on(Table.Chosen)
    def action_open(self) -> None:
        share = self.breakdown.selected
        if condition := self.bins.condition if self.bins.has_focus else share and share.condition:
            self.open_attempts(condition)

    @on(Table.Moved, "#breakdown")
    def _show_selection_effect(self) -> None:
        """Of the selected driver, or else of the strongest."""
        share, report = self.breakdown.selected, self._report
        selections = {each.parameter: each for each in report.selection} if report and report.drivers else {}
        name = (share and share.parameter) or next(iter(selections), None)
        parameter = next(
            (p for p in self.session.catalog.parameters if p.name == name and name in selections), None
        )
        self.bins.set_class(parameter is not None, "-filled")
        if parameter:
            self.bins.styles.height = min(len(selections[parameter.name].bins), 10) + 3
            self.bins.fill(parameter, selections[parameter.name])

    def action_copy(self) -> None:
        example = next((d.example for d in self._report.drivers), None) if self._report else None
        if example is None:
            self.tell("There is no driver to test.")
        else:
            self.copy(self.command("replay", "--attempt", str(example), "--explain"))

    def _show(self, report: TriageReport) -> None:
        self._report = report
        self.say_instead(None)
        self.conclusion.border_title = line(say("Yield ", "bold"), report.success)
        self.conclusion.text.update(lines(_conclusion(report)))
        self.breakdown.show(list(_shares(report)))

    def _briefly(self, share: Share) -> str:
        """On a narrow screen, a long name must leave room for its threshold."""
        if share.parameter is None or self.size.width >= 140 or len(share.name) <= 26:
            return share.name
        name = share.name.replace(share.parameter, self.session.short_names.fit(share.parameter, 18))
        return name.replace(" is below ", " < ").replace(" is above ", " > ")

    def _row(self, share: Share) -> list[object]:
        rate, width = share.rate, min(self.breakdown.spare - 1, 40)
        known = rate.rate is not None and rate.low is not None and rate.high is not None and width > 4
        return [
            say(share.section, MUTED),
            self._briefly(share),
            f"{rate.count:,} of {rate.total:,}",
            line(
                say(percent(rate.rate), "bold"),
                " ",
                say(share.measure.ljust(8), GOOD if share.measure == "succeed" else BAD),
            ),
            say(rate.span, MUTED),
            interval(rate.rate or 0, rate.low or 0, rate.high or 0, width) if known else "",
        ]


def _shares(report: TriageReport) -> Iterator[Share]:
    for driver in report.drivers:
        if driver.partner is None:
            section = "driver" if driver is report.drivers[0] else "or else"
            yield Share(
                section,
                driver.summary,
                "fail",
                driver.failures_inside,
                driver.inside_condition,
                driver.parameter,
            )
    for driver in report.drivers[:1]:
        yield Share(
            "", "otherwise", "fail", driver.failures_outside, driver.outside_condition, driver.parameter
        )
    for table in report.tables:
        measure = "succeed" if table.measures == "successes among attempts" else "of fails"
        for position, row in enumerate(table.rows):
            section = table.by.removeprefix("failure_") * (position == 0)
            yield Share(section, row.title, measure, row.share, row.condition)
    yield Share("all", "attempts", "succeed", report.success, "outcome NOT IN ('running', 'unknown')")


def _conclusion(report: TriageReport) -> Iterator[Content]:
    yield say(report.headline, f"bold {BAD}" if report.drivers else "bold")
    for driver in report.drivers:
        edge = driver.threshold_interval
        facts = [
            edge and f"the threshold lies from {edge.low:.4g} to {edge.high:.4g} ({edge.interval})",
            driver.partner and f"only with {driver.partner}",
            driver.usual_reason and f"usually {driver.usual_reason}",
            driver.example is not None and f"attempt {driver.example} is typical",
            f"p = {driver.p_value:.2g}, corrected for {count(report.parameters_tried, 'parameter')}",
        ]
        yield line(
            say(f"▸ {driver.parameter}", f"bold {ACCENT}"), ": " + "; ".join(fact for fact in facts if fact)
        )
    for other in report.bystanders:
        verdict = "and could be the cause instead" if other.could_be_the_cause else "and is not blamed"
        yield say(f"▹ {other.parameter} moves with {other.moves_with}, {verdict}", MUTED)
    drivers = {driver.parameter for driver in report.drivers}
    for selection in report.selection:
        for gap in telling_gaps(selection):
            if selection.parameter in drivers:
                yield line(
                    say("Nothing kept  ", WARN),
                    f"{selection.parameter} {gap.label}, in {count(gap.attempts, 'attempt')}",
                )
    for again in report.collect_again:
        effort = (
            "nothing has succeeded there yet"
            if again.attempts_needed is None
            else f"about {count(again.attempts_needed, 'attempt')}"
        )
        yield line(
            say("Collect again  ", GOOD),
            f"{count(again.episodes_short, 'episode')} where {again.summary}: {effort}",
        )
    yield from (say(caveat, MUTED) for caveat in report.caveats)
