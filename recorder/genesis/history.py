"""What earlier runs in a folder asked for and finished, so that `--resume` makes only what is missing."""

from collections.abc import Mapping
from typing import Any

from dr_audit.recorder import settle_runs
from dr_audit.recorder.genesis.output import Output
from dr_audit.recorder.genesis.settings import COLLECTOR, CollectorError, Settings, flag
from dr_audit.schemas.store import DamagedFileError, UnknownVersionError, read_run, run_folders

# These change how far a run goes and where, but not what an attempt is.
_MAY_CHANGE = {"episodes", "max_attempts", "cpu"}


def resumed_settings(output: Output, given: Mapping[str, Any]) -> Settings:
    """The last run's settings. Flags that were given must agree with them."""
    try:
        runs = [read_run(folder).run for folder in run_folders(output.root)]
    except (DamagedFileError, UnknownVersionError) as error:
        raise CollectorError(f"cannot resume {output.name}: {error}") from None
    if any(run.collector != COLLECTOR for run in runs) or (not runs and output.episode_count()):
        raise CollectorError(f"cannot resume {output.name}: dr-audit record did not make it")
    if not runs:
        return Settings.checked(given)
    stored = max(runs, key=lambda run: str(run.started_at)).settings
    earlier, settings = Settings.of_run(stored, {}), Settings.of_run(stored, given)
    changes = [
        f"{flag(name)} was {getattr(earlier, name)}, not {value}"
        for name, value in settings
        if name not in _MAY_CHANGE and value != getattr(earlier, name)
    ]
    if changes:
        raise CollectorError(f"cannot resume {output.name} with other settings: {'; '.join(changes)}")
    return settings


def finished_attempts(output: Output) -> dict[int, bool]:
    """Whether each attempt succeeded, for those that need no rerun."""
    runs, episodes = settle_runs(output.root), output.episode_count()
    finished, accounted = {}, set()
    for records in runs:
        columns = records.attempts.select(["attempt_index", "outcome", "episode_status", "episode_index"])
        for row in columns.to_pylist():
            if row["episode_status"] == "saved" and row["episode_index"] < episodes:
                accounted.add(row["episode_index"])
            elif (row["outcome"], row["episode_status"]) != ("failure", "never_saved"):
                continue
            finished[row["attempt_index"]] = row["outcome"] == "success"
    if len(accounted) != episodes:
        raise CollectorError(
            f"cannot resume {output.name}: its provenance covers {len(accounted)} of {episodes} episodes. "
            "If a crash left it so, run `dr-audit repair` on it first"
        )
    return finished
