"""The Findings view."""

import re

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding

from dr_audit.audit.browse import Query, Scope
from dr_audit.audit.browse.cited import cited_pictures
from dr_audit.audit.foundation.findings import Finding
from dr_audit.tui.findings.entries import Entry, details, entries_of
from dr_audit.tui.findings.frames import CitedFrames
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.session import Session
from dr_audit.tui.styles import MUTED, lines, say
from dr_audit.tui.view import OpenAttempts, Partner, Prose, View, pane
from dr_audit.tui.widgets.table import Column, ListTable, Table


class FindingsView(View):
    TITLE = "Findings"
    ABOUT = (
        "What the rules of `dr-audit check` found, what was waived, and what could not be checked. "
        "The rules run in the background, and those about leakage again whenever the split changes."
    )
    DEPENDS_ON = ("dataset", "split", "findings")
    BINDINGS = [
        Binding(
            "enter",
            "evidence",
            "Evidence",
            priority=True,
            tooltip="Show its attempts; a leaking pair one above the other",
        ),
        Binding("y", "copy", "Copy remedy", tooltip="Copy the remedy's command, or else the finding"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        columns = [Column("", 13), Column("rule", 28), Column("finding")]
        self.table = pane(ListTable(columns, Entry.cells, empty="Nothing so far."))
        self.details = pane(Prose())
        self.frames = pane(CitedFrames(session.graphics), "Look at these")
        self._jobs, self._decoding = JobRunner(self, "finding"), JobRunner(self, "cited frames")

    def compose(self) -> ComposeResult:
        yield self.table
        yield self.frames
        yield self.details

    def load(self) -> None:
        report = self.session.audited.report
        waiting = (
            "the rules run once the recording ends"
            if self.session.catalog.provenance.is_recording
            else "checking…"
        )
        headline = report.headline if report else waiting
        self.table.border_title = say(": ".join(self.session.no_verdict or [headline]), "bold")
        self.table.show(list(entries_of(self.session.audited)))

    @on(Table.Moved)
    def _explain(self) -> None:
        entry = self.table.selected
        self.details.border_title = entry.kind if entry else say("")
        has_evidence = entry and entry.finding and (entry.finding.attempts or entry.finding.episodes)
        self.details.border_subtitle = say("enter shows the evidence" if has_evidence else "", MUTED)
        self.details.scroll_home(animate=False)
        self._jobs.submit(lambda: lines(details(entry) if entry else []), self.details.text.update)
        finding, dataset = entry.finding if entry else None, self.session.catalog.dataset
        self.set_class(bool(finding and finding.frames), "-cites")
        self.frames.show([])
        self._decoding.submit(lambda: cited_pictures(dataset, finding) if finding else [], self.frames.show)

    @on(Table.Chosen)
    def action_evidence(self) -> None:
        finding = self.table.selected.finding if self.table.selected else None
        if finding and finding.pairs:
            partners = self._partners(finding)
            self.post_message(
                OpenAttempts(Query(scope=Scope(finding.rule, episodes=list(partners))), partners)
            )
        elif finding and (finding.attempts or finding.episodes):
            self.post_message(
                OpenAttempts(Query(scope=Scope(finding.rule, finding.attempts, finding.episodes)))
            )
        elif self.table.selected:
            self.tell("This names no attempt or episode.")

    def action_copy(self) -> None:
        if entry := self.table.selected:
            command = re.search(r"`((?:dr-audit|git) [^`]+)`", entry.finding.remedy if entry.finding else "")
            self.copy(command[1] if command else f"{', '.join(entry.rules)}: {entry.message}")

    def _partners(self, finding: Finding) -> dict[int, Partner]:
        split = self.session.split
        partners: dict[int, Partner] = {}
        for pair in finding.pairs:
            other = split.eval_catalog if split and pair.in_eval_dataset else None
            sides = "the eval dataset" if other else " and ".join(self.session.sides_of(pair.eval))
            partners.setdefault(
                pair.train, Partner(pair.eval, f"its match in {sides or 'this dataset'}", pair.shift, other)
            )
        return partners
