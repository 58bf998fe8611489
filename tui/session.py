"""What all views show and share. A change is published by topic, and each view decides what it means."""

from dataclasses import dataclass, field, replace
from typing import Literal

from textual.app import App
from textual.signal import Signal

from dr_audit.audit.analyses.splits import Split, SplitOptions
from dr_audit.audit.api.reading import Reading
from dr_audit.audit.browse import Browser
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.findings import Finding, Severity, worst_first
from dr_audit.audit.rules.verdict import CheckReport
from dr_audit.tui.launch import Start
from dr_audit.tui.short_names import ShortNames
from dr_audit.tui.terminal import Graphics
from dr_audit.tui.thumbnails import Thumbnails

Topic = Literal["dataset", "split", "findings", "progress", "labels", "thumbnails"]


@dataclass(frozen=True)
class Audited:
    """What has been found so far, and the worst of it for each attempt and episode."""

    findings: list[Finding] = field(default_factory=list)
    report: CheckReport | None = None
    """None until every rule has run."""
    attempts: dict[int, Severity] = field(default_factory=dict)
    episodes: dict[int, Severity] = field(default_factory=dict)

    @classmethod
    def of(cls, findings: list[Finding], report: CheckReport | None = None) -> "Audited":
        alarms = [finding for finding in reversed(worst_first(findings)) if finding.severity != "info"]
        attempts = {attempt: finding.severity for finding in alarms for attempt in finding.attempts}
        episodes = {episode: finding.severity for finding in alarms for episode in finding.episodes}
        return cls(findings, report, attempts, episodes)

    def mark(self, attempt: int | None, episode: int | None) -> Severity | None:
        found = [
            self.attempts.get(-1 if attempt is None else attempt),
            self.episodes.get(-1 if episode is None else episode),
        ]
        return "error" if "error" in found else found[0] or found[1]

    def concerning(self, attempt: int | None, episode: int | None) -> list[Finding]:
        if not self.mark(attempt, episode):
            return []
        return [
            f
            for f in self.findings
            if f.severity != "info" and (attempt in f.attempts or episode in f.episodes)
        ]


def _short_names(browser: Browser) -> tuple[ShortNames, ShortNames]:
    """Of the parameters, and of the reasons for failure."""
    return ShortNames(parameter.name for parameter in browser.catalog.parameters), ShortNames(
        browser.counts.reasons
    )


class Session:
    def __init__(self, app: App[None], start: Start, graphics: Graphics) -> None:
        self.changed: Signal[Topic] = Signal(app, "session")
        self.graphics = graphics
        self.reading = start.reading
        self.browser = Browser(start.reading.catalog)
        self.audited = Audited()
        self.out_of_date: str | None = None
        """Why what is shown is no longer what is on disk."""
        self.progress = ""
        """What the rules are doing now."""
        self.short_names, self.short_reasons = _short_names(self.browser)
        self.thumbnails = Thumbnails(app, self.catalog, lambda: self.changed.publish("thumbnails"))
        self._others: dict[Catalog, Browser] = {}

    @property
    def catalog(self) -> Catalog:
        return self.browser.catalog

    @property
    def options(self) -> SplitOptions:
        return self.reading.options

    @property
    def split(self) -> Split | None:
        return self.reading.split

    @property
    def no_verdict(self) -> tuple[str, str] | None:
        """A headline and a reason, where the rules' report is not what `check` would say now."""
        if self.out_of_date:
            return "OUT OF DATE", self.out_of_date
        return ("NO VERDICT", problem) if (problem := self.reading.split_problem) else None

    def browser_of(self, catalog: Catalog) -> Browser:
        """For this dataset, an eval dataset or a replay. Slow the first time: call it in a job."""
        if catalog is not self.catalog and catalog not in self._others:
            self._others[catalog] = Browser(catalog)
        return self._others.get(catalog, self.browser)

    def sides_of(self, episode: int | None) -> list[str]:
        return self.split.sides_of(episode) if self.split else []

    def set_split(self, options: SplitOptions, split: Split | None, problem: str | None = None) -> None:
        self.reading = replace(self.reading, options=options, split=split, split_problem=problem)
        self.audited = replace(self.audited, report=None)
        self.changed.publish("split")

    def set_dataset(self, reading: Reading, browser: Browser) -> None:
        browser.catalog.labels.take_over(self.catalog.labels)
        if browser.catalog.provenance.is_recording:
            self.audited = replace(self.audited, report=None)
        else:
            self.audited = Audited()
        self.thumbnails.reopen(browser.catalog, keep=self.catalog.provenance.is_recording)
        self.reading, self.browser, self.out_of_date = reading, browser, None
        self.short_names, self.short_reasons = _short_names(browser)
        self.changed.publish("dataset")

    def set_out_of_date(self, reason: str) -> None:
        self.out_of_date = reason
        self.set_audited(replace(self.audited, report=None))

    def set_audited(self, audited: Audited) -> None:
        self.audited = audited
        self.changed.publish("findings")

    def set_progress(self, progress: str) -> None:
        self.progress = progress
        self.changed.publish("progress")

    def interrupt(self) -> None:
        """Stop every query that is still running."""
        for catalog in [self.catalog, *self._others]:
            catalog.interrupt()
