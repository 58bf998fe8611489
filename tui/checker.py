"""Runs the rules of `check` behind the screen, and again as far as a change makes necessary."""

import time
from functools import partial

from textual.app import App

from dr_audit.audit.api.reading import Reading
from dr_audit.audit.rules import Audit, all_rules
from dr_audit.audit.rules.verdict import CancelledError, Result, run_rules
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.session import Audited, Session, Topic

_PROGRESS_SECONDS = 0.25


class Checker:
    def __init__(self, app: App[None], session: Session) -> None:
        self._app, self._session = app, session
        self._jobs, self._reading_jobs = JobRunner(app, "rules"), JobRunner(app, "reading")
        self._results: dict[str, list[Result]] = {}
        """Of the rules that do not depend on the split."""
        self._round = 0
        self._reported = 0.0

    def start(self) -> None:
        self._session.changed.subscribe(self._app, self._changed)
        self._changed("dataset")

    def stop(self) -> None:
        self._round += 1

    def _changed(self, topic: Topic) -> None:
        if topic not in ("dataset", "split"):
            return
        self._round += 1
        session, catalog = self._session, self._session.catalog
        if topic == "dataset":
            self._results = {}
            self._reading_jobs.submit(lambda: Audited.of(catalog.reading_findings()), self._read)
        # A dataset that is still being written would only be judged on what is not there yet.
        if not catalog.provenance.is_recording:
            this_round, results = self._round, self._results
            reading = session.reading
            audit = reading.audit(partial(self._progress, this_round))
            session.set_progress("")
            self._jobs.submit(
                lambda: self._check(reading, audit, results), partial(self._checked, audit), self._failed
            )

    def _checked(self, audit: Audit, audited: Audited) -> None:
        session = self._session
        if audit.catalog is session.catalog and audit.split is session.split and not session.out_of_date:
            session.set_audited(audited)

    def _read(self, audited: Audited) -> None:
        if self._session.audited.report is None:
            self._session.set_audited(audited)

    def _failed(self, message: str) -> None:
        self._session.set_progress(f"stopped: {message}")

    def _check(self, reading: Reading, audit: Audit, kept: dict[str, list[Result]]) -> Audited:
        rules, results = all_rules().values(), dict(kept)
        for done, rule in enumerate(rules):
            if rule.name not in results:
                audit.progress("Rules", done, len(rules))
                results |= run_rules(audit, [rule])
                if not rule.follows_split:
                    kept[rule.name] = results[rule.name]
        report = reading.judge(audit, {rule.name: results[rule.name] for rule in rules})
        return Audited.of(report.findings, report)

    def _progress(self, this_round: int, what: str, done: int, total: int) -> None:
        if this_round != self._round:
            raise CancelledError
        if time.monotonic() - self._reported > _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            self._app.call_later(self._session.set_progress, f"{what.lower()} {done / max(total, 1):.0%}")
