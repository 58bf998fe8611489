"""The Triage view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from dr_audit.audit.analyses.triage import Rate, TriageReport, triage
from dr_audit.audit.foundation.text import count, percent
from dr_audit.audit.reports.triage import cause_facts, causes, caveat_lines
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.physics.tables import BinTable, telling_gaps
from dr_audit.tui.session import Session
from dr_audit.tui.styles import ACCENT, BAD, GOOD, MUTED, WARN, dotted, line, lines, say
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
    parameters: Sequence[str] = ()
    """Those of a cause."""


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
            Column("", 90),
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

    def on_resize(self) -> None:
        self.breakdown.show(self.breakdown.items)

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
        name = next(iter((share and share.parameters) or selections), None)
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
        """A long name must leave room for its threshold, and a reason keep what tells it from the others."""
        name, room = share.name, max(min(self.size.width - 60, self.size.width // 2), 20)
        if len(name) <= room:
            return name
        if not share.parameters:
            return (
                self.session.short_reasons.fit(name, room)
                if name in self.session.browser.counts.reasons
                else name
            )
        name = name.replace(" is below ", " < ").replace(" is above ", " > ").replace(" is ", " = ")
        each = max((room - len(name) + sum(map(len, share.parameters))) // len(share.parameters), 8)
        for parameter in share.parameters:
            name = name.replace(parameter, self.session.short_names.fit(parameter, each))
        return name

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
    for place, cause in enumerate(causes(report)):
        first, names = cause[0], [driver.parameter for driver in cause]
        section = "or else" if place else "driver"
        yield Share(section, first.summary, "fail", first.failures_inside, first.inside_condition, names)
    for driver in report.drivers[:1]:
        yield Share("", "otherwise", "fail", driver.failures_outside, driver.outside_condition)
    for table in report.tables:
        measure = "succeed" if table.measures == "successes among attempts" else "of fails"
        for position, row in enumerate(table.rows):
            section = table.by.removeprefix("failure_") * (position == 0)
            yield Share(section, row.title, measure, row.share, row.condition)
    yield Share("all", "attempts", "succeed", report.success, "outcome NOT IN ('running', 'unknown')")


def _conclusion(report: TriageReport) -> Iterator[Content]:
    yield say(report.headline, f"bold {BAD}" if report.drivers else "bold")
    for cause in causes(report)[1:]:
        yield say(f"They also fail when {cause[0].summary}.", f"bold {BAD}")
    for cause in causes(report):
        first = cause[0]
        # The breakdown has the first two facts, which are the rates.
        facts = [
            ("usually", first.usual_reason),
            ("typical attempt", first.example),
            *islice(cause_facts(report, cause), 2, None),
        ]
        yield line(
            say("▸ " + " with ".join(driver.parameter for driver in cause), f"bold {ACCENT}"),
            "  ",
            dotted(line(say(f"{name} ", MUTED), fact) for name, fact in facts if fact is not None),
        )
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
    yield from (say(caveat, MUTED) for caveat in caveat_lines(report))
