"""Opens the dataset again: when asked, when the verdict's inputs change, and while a recorder is writing."""

import gc
import time
from functools import partial

from textual.app import App

from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.api.reading import Reading
from dr_audit.audit.browse import Browser
from dr_audit.audit.foundation.text import printable, some
from dr_audit.tui.inputs import LABELS, Inputs, reads_labels, still_names
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.session import Session

FOLLOW_SECONDS = 1.0
# Following must leave the processor to the simulator, however large the dataset has grown.
_REST_TO_WORK = 5
# For as long as it rests, a verdict may be out of date and not say so.
_LONGEST_REST_SECONDS = 3


class Reloader:
    def __init__(self, app: App[None], session: Session, data: AuditedDataset) -> None:
        self._app, self._session, self._data = app, session, data
        self._inputs = Inputs(data, session.reading.settings, session.catalog.dataset.root)
        self._jobs = JobRunner(app, "reload")
        self._rested_at = 0.0
        self._given = session.options
        """What the flags and settings come to. Other options were chosen in the Splits view."""
        self._resolved = session.options, session.split

    def start(self) -> None:
        self._app.set_interval(FOLLOW_SECONDS, self._follow)

    def reload(self, announce: str | None = "Read the dataset again.") -> None:
        """With nothing to announce, it follows a recorder, and a reading with nothing new is dropped."""
        session, started = self._session, time.monotonic()
        old, shown, is_given = session.catalog, session.options, session.options == self._given

        def reopen() -> tuple[Reading, Browser] | None:
            gc.collect()  # catalogs are large and hold cycles, so those replaced must not pile up
            if announce:
                self._inputs.changed(shown)  # what changed until now is about to be read
            data = self._data.reopened()
            catalog = data.catalog
            if (
                not announce
                and catalog.provenance.is_recording
                and catalog.provenance.attempts.equals(old.provenance.attempts)
            ):
                return None
            return data.read(None if is_given else shown), Browser(catalog)

        def reopened(found: tuple[Reading, Browser] | None) -> None:
            self._rest(started)
            if shown is not session.options:
                self.reload(announce)
            elif found:
                reading, browser = found
                self._given = reading.options if is_given else self._given
                self._resolved = reading.options, reading.split
                session.set_dataset(reading, browser)
                if announce:
                    self._app.notify(printable(announce), timeout=3, markup=False)

        # A recorder can be caught between two writes. The next look will do.
        self._jobs.submit(reopen, reopened, self._failed if announce else lambda message: None)

    def _failed(self, message: str) -> None:
        self._session.set_out_of_date(message)
        self._app.notify(printable(message), severity="error", markup=False)

    def _follow(self) -> None:
        if self._jobs.busy or time.monotonic() < self._rested_at:
            return
        if self._session.catalog.provenance.is_recording:
            self.reload(announce=None)
        else:
            self._jobs.submit(self._look, partial(self._looked, time.monotonic()), self._failed)

    def _look(self) -> tuple[list[str], bool]:
        """What has put the verdict out of date, and whether the labels were read again."""
        session = self._session
        catalog, options, split = session.catalog, session.options, session.split
        changed = self._inputs.changed(options)
        relabelled = changed == [LABELS] and not session.out_of_date
        if relabelled:
            # Most verdicts do not depend on labels, and labelling must not start the rules again each time.
            findings = catalog.labels.findings
            catalog.labels.reload()
            if findings == catalog.labels.findings and not reads_labels(session.reading.settings, split):
                changed = []
        resolved, self._resolved = self._resolved, (options, split)
        in_doubt = (
            resolved[0] is not options or resolved[1] is not split or (relabelled and options.split and split)
        )
        if (
            in_doubt
            and not changed
            and (split or options.side_flags)
            and not still_names(catalog, options, split)
        ):
            changed = ["the split"]
        return changed, relabelled

    def _looked(self, started: float, found: tuple[list[str], bool]) -> None:
        changed, relabelled = found
        self._rest(started)
        if changed:
            self._session.set_out_of_date(f"{some(changed)} changed")
            self.reload(f"Checking again, since {some(changed)} changed.")
        elif relabelled:
            self._session.changed.publish("labels")

    def _rest(self, started: float) -> None:
        rest = (time.monotonic() - started) * _REST_TO_WORK
        is_recording = self._session.catalog.provenance.is_recording
        self._rested_at = time.monotonic() + (rest if is_recording else min(rest, _LONGEST_REST_SECONDS))
