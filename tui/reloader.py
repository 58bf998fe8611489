"""Opens the dataset again: when asked, and by itself for as long as a recorder is writing to it."""

import gc
import time

from textual.app import App

from dr_audit.audit.browse import Browser
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.errors import AuditError
from dr_audit.audit.splits import Split, resolve_split
from dr_audit.tui.lane import Lane
from dr_audit.tui.session import Session

FOLLOW_SECONDS = 1.5
# Following must leave the processor to the simulator, however large the dataset has grown.
_REST_TO_WORK = 5


class Reloader:
    def __init__(self, app: App[None], session: Session) -> None:
        self._app, self._session = app, session
        self._lane = Lane(app, "reload")
        self._rested_at = 0.0

    def start(self) -> None:
        self._app.set_interval(FOLLOW_SECONDS, self._follow)

    def reload(self, *, asked: bool = True) -> None:
        session, started = self._session, time.monotonic()
        old, options = session.catalog, session.options

        def reopen() -> tuple[Browser, Split | None, str | None] | None:
            gc.collect()  # catalogs are large and hold cycles, so those replaced must not pile up
            catalog = open_catalog(old.dataset.root)
            if (
                not asked
                and catalog.provenance.is_recording
                and catalog.provenance.attempts.equals(old.provenance.attempts)
            ):
                return None
            try:
                return Browser(catalog), resolve_split(catalog, options), None
            except AuditError as error:
                return Browser(catalog), None, str(error)

        def reopened(result: tuple[Browser, Split | None, str | None] | None) -> None:
            self._rested_at = time.monotonic() + (time.monotonic() - started) * _REST_TO_WORK
            if options is not session.options:
                self.reload(asked=asked)
            elif result:
                session.set_dataset(*result)
                if asked:
                    self._app.notify("Read the dataset again.", timeout=2)

        # A recorder can be caught between two writes. The next look will do.
        self._lane.submit(reopen, reopened, None if asked else lambda message: None)

    def _follow(self) -> None:
        if (
            self._session.catalog.provenance.is_recording
            and not self._lane.busy
            and time.monotonic() >= self._rested_at
        ):
            self.reload(asked=False)
