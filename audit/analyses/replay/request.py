"""A replay as a user asks for it: with typed values, and a folder that may be temporary."""

import math
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dr_audit.audit.analyses.replay.report import MOST_TRIALS, TOLERANCE, Replay, replay
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError


@contextmanager
def replaying(
    catalog: Catalog,
    attempt: int,
    values: Mapping[str, float | str],
    explain: bool,
    max_trials: int | None,
    tolerance: float | None,
    output: Path | None,
    say: Callable[[str], None] = lambda line: None,
) -> Iterator[Replay]:
    """Without `output`, the reruns last until the block ends."""
    if values and explain:
        raise AuditError("give --set or --explain, not both")
    if not (tolerance is None or tolerance >= 0):
        raise AuditError("--tolerance must be a number, and not negative")
    overrides = {name: _override(catalog, name, value) for name, value in values.items()}
    with ExitStack() as stack:
        folder = (
            _new_folder(output, catalog) if output else stack.enter_context(tempfile.TemporaryDirectory())
        )
        yield replay(
            catalog,
            attempt,
            Path(folder),
            overrides,
            explain=explain,
            tolerance=TOLERANCE if tolerance is None else tolerance,
            most_trials=max_trials or MOST_TRIALS,
            progress=say,
        )


def _override(catalog: Catalog, name: str, value: float | str) -> float | str:
    parameter = next((each for each in catalog.parameters if each.name == name), None)
    if parameter and parameter.is_categorical:
        return str(value)
    try:
        if math.isfinite(number := float(value)):
            return number
    except ValueError:
        if parameter is None:  # the replayer may know more parameters than were drawn
            return value
    raise AuditError(f"{name} takes a finite number, not {value}")


def _new_folder(output: Path, catalog: Catalog) -> Path:
    if output.resolve().is_relative_to(catalog.dataset.root):
        raise AuditError(f"--output {output} is inside the dataset, which a replay never changes")
    if output.exists() and any(output.iterdir()):
        raise AuditError(f"--output {output} is not empty")
    output.mkdir(parents=True, exist_ok=True)
    return output
