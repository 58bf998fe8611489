"""Finding the installed replayer of a run, and having it rerun one attempt. The dataset only names it."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path

from dr_audit.audit.analyses.comparison import AttemptIn
from dr_audit.audit.analyses.details import attempt_row
from dr_audit.audit.catalog import Catalog, open_catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import count, first_line
from dr_audit.schemas import Draw, Run
from dr_audit.schemas.arrow import from_table
from dr_audit.schemas.replay import ENTRY_POINT_GROUP, Replayer, ReplayError

Overrides = Mapping[str, float | str]


class RefusedError(AuditError):
    """The replayer cannot rerun the attempt like this."""


def run_of(attempt: AttemptIn) -> Run:
    run_id = attempt_row(attempt.catalog, attempt.attempt)["run_id"]
    return next(run for run in attempt.catalog.provenance.runs if run.run_id == run_id)


def has_replayer(catalog: Catalog, attempt: int) -> bool:
    return bool(entry_points(group=ENTRY_POINT_GROUP, name=run_of(AttemptIn(catalog, attempt)).collector))


class Rerunner:
    def __init__(self, original: AttemptIn) -> None:
        provenance = original.catalog.provenance
        self._run, self._attempt = run_of(original), provenance.record(original.attempt)
        self._parameters = [p for p in provenance.parameters if p.run_id == self._run.run_id]
        draws = provenance.draws.of_attempt(original.attempt).drop_columns("attempt")
        self._draws = from_table(Draw, draws)
        self._replayer = _load(self._run.collector)

    def rerun(self, overrides: Overrides, output: Path) -> AttemptIn:
        try:
            self._replayer.replay(self._run, self._parameters, self._attempt, self._draws, overrides, output)
        except ReplayError as error:
            raise RefusedError(f"cannot replay: {error}") from error
        except Exception as error:  # another package's code
            raise AuditError(f"the replayer crashed: {type(error).__name__}: {first_line(error)}") from error
        catalog = open_catalog(output)
        attempts = catalog.column("SELECT attempt FROM attempts")
        if len(attempts) != 1:
            raise AuditError(f"the replayer recorded {count(len(attempts), 'attempt')}, not one")
        for name, value in overrides.items():
            drawn = catalog.rows("SELECT value, label FROM draws WHERE parameter = $name", name=name)
            if not any(value in row.values() for row in drawn):
                raise RefusedError(f"the replayer did not apply {name}={value}")
        return AttemptIn(catalog, attempts[0])

    def close(self) -> None:
        self._replayer.close()


def _load(collector: str) -> Replayer:
    offered = entry_points(group=ENTRY_POINT_GROUP)
    if collector not in offered.names:
        raise AuditError(
            f"no replayer is installed for the collector {collector} (there are: "
            f"{', '.join(sorted(offered.names)) or 'none'}). Packages offer them in the entry-point group "
            f"{ENTRY_POINT_GROUP}"
        )
    try:
        replayer: Replayer = offered[collector].load()()
    except Exception as error:  # another package's code
        raise AuditError(f"the replayer for {collector} does not load: {first_line(error)}") from error
    return replayer
